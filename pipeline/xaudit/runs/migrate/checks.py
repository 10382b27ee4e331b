"""Format 1 stored some of the checks' records in other places and shapes."""

import math
from typing import Any

from xaudit.analysis.schema.findings import finding_id
from xaudit.runs.migrate.old_run import OldRun, Tree

# A fit counts as having memorised its rows if its headline score there leads by this much.
_MEMORISED_LEAD = 0.05


def add_finding_ids(results: Tree, run: OldRun) -> None:
    """Give an id to each finding, wherever it stands. The earliest runs have none."""

    def visit(value: Any) -> None:
        if isinstance(value, list):
            for item in value:
                visit(item)
        elif isinstance(value, dict) and {"check", "status", "summary"} <= value.keys():
            if not value.get("id"):
                features = value.get("features", [])
                value["id"] = finding_id(value["check"], value.get("kind", ""), features)
        elif isinstance(value, dict):
            visit(list(value.values()))

    for model in results["models"].values():
        visit(model.get("findings"))
    visit(results.get("comparison"))


def move_score_drift(results: Tree, run: OldRun) -> None:
    """Take the score's drift out of the search for weak segments, into a record of its own."""
    for model in results["models"].values():
        segments = model.get("segments")
        if not segments or "score_drift" not in segments:
            continue
        model["score_drift"] = {
            "shift": segments.pop("score_drift"),
            "memorised": segments.pop("memorised", False),
            "audited_fit_memorised": model["type"] != "loaded" and _leads_in_training(model),
        }


def merge_unseen_levels(results: Tree, run: OldRun) -> None:
    """Join each feature's share of new levels with its excess over the expected share."""
    screening = results.get("screening")
    if not screening:
        return
    excesses = screening.pop("unseen_excess", {})
    for name, share in screening["unseen"].items():
        excess = excesses.get(name, {"value": share, "low": share, "high": share})
        expected = share - excess["value"]
        interval = {"low": excess["low"] + expected, "high": excess["high"] + expected}
        screening["unseen"][name] = {"share": {"value": share, **interval}, "expected": expected}


def add_target_spread(results: Tree, run: OldRun) -> None:
    """Give a regression its target's standard deviation. The earliest runs have none."""
    for model in results["models"].values():
        performance = model.get("performance") or {}
        residuals = performance.get("residuals")
        if residuals and residuals.get("spread") is None:
            residuals["spread"] = target_spread(performance["metrics"])


def target_spread(metrics: Tree) -> float | None:
    """Return the target's standard deviation that a regression's RMSE and R² imply, if they do."""
    r2 = metrics.get("r2", {}).get("value")
    rmse = metrics.get("rmse", {}).get("value")
    if r2 is None or rmse is None or r2 >= 1:
        return None
    return float(rmse / math.sqrt(1 - r2))


def _leads_in_training(model: Tree) -> bool:
    """Return whether a trained model scores much better on its own rows, or that is not known."""
    performance = model.get("performance")
    if not performance:
        return True
    metric = next(name for name in ("roc_auc", "gini", "r2") if name in performance["metrics"])
    trained = performance["training"][metric]
    tested = performance["metrics"][metric]["value"]
    return trained is None or tested is None or bool(trained - tested > _MEMORISED_LEAD)
