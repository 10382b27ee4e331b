"""The steps that bring the checks' records in results.json from format 1 to the current format.

Each step edits the parsed JSON in place. It is also handed the old run's files, which none of these
steps needs. Format 1 covers several releases, so a step may find its work done already.
"""

import math
from typing import Any

from xaudit.analysis.schema.findings import finding_id
from xaudit.checks.bounds import RULE_IN_WORDS
from xaudit.runs.migrate.old_run import OldRun, Tree

_OLD_DRIFT_FAIL = 0.25
_OLD_RULE = (
    "An earlier release judged this run. It raised a finding when the whole 95% interval was past "
    "the limit, and warned when only the estimate was past a limit that fails."
)

_KEYS_OF_A_FINDING = {"check", "status", "summary"}
_HEADLINE_METRICS = ("roc_auc", "gini", "r2")  # A model's headline is the first that it has.
# A fit counts as having memorised its training rows if its headline metric there exceeds that on
# the external test by more than this.
_MEMORISED_LEAD = 0.05


def add_finding_ids(results: Tree, run: OldRun) -> None:
    """Give an id to each finding of the models and of the comparison. The first runs had none."""
    for model in results["models"].values():
        _add_ids_within(model.get("findings"))
    _add_ids_within(results.get("comparison"))


def _add_ids_within(value: Any) -> None:
    """Give an id to each finding that lacks one, at any depth of this JSON value."""
    if isinstance(value, list):
        for item in value:
            _add_ids_within(item)
    elif isinstance(value, dict):
        is_finding = value.keys() >= _KEYS_OF_A_FINDING
        if not is_finding:
            _add_ids_within(list(value.values()))
        elif not value.get("id"):
            features = value.get("features", [])
            value["id"] = finding_id(value["check"], value.get("kind", ""), features)


def move_score_drift(results: Tree, run: OldRun) -> None:
    """Move the drift of each model's scores out of `segments`, into a record of its own."""
    for model in results["models"].values():
        segments = model.get("segments")
        if not segments or "score_drift" not in segments:
            continue
        is_trained = model["type"] != "loaded"
        model["score_drift"] = {
            "shift": segments.pop("score_drift"),
            "memorised": segments.pop("memorised", False),
            "audited_fit_memorised": is_trained and _may_have_memorised(model),
        }


def _may_have_memorised(model: Tree) -> bool:
    """Return True if a model scores much better on its training rows, or if a score is unknown."""
    performance = model.get("performance")
    if not performance:
        return True
    metric = next(name for name in _HEADLINE_METRICS if name in performance["metrics"])
    training_score = performance["training"][metric]
    test_score = performance["metrics"][metric]["value"]
    if training_score is None or test_score is None:
        return True
    return bool(training_score - test_score > _MEMORISED_LEAD)


def merge_unseen_levels(results: Tree, run: OldRun) -> None:
    """Make one record of the two entries that each feature had on its new levels.

    Format 1 has the share of the test's rows with a new level under `unseen`. Under
    `unseen_excess`, it may have that share minus the expected one, with an interval. For example,
    a share of 0.10 with an excess of 0.07 (0.05 to 0.09) becomes an expected share of 0.03 and a
    share of 0.10 (0.08 to 0.12).
    """
    screening = results.get("screening")
    if not screening:
        return
    excesses = screening.pop("unseen_excess", {})
    for name, share in screening["unseen"].items():
        excess = excesses.get(name, {"value": share, "low": share, "high": share})
        expected = share - excess["value"]
        estimate = {
            "value": share,
            "low": excess["low"] + expected,
            "high": excess["high"] + expected,
        }
        screening["unseen"][name] = {"share": estimate, "expected": expected}


def add_target_spread(results: Tree, run: OldRun) -> None:
    """Give each regression its target's standard deviation. The first runs did not store it."""
    for model in results["models"].values():
        performance = model.get("performance") or {}
        residuals = performance.get("residuals")
        if residuals and residuals.get("spread") is None:
            residuals["spread"] = target_spread(performance["metrics"])


def target_spread(metrics: Tree) -> float | None:
    """Return the target's standard deviation, from R² = 1 - (RMSE / standard deviation)².

    It returns None if either metric is missing, or the model is perfect.
    """
    r2 = metrics.get("r2", {}).get("value")
    rmse = metrics.get("rmse", {}).get("value")
    if r2 is None or rmse is None or r2 >= 1:
        return None
    return float(rmse / math.sqrt(1 - r2))


def move_unit_factors(results: Tree, run: OldRun) -> None:
    """Restate the factor of each input whose unit seemed to have changed as its shift's `size`."""
    screening = results.get("screening") or {}
    for shift in screening.get("drift", {}).values():
        if (factor := shift.pop("factor", None)) is not None:
            shift["size"] = {"value": factor, "low": None, "high": None}


def unset_old_defaults(config: Tree, run: OldRun) -> None:
    """Unset `drift_fail` where it is format 1's default, so that it is not taken to be stated."""
    limits = config.get("checks", {}).get("limits", {})
    if limits.get("drift_fail") == _OLD_DRIFT_FAIL:
        limits["drift_fail"] = None


def rule_in_words(stored_format: int) -> str:
    """Return the rule by which the findings of a run of this format got their status."""
    return _OLD_RULE if stored_format == 1 else RULE_IN_WORDS
