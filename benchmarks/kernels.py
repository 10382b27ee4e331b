"""Times every explainer that has a kernel against its peers, on two LightGBM models."""

from pathlib import Path

from benchmarks import contests, workloads
from benchmarks.timing import print_table
from benchmarks.workloads import Workload


def main(hotel: Path, scratch: Path) -> None:
    """Print one table for a classifier, and one for a regression."""
    tables = {
        "Hotel cancellations": workloads.hotel_data(hotel),
        "Hotel rates": workloads.rates_data(scratch),
    }
    for name, data in tables.items():
        work = workloads.fit(data, "lightgbm", workloads.TREES, as_numbers=True)
        print_contests(f"{name}, LightGBM with 200 trees", work)


def print_contests(title: str, work: Workload) -> None:
    """Run all the contests on a workload, and print their table."""
    print_table(
        f"{title}: {len(work.test):,} test rows, {work.test.shape[1]} features",
        contests.TABLE_HEAD,
        [run_contest(work).row() for run_contest in contests.ALL],
    )
