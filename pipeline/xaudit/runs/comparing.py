"""Says what changed between two runs, from their results and their stored test predictions.

This serves both `xaudit compare` and an audit with a `baseline`, and needs neither data nor models.
It covers the data, and for each model its metrics, importances, effect curves, decisions, grades
and findings. "Old" and "before" mean the earlier run, and "new" and "after" the later one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from xaudit.analysis.schema.comparison import (
    Comparison,
    Decided,
    MetricChange,
    Migration,
    ModelChange,
)
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.core.errors import ConfigError
from xaudit.core.wording import listing, number, percent
from xaudit.data.columns.target import find_class
from xaudit.data.records import DataSummary
from xaudit.explainers.agreement.compute import curve_gap
from xaudit.explainers.effects.records import PartialDependence
from xaudit.explainers.tables.grades import Grading, grade_of
from xaudit.metrics.catalog import metrics_for
from xaudit.runs import finding_changes, pairing
from xaudit.runs.folder import RunFolder

_TestArrays = Mapping[str, np.ndarray]  # The content of models/MODEL.test.npz.
# A feature's effect curve, its partial dependence, counts as changed if it moved by more than this
# share of the largest effect that any feature has.
_VISIBLE_CURVE_SHIFT = 0.1
_ROUNDING_ERROR = 1e-12
# A change in a feature's share of missing values is mentioned if it is larger than this.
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
            f"These runs cannot be compared: one explains {_describe_target(before)}, and the "
            f"other {_describe_target(after)}."
        )


def _describe_target(data: DataSummary) -> str:
    """Return the target's name with the classes that are explained, as in "Status (bad)"."""
    explained = listing(data.outputs) if data.classes else data.task
    return f"{data.target} ({explained})"


def compare(
    earlier: RunFolder, results: Results, scores: Mapping[str, _TestArrays], config: Config
) -> Comparison:
    """Return what changed from an earlier run to the one with these results, scores and config.

    The later run comes in parts, since an audit compares itself with its baseline before it has a
    folder. `scores` has each of its models' test arrays, as `RunFolder.scores` returns them. A
    model is compared with the earlier model of the same name, or else with the earlier champion.
    """
    old = earlier.results
    old_scores = earlier.scores()
    check_comparable(old.data, results.data)
    models = {}
    for name, arrays in scores.items():
        against = name
        if name not in old_scores:
            against = old.champion or old.decisive[0]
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
    old_mean = old_test.target_mean
    new_mean = new_test.target_mean
    if old_mean is not None and new_mean is not None and old_mean != new_mean:
        yield f"The test set's mean target went from {number(old_mean)} to {number(new_mean)}."
    both_have_class_labels = sum(old_test.class_rows) > 0 and sum(new_test.class_rows) > 0
    if not both_have_class_labels:
        return
    for name, old_rows, new_rows in zip(new.classes, old_test.class_rows, new_test.class_rows):
        old_share = percent(old_rows / sum(old_test.class_rows))
        new_share = percent(new_rows / sum(new_test.class_rows))
        if name in new.outputs and old_share != new_share:
            yield f"The class {name} went from {old_share} to {new_share} of the test set."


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
    flipped_rows = None
    mean_shift = None
    if len(in_old):
        mean_shift = np.abs(new_predictions - old_predictions).mean()
    if len(in_old) and after.data.classes:
        is_flipped = before.arrays["decisions"][in_old] != after.arrays["decisions"][in_new]
        flipped_rows = is_flipped.sum()
    # Importances are compared by the first method that both runs have used.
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
        flipped_rows=flipped_rows,
        mean_shift=mean_shift,
        findings=finding_changes.between(old, new),
        migration=_grade_migration(old, new, old_predictions, new_predictions),
        decided=_decided(before, after, config),
        dropped_inputs=[name for name in old.input_features if name not in new.input_features],
        added_inputs=[name for name in new.input_features if name not in old.input_features],
    )


def _decided(
    before: _ComparedModel, after: _ComparedModel, config: Config
) -> tuple[Decided, Decided] | None:
    """Return how each model's decisions turned out, or None if there is no class to count."""
    classes = after.data.classes
    if config.adverse is None and len(classes) != 2:
        return None
    name = classes[1 if config.adverse is None else find_class(config.adverse, classes, "adverse")]
    outcomes = []
    for model in (before, after):
        performance = model.results.performance
        if performance is None or performance.confusion is None or name not in model.data.classes:
            return None
        position = model.data.classes.index(name)
        confusion = performance.confusion  # [actual, decided]
        caught = confusion[position, position]
        events, flagged = confusion[position].sum(), confusion[:, position].sum()
        shown = model.data.class_name(name)
        outcomes.append(
            Decided(name=shown, events=events, caught=caught, false_alarms=flagged - caught)
        )
    return outcomes[0], outcomes[1]


def _metric_changes(
    before: _ComparedModel, after: _ComparedModel, config: Config
) -> dict[str, MetricChange]:
    """Return each metric that both models have, with its paired difference if there is one."""
    old = before.results.metrics
    new = after.results.metrics
    names = [name for name in new if name in old]
    if before.data.power != after.data.power:
        # Tweedie deviances of different powers have no common scale.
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
    """Return the shared rows' counts by old and new rating grade, or None without grades.

    A grade is a band of scores. If only one run has grades, its bands are used for both runs.
    """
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
    """Return each feature's share of the total. A negative importance counts as zero."""
    total = sum(max(importance, 0) for importance in importances.values()) or 1
    return {name: max(importance, 0) / total for name, importance in importances.items()}


def _effect_changes(
    before: _ComparedModel, after: _ComparedModel
) -> tuple[dict[str, tuple[str, str]], dict[str, float]]:
    """Return two dictionaries about the features whose partial dependence visibly moved.

    The first has the words for each curve's shape, before and after. The second has how far each
    curve moved.
    """
    old = before.results.find(PartialDependence)
    new = after.results.find(PartialDependence)
    if not (old and new):
        return {}, {}
    shapes = {}
    shifts = {}
    largest_effect = max(new.importances().values())
    least_visible_shift = max(_VISIBLE_CURVE_SHIFT * largest_effect, _ROUNDING_ERROR)
    for name, curve in new.effects.items():
        feature = after.data.features[name]
        earlier = old.effects.get(name)
        if earlier is None or before.data.features[name].kind != feature.kind:
            continue
        shift = curve_gap(feature, curve, earlier)
        if shift > least_visible_shift:
            shifts[name] = shift
            shapes[name] = (", ".join(earlier.shapes), ", ".join(curve.shapes))
    return shapes, shifts
