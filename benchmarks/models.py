"""Whole audits of a Pipeline, of heavy trees and of opaque models, against a bare model's."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import owners, workloads
from benchmarks.timing import THREADS, print_table, run_audit
from xaudit.commands.run import opening, reading
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store.cache import Cache

_ROUNDS = 3
_CREDIT = {"path": str(Path(__file__).parents[1] / "configs/data/credit.csv"), "target": "Status"}


def trained(hotel: Path, scratch: Path) -> dict[str, dict[str, Any]]:
    whole, part = workloads.hotel_data(hotel), scratch / "part.csv"
    pd.read_csv(hotel).sample(30_000, random_state=0).to_csv(part, index=False)
    wide = {"n_estimators": 1000, "num_leaves": 255}
    neighbours = "sklearn.neighbors.KNeighborsClassifier"
    jobs = {
        "Default forest, 30,000 rows": (whole | {"path": str(part)}, "random_forest", {}),
        "LightGBM, 1,000 trees of 255 leaves": (whole, "lightgbm", wide),
        "SVC, credit": (_CREDIT, "sklearn.svm.SVC", {"probability": True}),
        "Nearest neighbours, credit": (_CREDIT, neighbours, {}),
        "Nearest neighbours, hotel": (whole, neighbours, {}),
    }
    return {
        name: {"data": data, "models": {"m": {"type": kind, "params": params}}}
        for name, (data, kind, params) in jobs.items()
    }


def cache_fits(config: dict[str, Any], cache: Path) -> None:
    """The fits alone, not the data that was read for them."""
    inputs = opening.open_inputs(Source.open(config), Engine())
    plan = AuditPlan(inputs, *reading.read(inputs, Engine(jobs=THREADS)))
    Engine(Cache(cache), jobs=THREADS).run(plan.fitting_stages, plan.space, plan.runtime)


def main(hotel: Path, scratch: Path) -> None:
    loaded, others = owners.configs(hotel, scratch), trained(hotel, scratch)

    def audit(config: dict[str, Any], name: str) -> tuple[float, float, list[str]]:
        seconds, memory = run_audit(config, scratch / name, scratch / f"{name}-cache")
        return seconds, memory, _reach(scratch / name)

    audit(loaded["bare"], "compiling")
    rounds = [[audit(one, f"{n}-{at}") for n, one in loaded.items()] for at in range(_ROUNDS)]
    middles = (sorted(runs)[_ROUNDS // 2] for runs in zip(*rounds))
    found = dict(zip(("LightGBM, loaded bare", "The same in a Pipeline"), middles))
    bare = found["LightGBM, loaded bare"][0]
    for at, (name, config) in enumerate(others.items()):
        cache_fits(config, scratch / f"trained-{at}-cache")
        found[name] = audit(config, f"trained-{at}")
    print_table(
        "Whole audits, fits aside",
        ("Model", "Seconds", "Against bare", "GiB", "Rows: curves", "Rows: SHAP", "Proven"),
        [(n, f"{s:.1f}", f"{s / bare:.2f}×", f"{gib:.2f}", *r) for n, (s, gib, r) in found.items()],
    )


def _reach(run: Path) -> list[str]:
    results = json.loads((run / "results.json").read_bytes())
    made, tested = results["models"]["m"]["explanations"], results["data"]["parts"]["test"]["rows"]
    items = made["counterfactuals"]["items"]
    proven = {item["row"] for item in items if item["status"].startswith("proven")}
    return [
        *(f"{made[method]['rows']:,} of {tested:,}" for method in ("pdp", "shap")),
        f"{len(proven)} of {len({item['row'] for item in items})}",
    ]
