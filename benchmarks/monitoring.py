"""A year of hotel bookings, resampled to a million rows and to ten million."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from benchmarks import workloads
from benchmarks.timing import THREADS, metered, print_table, run_audit, timed
from xaudit.checks.reference import SAMPLED_ROWS
from xaudit.runs.folder import RunFolder

_PEERS = Path(__file__).parent.parent / ".venv/peers"
_QUIET = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
_MILLION = 1_000_000


def main(hotel: Path, scratch: Path) -> None:
    data = workloads.hotel_data(hotel)
    frame = pd.read_csv(hotel).drop(columns=data["drop"])
    frame = frame.assign(day=_days(len(frame), 0) - pd.Timedelta(days=366))
    frame.to_parquet(path := scratch / "bookings.parquet")
    data = {"path": str(path), "target": data["target"], "date": "day"}
    models = {"m": {"type": "lightgbm", "params": workloads.TREES}}
    run_audit({"data": data, "models": models}, run := scratch / "audit", scratch / "cache")
    year, decade = (_resampled(frame, millions, scratch) for millions in (1, 10))

    def monitor(rows: Path, name: str, *more: object) -> tuple[float, float]:
        given = [run, "--data", rows, "--out", scratch / name / "run", "--jobs", THREADS, *more]
        return metered([sys.executable, "-m", "xaudit", "monitor", *given])

    ours, memory = _median([monitor(year, f"year-{at}") for at in range(4)])
    scoring, shap = _for_peers(RunFolder(run), frame, year, scratch)
    rows = [("xaudit", f"{ours:.1f}", "", "", f"{memory:.2f}")]
    for peer in ("evidently", "nannyml"):
        script = Path(__file__).with_name("peer_monitors.py")
        command = [_PEERS / peer / "bin/python", script, peer, scratch]
        seconds, memory = _median([metered(command, **_QUIET) for _ in range(4)])
        slower = (f"{(seconds + more) / ours:.1f}×" for more in (scoring, scoring + shap))
        rows.append((peer, f"{seconds:.1f}", next(slower), next(slower), f"{memory:.2f}"))
    head = ("", "Seconds", "Slower, with scoring", "And with SHAP", "Peak memory (GiB)")
    print_table(
        f"A million rows; LightGBM scores in {scoring:.1f} s, and SHAP {shap:.1f}", head, rows
    )

    seconds, memory = monitor(decade, "decade")
    large = [("One machine", f"{seconds:.1f}", f"{memory:.2f}")]

    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=THREADS, **options) as cluster, Client(cluster) as client:
        seconds, memory = monitor(decade, "cluster", "--scheduler", cluster.scheduler_address)
        workers = max(client.run(_peak).values())
    large.append(("Dask, two workers", f"{seconds:.1f}", f"{memory:.2f}; a worker {workers:.2f}"))
    print_table("Ten million rows", ("", "Seconds", "Peak memory (GiB)"), large)


def _median(rounds: list[tuple[float, float]]) -> tuple[float, float]:
    """Without the first, which may compile."""
    return sorted(rounds[1:])[len(rounds[1:]) // 2]


def _peak() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**20


def _days(count: int, seed: int) -> pd.DatetimeIndex:
    days = np.random.default_rng(seed).integers(365, size=count)
    return pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D")


def _resampled(frame: pd.DataFrame, millions: int, scratch: Path) -> Path:
    """The prices get noise, so that the rows do not repeat."""
    path, schema = scratch / f"{millions}.parquet", pa.Schema.from_pandas(frame)
    with parquet.ParquetWriter(path, schema) as writer:
        for seed in range(millions):
            rows = frame.sample(_MILLION, replace=True, random_state=seed, ignore_index=True)
            noise = np.random.default_rng(seed).normal(0, 1, _MILLION)
            rows = rows.assign(adr=rows.adr + noise, day=_days(_MILLION, seed))
            writer.write_table(pa.Table.from_pandas(rows, schema))
    return path


def _for_peers(
    run: RunFolder, frame: pd.DataFrame, year: Path, scratch: Path
) -> tuple[float, float]:
    """They need predictions, and a reference: the audit's test.

    Returns LightGBM's seconds for the predictions, and for as many SHAP values as xaudit takes.
    """
    import lightgbm

    booster = lightgbm.Booster(model_file=run.path / "models/m.txt")
    fit = run.results.models["m"].fit
    assert fit is not None
    tested = frame.drop(index=run.arrays("models/rows.npz")["lines"] - 1)
    for name, rows in (("reference", tested), ("current", pd.read_parquet(year))):
        columns = [
            pd.Categorical(rows[one.feature].astype(str), one.levels).codes
            if one.levels
            else rows[one.feature]
            for one in fit.card.inputs
        ]
        X, predict = np.column_stack(columns), partial(booster.predict, num_threads=THREADS)
        seconds, scores = timed(partial(predict, X))
        rows = rows.assign(score=scores).sort_values("day")
        rows.to_parquet(scratch / f"{name}.parquet", index=False)
    return seconds, timed(partial(predict, X[: 14 * SAMPLED_ROWS], pred_contrib=True))[0]
