"""What changed between two runs, from their results and their stored test predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from xaudit.analysis.schema.comparison import Comparison, MetricChange, Migration, ModelChange
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.core.errors import ConfigError
from xaudit.core.wording import listing, number, percent
from xaudit.data.records import DataSummary
from xaudit.explainers.agreement.compute import curve_gap
from xaudit.explainers.effects.records import PartialDependence
from xaudit.explainers.tables.grades import Grading, grade_of
from xaudit.metrics.catalog import metrics_for
from xaudit.runs import finding_changes, pairing
from xaudit.runs.folder import RunFolder

_TestArrays = Mapping[str, np.ndarray]  # The content of models/MODEL.test.npz.
# A curve has moved if it has by this share of the leading feature's spread.
_VISIBLE_SHIFT = 0.1
_NOTABLE_CHANGE_IN_MISSING = 0.01


@dataclass(frozen=True)
class _ComparedModel:
    """One of the two models in a comparison."""

    data: DataSummary
    results: ModelResults
    arrays: _TestArrays


def check_comparable(before: DataSummary, after: DataSummary) -> None:
    """Raise a ConfigError unless two runs predict the same kind of thing."""
    if (before.exposure is None) != (after.exposure is None):
        raise ConfigError(
            "These runs cannot be compared: one predicts rates, and the other totals."
        )
    classes_before = [label.casefold() for label in before.classes]
    classes_after = [label.casefold() for label in after.classes]
    if before.task != after.task or classes_before != classes_after:
        raise ConfigError(
            f"These runs cannot be compared: one explains {_target_of(before)}, and the other "
            f"{_target_of(after)}."
        )


def _target_of(data: DataSummary) -> str:
    return f"{data.target} ({listing(data.outputs) if data.classes else data.task})"


def compare(
    earlier: RunFolder, results: Results, scores: Mapping[str, _TestArrays], config: Config
) -> Comparison:
    """Return what changed from an earlier run to the one with these results, scores and config.

    Each model is compared with its namesake, or else with the earlier champion.
    """
    old = earlier.results
    old_scores = earlier.scores()
    check_comparable(old.data, results.data)
    models = {}
    for name, arrays in scores.items():
        against = name if name in old_scores else old.champion or old.decisive[0]
        if against in old_scores:
            before = _ComparedModel(old.data, old.models[against], old_scores[against])
            after = _ComparedModel(results.data, results.models[name], arrays)
            models[name] = _model_change(against, before, after, config)
    return Comparison(
        baseline=earlier.manifest.fingerprint,
        champions=(old.champion, results.champion),
        data=[*_row_changes(old.data, results.data), *_feature_changes(old.data, results.data)],
        models=models,
    )


def _row_changes(old: DataSummary, new: DataSummary) -> Iterator[str]:
    """Yield a sentence for each change in the rows, their split, or the test's outcomes."""
    if old.rows != new.rows:
        yield f"Rows went from {old.rows:,} to {new.rows:,}."
    if (old.split_method, old.split_column) != (new.split_method, new.split_column):
        yield (
            f"The split was by {old.split_column or old.split_method}, and is by "
            f"{new.split_column or new.split_method}."
        )
    old_test = old.parts["test"]
    new_test = new.parts["test"]
    means = (old_test.target_mean, new_test.target_mean)
    if None not in means and means[0] != means[1]:
        yield f"The external test's mean target went from {number(means[0])} to {number(means[1])}."
    if not (sum(old_test.class_rows) and sum(new_test.class_rows)):
        return
    for name, old_rows, new_rows in zip(new.classes, old_test.class_rows, new_test.class_rows):
        old_share = percent(old_rows / sum(old_test.class_rows))
        new_share = percent(new_rows / sum(new_test.class_rows))
        if name in new.outputs and old_share != new_share:
            yield f"The class {name} went from {old_share} to {new_share} of the external test."


def _feature_changes(old: DataSummary, new: DataSummary) -> Iterator[str]:
    """Yield a sentence for each change in the features, their levels or their missing values."""
    if added := [name for name in new.features if name not in old.features]:
        yield f"Features added: {listing(added)}."
    if removed := [name for name in old.features if name not in new.features]:
        yield f"Features removed: {listing(removed)}."
    for name, feature in new.features.items():
        earlier = old.features.get(name)
        if earlier is None:
            continue
        if earlier.kind != feature.kind:
            yield f"{name} was {earlier.kind}, and is {feature.kind}."
        elif new_levels := sorted(set(feature.levels) - set(earlier.levels)):
            yield f"{name} has new levels: {listing(new_levels)}."
        old_share = earlier.missing / old.rows
        new_share = feature.missing / new.rows
        if abs(old_share - new_share) > _NOTABLE_CHANGE_IN_MISSING:
            yield (
                f"Missing values in {name} went from {percent(old_share)} to {percent(new_share)}."
            )


