"""Times nightly monitoring after a year of runs, and six models in one job against six commands."""

import json
import sys
from pathlib import Path

import pandas as pd

import xaudit
from benchmarks import workloads
from benchmarks.timing import THREADS, median_usage, print_table, run_command

_NIGHTS = 365
_ROWS_A_NIGHT = 200
_ROWS_A_MONTH = 6000
_MODELS = 6
_ROUNDS = 3
_FIRST_NIGHT = pd.Timestamp("2026-01-01")


def main(hotel: Path, scratch: Path) -> None:
    """Audit a model on hotel bookings, and print the two tables."""
    hotel_data = workloads.hotel_data(hotel)
    bookings = pd.read_csv(hotel).drop(columns=hotel_data["drop"])
    development = _rows(bookings, 20_000, _FIRST_NIGHT - pd.Timedelta(days=365), days=365)
    config = {
        "data": {"target": hotel_data["target"], "date": "day", "id": "booking"},
        "models": {"m": {"type": "lightgbm", "params": workloads.TREES}},
    }
    audit = scratch / "audit"
    xaudit.run(config, data=development, out=audit, cache=scratch / "cache", only=["shap"])
    _print_portfolio(bookings, audit, scratch)
    _print_nights(bookings, audit, scratch)


def _rows(bookings: pd.DataFrame, count: int, start: pd.Timestamp, days: int) -> pd.DataFrame:
    """Return random bookings with ids, spread over some days."""
    rows = bookings.sample(count, random_state=start.toordinal(), ignore_index=True)
    day = start + pd.to_timedelta(rows.index % days, "D")
    return rows.assign(day=day, booking=[f"{start:%Y%m%d}-{row}" for row in rows.index])


def _seconds(*commands: list[object]) -> float:
    """Return the median time of `xaudit monitor` with each of these lists of arguments."""
    program = [sys.executable, "-m", "xaudit", "monitor"]
    usages = [run_command([*program, *arguments, "--jobs", THREADS]) for arguments in commands]
    return median_usage(usages).seconds


def _print_portfolio(bookings: pd.DataFrame, audit: Path, scratch: Path) -> None:
    feed = scratch / "month.parquet"
    _rows(bookings, _ROWS_A_MONTH, _FIRST_NIGHT, days=31).to_parquet(feed)
    member = {"audit": str(audit), "data": str(feed)}
    file = scratch / "portfolio.yaml"
    file.write_text(json.dumps({"models": {f"m{number}": member for number in range(_MODELS)}}))
    singly = [[audit, "--data", feed, "--out", scratch / f"alone-{n}/run"] for n in range(_MODELS)]
    six_commands = _MODELS * _seconds(*singly)
    one_job = _seconds(*([file, "--out", scratch / f"together-{n}"] for n in range(_ROUNDS)))
    row = (f"{six_commands:.1f}", f"{one_job:.1f}", f"{one_job / six_commands:.2f}")
    print_table("Six models", ("Six commands (s)", "One job (s)", "Ratio"), [row])


def _print_nights(bookings: pd.DataFrame, audit: Path, scratch: Path) -> None:
    """Print the time of a night's run and the history's size, as a year of nights goes by."""
    history = scratch / "history"
    history.mkdir()
    rows = []
    for night in range(_NIGHTS):
        feed = scratch / "night.parquet"
        _rows(bookings, _ROWS_A_NIGHT, _FIRST_NIGHT + pd.Timedelta(days=night), 1).to_parquet(feed)
        timed_runs = [
            [audit, "--data", feed, "--history", history, "--out", scratch / f"timed/{night}-{n}"]
            for n in range(_ROUNDS)
        ]
        seconds = _seconds(*timed_runs) if night + 1 in (1, 31, 181, _NIGHTS) else None
        xaudit.monitor(audit, feed, out=history / str(night), jobs=THREADS)
        if seconds:
            size = sum(file.stat().st_size for file in history.rglob("*") if file.is_file())
            per_run = f"{size / (night + 1) / 1e3:.0f}"
            rows.append((str(night + 1), f"{seconds:.1f}", f"{size / 1e6:.1f}", per_run))
    print_table("Nightly runs", ("Night", "Seconds", "History (MB)", "Per run (KB)"), rows)
