"""Runs the speed benchmarks, and prints the tables of docs/performance.md.

Each part is a module of this package with a function `main(hotel, scratch)`, which takes the file
of hotel bookings and a temporary folder.
"""

import argparse
import importlib
import os
import platform
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

PARTS = (
    "kernels",
    "other_boosters",
    "forest",
    "pipeline",
    "audit",
    "models",
    "families",
    "methods",
    "reasons",
    "regions",
    "counterfactuals",
    "scale",
    "monitoring",
    "scheduling",
)
PEERS = (
    "scikit-learn",
    "lightgbm",
    "shap",
    "woodelf-explainer",
    "PyALE",
    "lime",
    "effector",
    "treecf",
    "dice-ml",
)


def main() -> None:
    """Print the machine and the peers' versions, and then run the parts that were asked for."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("hotel", type=Path, help="hotel_bookings.csv.gz; see configs/data")
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    if not arguments.hotel.is_file() or not set(arguments.parts) <= set(PARTS):
        parser.error("give the hotel file, and then only parts from the list")

    warnings.simplefilter("ignore")
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in PEERS)
    print(f"{machine}; {versions}")
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            module = importlib.import_module(f"benchmarks.{part}")
            module.main(arguments.hotel.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
