"""Ten times the rows, a thousand columns, and five thousand levels."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import audit, workloads
from benchmarks.timing import print_table, run_audit, timed
from xaudit.data.preparing import dataset
from xaudit.data.settings import Data, Split

_WIDE_ROWS, _WIDE_COLUMNS, _LEVELS = 10_000, 1000, 5000


def main(hotel: Path, scratch: Path) -> None:
    header, body = gzip.decompress(hotel.read_bytes()).split(b"\n", 1)
    once, tenfold, wide = (scratch / f"{name}.csv" for name in ("once", "tenfold", "wide"))
    once.write_bytes(header + b"\n" + body)
    tenfold.write_bytes(header + b"\n" + (body.rstrip() + b"\n") * 10)
    _wide_table().to_csv(wide, index=False)

    theirs, _ = timed(lambda: len(pd.read_csv(tenfold)), 3)
    ours, _ = timed(
        lambda: dataset.load(Data(**workloads.hotel_data(tenfold)), Split(), 0, True)[0], 3
    )
    print(
        f"\nReading, typing and splitting ten times the hotel file: {ours:.1f} s; pandas.read_csv "
        f"alone: {theirs:.1f} s ({ours / theirs:.1f}×)"
    )

    run_audit(audit.config_for(once), scratch / "compiling", scratch / "cache-compiling")
    configs = {
        "Hotel cancellations": audit.config_for(once),
        "Ten times its rows": audit.config_for(tenfold),
        f"{_WIDE_ROWS:,} rows, {_WIDE_COLUMNS:,} columns, one with {_LEVELS:,} levels; three "
        "default models": {"data": {"path": str(wide), "target": "y"}},
    }
    rows = []
    for at, (name, config) in enumerate(configs.items()):
        seconds, memory = run_audit(
            config, out := scratch / f"scale-{at}", scratch / f"scale-cache-{at}"
        )
        largest = max(report.stat().st_size for report in out.glob("*.html"))
        rows.append((name, f"{seconds:.1f}", f"{memory:.2f}", f"{largest / 1e6:.1f}"))
    print_table(
        "Whole audits with an empty stage cache",
        ("Data", "Seconds", "Peak memory (GiB)", "Largest report (MB)"),
        rows,
    )


def _wide_table() -> pd.DataFrame:
    generator = np.random.default_rng(0)
    X = generator.normal(size=(_WIDE_ROWS, _WIDE_COLUMNS - 1)).round(3)
    shop = generator.permutation(np.arange(_WIDE_ROWS) % _LEVELS)
    y = X[:, :10] @ np.linspace(1, 0.1, 10) + generator.logistic(size=_WIDE_ROWS) > 0
    return pd.DataFrame(X).add_prefix("x").assign(shop=[f"shop {n}" for n in shop], y=y)
