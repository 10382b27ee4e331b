"""Times the reasons of a million rows against LightGBM's own SHAP values, and then notices."""

import sys
from pathlib import Path

import pandas as pd

from benchmarks import audit, workloads
from benchmarks.timing import THREADS, print_table, run_audit, run_command, timed

_MILLION = 1_000_000
_PEER_ROWS = 100_000
_TIMED_PEER_ROWS = 20_000  # LightGBM takes the same time for every row.
_CREDIT = Path(__file__).parents[1] / "configs/data/credit.csv"


def main(hotel: Path, scratch: Path) -> None:
    """Print the seconds of each job, from process start."""
    run_audit(audit.config_for(hotel) | {"adverse": "1"}, scratch / "hotel", scratch / "cache")
    bookings = pd.read_csv(hotel).sample(_MILLION, replace=True, random_state=0)
    bookings.to_parquet(scratch / "million.parquet", index=False)
    reasons = _explain(
        scratch / "hotel", scratch / "million.parquet", "--reasons", scratch / "r.parquet"
    )

    work = workloads.fit(workloads.hotel_data(hotel), "lightgbm", workloads.TREES, False)
    X = work.test[:_TIMED_PEER_ROWS].to_numpy()
    peer, _ = timed(lambda: work.estimator.predict(X, pred_contrib=True, num_threads=THREADS))
    rows = [
        ("Reasons of a million rows", f"{reasons:.1f}"),
        ("LightGBM's `pred_contrib` of 100,000", f"≈{peer * _PEER_ROWS / len(X):.1f}"),
    ]

    data = {"path": str(_CREDIT), "target": "Status"}
    config = {"data": data, "adverse": "bad", "models": {"m": {"type": "lightgbm"}}}
    run_audit(config, scratch / "credit", scratch / "cache")
    loans = pd.read_csv(_CREDIT)
    bad_loans = loans[loans["Status"] == "bad"]
    applicants = {
        "one applicant": bad_loans[:1],
        "the first 1,000 applicants": loans[:1000],
        "1,000 whose loans went bad": bad_loans[:1000],
    }
    for number, (title, batch) in enumerate(applicants.items()):
        path = scratch / f"{number}.csv"
        batch.to_csv(path, index=False)
        seconds = _explain(scratch / "credit", path, "--notice", "--out", scratch / f"for-{number}")
        rows.append((f"Notices for {title}", f"{seconds:.1f}"))
    print_table("Reasons and notices", ("Job", "Seconds"), rows)


def _explain(run: Path, rows: Path, *flags: object) -> float:
    """Return the seconds of `xaudit explain` with these flags."""
    arguments = ["explain", run, "--rows", rows, *flags]
    return run_command([sys.executable, "-m", "xaudit", *arguments]).seconds
