"""Times the explainers against their peers, on a random forest of unlimited depth."""

from pathlib import Path

from benchmarks import kernels, workloads


def main(hotel: Path, scratch: Path) -> None:
    """Print the table for a forest that predicts hotel rates."""
    data = workloads.rates_data(scratch)
    work = workloads.fit(data, "random_forest", {"n_estimators": 10}, as_numbers=True)
    trees = work.estimator.estimators_
    leaves = sum(tree.get_n_leaves() for tree in trees)
    depth = max(tree.get_depth() for tree in trees)
    title = f"Hotel rates, a forest of {len(trees)} trees with {leaves:,} leaves, depth {depth}"
    kernels.print_contests(title, work)
