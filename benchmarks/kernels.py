"""Every explainer that has a kernel, on the two LightGBM workloads."""

from pathlib import Path

from benchmarks import contests, workloads
from benchmarks.timing import print_table
from benchmarks.workloads import Workload


def main(hotel: Path, scratch: Path) -> None:
    for name, data in (
        ("Hotel cancellations", workloads.hotel_data(hotel)),
        ("Hotel rates", workloads.rates_data(scratch)),
    ):
        compete(
            f"{name}, LightGBM with 200 trees",
            workloads.fit(data, "lightgbm", workloads.TREES, as_numbers=True),
        )


def compete(title: str, work: Workload) -> None:
    print_table(
        f"{title}: {len(work.test):,} test rows, {work.test.shape[1]} features",
        ("Job", "xaudit (s)", "Peers (s)", "Faster by", "Largest relative gap"),
        [contest(work).row() for contest in contests.ALL],
    )
