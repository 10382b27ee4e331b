"""The same contests on a random forest of unlimited depth."""

from pathlib import Path

from benchmarks import kernels, workloads


def main(hotel: Path, scratch: Path) -> None:
    work = workloads.fit(
        workloads.rates_data(scratch), "random_forest", {"n_estimators": 10}, as_numbers=True
    )
    trees = work.estimator.estimators_
    leaves, depth = (
        sum(tree.get_n_leaves() for tree in trees),
        max(tree.get_depth() for tree in trees),
    )
    kernels.compete(
        f"Hotel rates, a forest of {len(trees)} trees with {leaves:,} leaves, depth {depth}", work
    )
