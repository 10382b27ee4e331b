"""Times the monitoring of a year of hotel bookings, as a million rows and as ten million."""

import sys
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Client, LocalCluster
from pyarrow import parquet

from benchmarks import workloads
from benchmarks.timing import (
    THREADS,
    Usage,
    median_usage,
    print_table,
    run_audit,
    run_command,
    timed,
)
from xaudit.checks.reference import SAMPLED_ROWS
from xaudit.runs.folder import RunFolder

_PEERS = Path(__file__).parent.parent / ".venv/peers"
_NO_NETWORK = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
_MILLION = 1_000_000
_ROUNDS = 4  # The first may compile, and does not count.
# xaudit takes SHAP values of a sample of each of twelve months, and of two samples of reference.
_SHAP_ROWS = 14 * SAMPLED_ROWS


def main(hotel: Path, scratch: Path) -> None:
    """Audit a model on one year of bookings, and print the times to monitor the next."""
    hotel_data = workloads.hotel_data(hotel)
    bookings = pd.read_csv(hotel).drop(columns=hotel_data["drop"])
    bookings["day"] = _random_days(len(bookings), seed=0) - pd.Timedelta(days=366)
    path = scratch / "bookings.parquet"
    bookings.to_parquet(path)
    config = {
        "data": {"path": str(path), "target": hotel_data["target"], "date": "day"},
        "models": {"m": {"type": "lightgbm", "params": workloads.TREES}},
    }
    run_audit(config, scratch / "audit", scratch / "cache")
    _print_a_million_rows(bookings, scratch)
    _print_ten_million_rows(bookings, scratch)


def _monitor(rows: Path, scratch: Path, name: str, *flags: object) -> Usage:
    """Monitor the audit on a file, with no earlier run beside it, and return what that used."""
    arguments = [scratch / "audit", "--data", rows, "--out", scratch / name / "run", *flags]
    return run_command([sys.executable, "-m", "xaudit", "monitor", *arguments, "--jobs", THREADS])


def _print_a_million_rows(bookings: pd.DataFrame, scratch: Path) -> None:
    path = _write_resampled(bookings, 1, scratch)
    rounds = [_monitor(path, scratch, f"year-{number}") for number in range(_ROUNDS)]
    ours = median_usage(rounds[1:])
    scoring_seconds, shap_seconds = _write_for_peers(bookings, path, scratch)
    rows = [("xaudit", f"{ours.seconds:.1f}", "", "", f"{ours.gibibytes:.2f}")]
    for peer in ("evidently", "nannyml"):
        script = Path(__file__).with_name("peer_monitors.py")
        command = [_PEERS / peer / "bin/python", script, peer, scratch]
        rounds = [run_command(command, **_NO_NETWORK) for _ in range(_ROUNDS)]
        theirs = median_usage(rounds[1:])
        with_scoring = theirs.seconds + scoring_seconds
        with_shap = with_scoring + shap_seconds
        row = (
            peer,
            f"{theirs.seconds:.1f}",
            f"{with_scoring / ours.seconds:.1f}×",
            f"{with_shap / ours.seconds:.1f}×",
            f"{theirs.gibibytes:.2f}",
        )
        rows.append(row)
    print_table(
        f"A million rows; LightGBM scores in {scoring_seconds:.1f} s, and SHAP {shap_seconds:.1f}",
        ("", "Seconds", "Slower, with scoring", "And with SHAP", "Peak memory (GiB)"),
        rows,
    )


def _print_ten_million_rows(bookings: pd.DataFrame, scratch: Path) -> None:
    path = _write_resampled(bookings, 10, scratch)
    local = _monitor(path, scratch, "local")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=THREADS, **options) as cluster, Client(cluster) as client:
        on_dask = _monitor(path, scratch, "cluster", "--scheduler", cluster.scheduler_address)
        worker_memory = max(client.run(_peak_gibibytes).values())
    dask_memory = f"{on_dask.gibibytes:.2f}; a worker {worker_memory:.2f}"
    rows = [
        ("One machine", f"{local.seconds:.1f}", f"{local.gibibytes:.2f}"),
        ("Dask, two workers", f"{on_dask.seconds:.1f}", dask_memory),
    ]
    print_table("Ten million rows", ("", "Seconds", "Peak memory (GiB)"), rows)


def _peak_gibibytes() -> float:
    """Return the most memory that this process has held."""
    status = Path("/proc/self/status").read_text()
    kibibytes = int(status.partition("VmHWM:")[2].split()[0])
    return kibibytes / 2**20


def _random_days(count: int, seed: int) -> pd.DatetimeIndex:
    """Return random days of the monitored year."""
    days = np.random.default_rng(seed).integers(365, size=count)
    return pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D")


def _write_resampled(bookings: pd.DataFrame, millions: int, scratch: Path) -> Path:
    """Write bookings that are drawn with replacement, and return the file's path.

    The prices get noise, so that the rows do not repeat.
    """
    path = scratch / f"{millions}.parquet"
    schema = pa.Schema.from_pandas(bookings)
    with parquet.ParquetWriter(path, schema) as writer:
        for seed in range(millions):
            rows = bookings.sample(_MILLION, replace=True, random_state=seed, ignore_index=True)
            noise = np.random.default_rng(seed).normal(0, 1, _MILLION)
            rows = rows.assign(adr=rows.adr + noise, day=_random_days(_MILLION, seed))
            writer.write_table(pa.Table.from_pandas(rows, schema))
    return path


def _write_for_peers(bookings: pd.DataFrame, monitored: Path, scratch: Path) -> tuple[float, float]:
    """Write the audit's test rows and the monitored rows with their scores, as the peers need them.

    Return LightGBM's seconds for the monitored rows' scores, and for as many SHAP values as ours.
    """
    run = RunFolder(scratch / "audit")
    booster = lightgbm.Booster(model_file=run.path / "models/m.txt")
    predict = partial(booster.predict, num_threads=THREADS)
    # The rows of a Parquet file count from 1.
    reference = bookings.drop(index=run.arrays("models/rows.npz")["lines"] - 1)
    reference["score"] = predict(_encoded(reference, run))
    current = pd.read_parquet(monitored)
    X = _encoded(current, run)
    scoring_seconds, current["score"] = timed(lambda: predict(X))
    shap_seconds, _ = timed(lambda: predict(X[:_SHAP_ROWS], pred_contrib=True))
    reference.sort_values("day").to_parquet(scratch / "reference.parquet", index=False)
    current.sort_values("day").to_parquet(scratch / "current.parquet", index=False)
    return scoring_seconds, shap_seconds


def _encoded(rows: pd.DataFrame, run: RunFolder) -> np.ndarray:
    """Return the matrix that the run's booster takes, with each level as its code."""
    fit = run.results.models["m"].fit
    assert fit is not None
    columns = []
    for model_input in fit.card.inputs:
        column = rows[model_input.feature]
        if model_input.levels:
            column = pd.Categorical(column.astype(str), model_input.levels).codes
        columns.append(column)
    return np.column_stack(columns)
