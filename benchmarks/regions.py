"""Compares the time in which regions are found with effector's, on the same rows and model."""

from functools import partial
from pathlib import Path

import effector
import numpy as np

from benchmarks import workloads
from benchmarks.timing import THREADS, print_table, timed
from benchmarks.workloads import Workload
from xaudit.explainers.decomposition import compute as decomposition
from xaudit.explainers.regions import compute, features_to_examine

_ROWS = 4000  # This is as many as an audit uses.
_FEATURES = 4


def main(hotel: Path, scratch: Path) -> None:
    """Print both tools' seconds and first splits, for the features that interact most."""
    work = workloads.fit(workloads.hotel_data(hotel), "lightgbm", workloads.TREES, as_numbers=True)
    names = features_to_examine(decomposition.explain(work.subject))[:_FEATURES]
    our_seconds, ours = timed(partial(compute.explain, work.subject, names, _ROWS), repeats=3)
    their_seconds, theirs = timed(partial(_regions_by_effector, work, names))
    rows = []
    for name in names:
        halves = ours.features[name].halves if name in ours.features else []
        rows.append([name, halves[0].text if halves else "none", theirs[name]])
    rows.append(["Seconds", f"{our_seconds:.2f}", f"{their_seconds:.1f}"])
    rows.append(["Ratio", "", f"{their_seconds / our_seconds:.0f}×"])
    print_table(f"Regions of 200 trees, on {_ROWS:,} hotel rows", ("", "xaudit", "effector"), rows)


def _regions_by_effector(work: Workload, names: list[str]) -> dict[str, str]:
    """Return the first region that effector finds for each feature, on the log-odds."""
    subject = work.subject
    X = subject.sampled_test(_ROWS, "regions").X

    def log_odds(rows: np.ndarray) -> np.ndarray:
        return work.estimator.predict(rows, raw_score=True, num_threads=THREADS)

    schema = effector.Schema(feature_names=subject.data.names)
    curves = effector.PDP(X, log_odds, nof_instances="all", schema=schema)
    partitions = curves.find_regions(features=names)
    return {
        name: partition.label(1) if len(partition.leaves) > 1 else "none"
        for name, partition in partitions.items()
    }
