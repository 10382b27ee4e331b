"""Prints six made-up months of applications as CSV, for the sample monitoring page.

Usage: python tools/sample_months.py RUN, where RUN is an audit of configs/credit.yaml. The rows are
drawn from that audit's external test. In the last month, incomes are yearly instead of monthly.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

_DAYS = 181
_ROWS_A_DAY = 20

run = Path(sys.argv[1])
loans = pd.read_csv(Path(__file__).parents[1] / "configs/data/credit.csv")
training_lines = np.load(run / "models/rows.npz")["lines"]
# Lines count from 1, and the first is the header.
test_rows = loans.drop(index=training_lines - 2)
months = test_rows.sample(_DAYS * _ROWS_A_DAY, replace=True, random_state=0, ignore_index=True)
months["applied"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(months.index // _ROWS_A_DAY, "D")
months.loc[months.applied >= "2026-06", "Income"] *= 12
months.to_csv(sys.stdout, index=False)
