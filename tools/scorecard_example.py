"""Writes the data and the scorecard of configs/scorecard.yaml, from the bundled credit data.

The applications get made-up dates in 2025 and 2026. The scorecard is a logistic regression on the
bins' weights of evidence, fitted on 2025, and scaled to whole points.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

_POINTS, _ODDS, _DOUBLE = 600, 10, 20
_EDGES = {"Seniority": [1, 3, 8], "Income": [70, 100, 150], "Amount": [800, 1300]}
_LEVELS = ["Records", "Job", "Home"]
_FEWEST_ROWS_OF_A_BIN = 100

folder = Path(__file__).parents[1] / "configs/data"
loans = pd.read_csv(folder / "credit.csv").convert_dtypes()
loans = loans[["Status", *_EDGES, *_LEVELS, "Age", "Marital"]]
days = np.sort(np.random.default_rng(0).integers(730, size=len(loans)))
loans.insert(0, "Applied", pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"))
loans.to_csv(folder / "applications.csv", index=False)

development = loans[loans["Applied"] < "2026"]
is_good = (development["Status"] == "good").astype(bool)
bins = {}
for name, edges in _EDGES.items():
    ends = [-np.inf, *edges, np.inf]
    labels = [f"[{low},{high})" for low, high in zip(ends, ends[1:])]
    ranges = pd.cut(development[name].astype(float), ends, right=False, labels=labels)
    bins[name] = ranges.astype(object).fillna("missing")
for name in _LEVELS:
    is_common = development[name].map(development[name].value_counts()) >= _FEWEST_ROWS_OF_A_BIN
    bins[name] = development[name].where(is_common.fillna(False), "else").astype(object)

evidence = {}
for name, bin_of_row in bins.items():
    shares = pd.crosstab(bin_of_row, is_good, normalize="columns")
    evidence[name] = np.log(shares[True] / shares[False])
X = pd.DataFrame({name: bins[name].map(evidence[name]) for name in bins})
model = LogisticRegression(C=np.inf).fit(X, is_good)

points_per_log_odds = _DOUBLE / np.log(2)
lines = [("base", "", _POINTS + points_per_log_odds * (model.intercept_[0] - np.log(_ODDS)))]
for name, slope in zip(X, model.coef_[0]):
    lowest_first = development[name].groupby(bins[name]).min().sort_values().index
    lines += [(name, at, points_per_log_odds * slope * evidence[name][at]) for at in lowest_first]
scorecard = pd.DataFrame(lines, columns=["feature", "bin", "points"])
scorecard.round().astype({"points": int}).to_csv(folder / "points.csv", index=False)
