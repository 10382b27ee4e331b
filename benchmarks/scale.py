"""Times audits of large data: ten times the hotel rows, and a table of a thousand columns."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import audit, workloads
from benchmarks.timing import print_table, run_audit, timed
from xaudit.data.preparing import dataset
from xaudit.data.settings import Data, Split

_WIDE_ROWS = 10_000
_WIDE_COLUMNS = 1000
_LEVELS = 5000


def main(hotel: Path, scratch: Path) -> None:
    """Print the time to read a large file, and the table of whole audits."""
    header, body = gzip.decompress(hotel.read_bytes()).split(b"\n", 1)
    once = scratch / "once.csv"
    once.write_bytes(header + b"\n" + body)
    tenfold = scratch / "tenfold.csv"
    tenfold.write_bytes(header + b"\n" + (body.rstrip() + b"\n") * 10)
    wide = scratch / "wide.csv"
    _wide_table().to_csv(wide, index=False)

    _print_reading_time(tenfold)
    run_audit(audit.config_for(once), scratch / "compiling", scratch / "cache-compiling")
    wide_title = (
        f"{_WIDE_ROWS:,} rows, {_WIDE_COLUMNS:,} columns, one with {_LEVELS:,} levels; three "
        "default models"
    )
    configs = {
        "Hotel cancellations": audit.config_for(once),
        "Ten times its rows": audit.config_for(tenfold),
        wide_title: {"data": {"path": str(wide), "target": "y"}},
    }
    rows = []
    for number, (title, config) in enumerate(configs.items()):
        out = scratch / f"scale-{number}"
        usage = run_audit(config, out, scratch / f"scale-cache-{number}")
        megabytes = max(report.stat().st_size for report in out.glob("*.html")) / 1e6
        rows.append((title, f"{usage.seconds:.1f}", f"{usage.gibibytes:.2f}", f"{megabytes:.1f}"))
    print_table(
        "Whole audits with an empty stage cache",
        ("Data", "Seconds", "Peak memory (GiB)", "Largest report (MB)"),
        rows,
    )


def _print_reading_time(path: Path) -> None:
    data = Data(**workloads.hotel_data(path))
    # Neither call returns its rows, so that one repeat's are freed before the next.
    theirs, _ = timed(lambda: len(pd.read_csv(path)), repeats=3)
    ours, _ = timed(lambda: dataset.load(data, Split(), 0, True)[0], repeats=3)
    print(
        f"\nReading, typing and splitting ten times the hotel file: {ours:.1f} s; pandas.read_csv "
        f"alone: {theirs:.1f} s ({ours / theirs:.1f}×)"
    )


def _wide_table() -> pd.DataFrame:
    """Return many columns of noise, ten of which decide the target, and a column of many shops."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(_WIDE_ROWS, _WIDE_COLUMNS - 1)).round(3)
    shops = generator.permutation(np.arange(_WIDE_ROWS) % _LEVELS)
    y = X[:, :10] @ np.linspace(1, 0.1, 10) + generator.logistic(size=_WIDE_ROWS) > 0
    return pd.DataFrame(X).add_prefix("x").assign(shop=[f"shop {shop}" for shop in shops], y=y)
