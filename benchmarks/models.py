"""Times whole audits of a Pipeline, of heavy trees and of opaque models, against a bare model."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import saved_models, workloads
from benchmarks.timing import THREADS, Usage, median_usage, print_table, run_audit
from xaudit.commands.run import opening, reading
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store.cache import Cache

_ROUNDS = 3
_CREDIT = {"path": str(Path(__file__).parents[1] / "configs/data/credit.csv"), "target": "Status"}


def main(hotel: Path, scratch: Path) -> None:
    """Print each audit's time and memory, and on how many rows its explainers worked."""

    def audit(config: dict[str, Any], folder: str) -> Usage:
        return run_audit(config, scratch / folder, scratch / f"{folder}-cache")

    loaded = saved_models.configs(hotel, scratch)
    audit(loaded["bare"], "compiling")
    rounds: dict[str, list[Usage]] = {name: [] for name in loaded}
    for number in range(_ROUNDS):
        for name, config in loaded.items():
            rounds[name].append(audit(config, f"{name}-{number}"))
    bare = median_usage(rounds["bare"])
    pipeline = median_usage(rounds["pipeline"])
    rows = [
        _row("LightGBM, loaded bare", bare, bare, scratch / "bare-0"),
        _row("The same in a Pipeline", pipeline, bare, scratch / "pipeline-0"),
    ]
    for number, (title, config) in enumerate(_configs_to_train(hotel, scratch).items()):
        folder = f"trained-{number}"
        _cache_fits(config, scratch / f"{folder}-cache")
        rows.append(_row(title, audit(config, folder), bare, scratch / folder))
    head = ("Model", "Seconds", "Against bare", "GiB", "Rows: curves", "Rows: SHAP", "Proven")
    print_table("Whole audits, fits aside", head, rows)


def _configs_to_train(hotel: Path, scratch: Path) -> dict[str, dict[str, Any]]:
    """Return the configs of the heavy and the opaque models, by their titles in the table."""
    all_bookings = workloads.hotel_data(hotel)
    sample = scratch / "part.csv"
    pd.read_csv(hotel).sample(30_000, random_state=0).to_csv(sample, index=False)
    some_bookings = all_bookings | {"path": str(sample)}
    neighbours = "sklearn.neighbors.KNeighborsClassifier"

    def config(data: dict[str, Any], model_type: str, **params: Any) -> dict[str, Any]:
        return {"data": data, "models": {"m": {"type": model_type, "params": params}}}

    return {
        "Default forest, 30,000 rows": config(some_bookings, "random_forest"),
        "LightGBM, 1,000 trees of 255 leaves": config(
            all_bookings, "lightgbm", n_estimators=1000, num_leaves=255
        ),
        "SVC, credit": config(_CREDIT, "sklearn.svm.SVC", probability=True),
        "Nearest neighbours, credit": config(_CREDIT, neighbours),
        "Nearest neighbours, hotel": config(all_bookings, neighbours),
    }


def _cache_fits(config: dict[str, Any], cache: Path) -> None:
    """Put a config's fits into the cache, and nothing else, not even the data that was read."""
    inputs = opening.open_inputs(Source.open(config), Engine())
    plan = AuditPlan(inputs, *reading.read(inputs, Engine(jobs=THREADS)))
    Engine(Cache(cache), jobs=THREADS).run(plan.fitting_stages, plan.space, plan.runtime)


def _row(title: str, usage: Usage, bare: Usage, run: Path) -> list[str]:
    """Return the table's cells for the audit in the folder `run`."""
    results = json.loads((run / "results.json").read_bytes())
    explanations = results["models"]["m"]["explanations"]
    test_rows = results["data"]["parts"]["test"]["rows"]
    counterfactuals = explanations["counterfactuals"]["items"]
    explained = {item["row"] for item in counterfactuals}
    proven = {item["row"] for item in counterfactuals if item["status"].startswith("proven")}
    return [
        title,
        f"{usage.seconds:.1f}",
        f"{usage.seconds / bare.seconds:.2f}×",
        f"{usage.gibibytes:.2f}",
        f"{explanations['pdp']['rows']:,} of {test_rows:,}",
        f"{explanations['shap']['rows']:,} of {test_rows:,}",
        f"{len(proven)} of {len(explained)}",
    ]