def _model_change(
    against: str, before: _ComparedModel, after: _ComparedModel, config: Config
) -> ModelChange:
    """Return how a model differs from the earlier run's model called `against`."""
    old = before.results
    new = after.results
    in_old, in_new = pairing.shared_rows(before.arrays["keys"], after.arrays["keys"])
    old_predictions = before.arrays["predictions"][in_old]
    new_predictions = after.arrays["predictions"][in_new]
    flipped = before.arrays["decisions"][in_old] != after.arrays["decisions"][in_new]
    method = next((method for method in new.importance if method in old.importance), None)
    shapes, shifts = _effect_changes(before, after)
    return ModelChange(
        against=against,
        verdicts=(old.verdict, new.verdict),
        metrics=_metric_changes(before, after, config),
        importance_method=method,
        importance=_importance_shares(old, new, method) if method else {},
        shapes=shapes,
        curve_shifts=shifts,
        shared_rows=len(in_old),
        flipped_rows=flipped.sum() if after.data.classes and len(in_old) else None,
        mean_shift=np.abs(new_predictions - old_predictions).mean() if len(in_old) else None,
        findings=finding_changes.between(old, new),
        migration=_grade_migration(old, new, old_predictions, new_predictions),
    )


def _metric_changes(
    before: _ComparedModel, after: _ComparedModel, config: Config
) -> dict[str, MetricChange]:
    """Return each metric that both models have, with its paired difference if there is one."""
    old = before.results.metrics
    new = after.results.metrics
    names = [name for name in new if name in old]
    if before.data.power != after.data.power:  # Deviances of different powers have no common scale.
        names = [name for name in names if name != "deviance"]
    differences = pairing.metric_changes(
        [metric for name, metric in metrics_for(after.data).items() if name in names],
        pairing.ScoredRows.from_arrays(before.arrays, before.results.threshold),
        pairing.ScoredRows.from_arrays(after.arrays, after.results.threshold),
        config,
    )
    return {
        name: MetricChange(before=old[name], after=new[name], difference=differences.get(name))
        for name in names
    }


def _grade_migration(
    old: ModelResults, new: ModelResults, old_predictions: np.ndarray, new_predictions: np.ndarray
) -> Migration | None:
    """Count the shared rows by their grade in each run. A run without grades takes the other's."""
    old_grading = old.find(Grading) or new.find(Grading)
    new_grading = new.find(Grading) or old_grading
    if not (old_grading and new_grading and len(old_predictions)):
        return None
    old_grades = grade_of(old_grading.edges, old_predictions[:, 0])
    new_grades = grade_of(new_grading.edges, new_predictions[:, 0])
    rows = np.zeros((len(old_grading.edges) + 1, len(new_grading.edges) + 1), int)
    np.add.at(rows, (old_grades, new_grades), 1)
    return Migration(edges=(old_grading.edges, new_grading.edges), rows=rows.tolist())


def _importance_shares(
    old: ModelResults, new: ModelResults, method: str
) -> dict[str, tuple[float, float]]:
    """Return each feature's share of the total importance, before and after."""
    before = _shares(old.importance[method])
    after = _shares(new.importance[method])
    return {name: (before.get(name, 0.0), after.get(name, 0.0)) for name in after | before}


def _shares(importances: dict[str, float]) -> dict[str, float]:
    total = sum(max(importance, 0) for importance in importances.values()) or 1
    return {name: max(importance, 0) / total for name, importance in importances.items()}


def _effect_changes(
    before: _ComparedModel, after: _ComparedModel
) -> tuple[dict[str, tuple[str, str]], dict[str, float]]:
    """Return, for each partial dependence that visibly moved, its two shapes and its shift."""
    old = before.results.find(PartialDependence)
    new = after.results.find(PartialDependence)
    if not (old and new):
        return {}, {}
    shapes = {}
    shifts = {}
    visible = max(_VISIBLE_SHIFT * max(new.importances().values()), 1e-12)
    for name, curve in new.effects.items():
        feature = after.data.features[name]
        earlier = old.effects.get(name)
        if earlier is None or before.data.features[name].kind != feature.kind:
            continue
        shift = curve_gap(feature, curve, earlier)
        if shift > visible:
            shifts[name] = shift
            shapes[name] = (", ".join(earlier.shapes), ", ".join(curve.shapes))
    return shapes, shifts
