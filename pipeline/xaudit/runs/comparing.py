"""What changed between two runs, from their results and their stored test predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from xaudit import seeds
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.errors import ConfigError
from xaudit.explainers.agreement.compute import curve_gap
from xaudit.explainers.effects.records import PartialDependence
from xaudit.measures.grades import Grading, grade_of
from xaudit.metrics import bootstrap
from xaudit.metrics.catalog import metrics_for
from xaudit.metrics.performance import draws_of
from xaudit.metrics.scorer import Scorer
from xaudit.records import Estimate
from xaudit.runs import finding_changes, row_keys
from xaudit.runs.folder import RunFolder
from xaudit.schema.comparison import Comparison, MetricChange, Migration, ModelChange
from xaudit.schema.results import ModelResults, Results
from xaudit.wording import listing, number, percent

_Scores = Mapping[str, np.ndarray]  # keys, predictions and decisions of the external test
_RESAMPLES, _FEWEST_PAIRS = 200, 30
_VISIBLE_SHIFT = 0.1  # of the leading feature's spread


@dataclass(frozen=True)
class Side:
    results: Results
    scores: Mapping[str, _Scores]


def check_comparable(before: DataSummary, after: DataSummary) -> None:
    if before.exposure != after.exposure and None in (before.exposure, after.exposure):
        raise ConfigError(
            "These runs cannot be compared: one predicts rates, and the other totals."
        )
    if before.task != after.task or [c.casefold() for c in before.classes] != [
        c.casefold() for c in after.classes
    ]:
        what = [
            f"{d.target} ({listing(d.outputs) if d.classes else d.task})" for d in (before, after)
        ]
        raise ConfigError(
            f"These runs cannot be compared: one explains {what[0]}, and the other {what[1]}."
        )


def compare(earlier: RunFolder, results: Results, scores: Mapping[str, _Scores]) -> Comparison:
    """A model is compared with its namesake, or else with the earlier champion."""
    before, after = Side(earlier.results, earlier.scores()), Side(results, scores)
    old, new = before.results, after.results
    check_comparable(old.data, new.data)
    models = {}
    for name in after.scores:
        against = name if name in before.scores else old.champion or old.decisive[0]
        if against in before.scores and against is not None:
            models[name] = _model_change(before, after, against, name)
    return Comparison(
        baseline=earlier.manifest.fingerprint,
        champions=(old.champion, new.champion),
        data=list(_data_changes(old.data, new.data)),
        models=models,
    )


def _data_changes(old: DataSummary, new: DataSummary) -> Iterator[str]:
    if old.rows != new.rows:
        yield f"Rows went from {old.rows:,} to {new.rows:,}."
    if (old.split_method, old.split_column) != (new.split_method, new.split_column):
        yield (
            f"The split was by {old.split_column or old.split_method}, and is by "
            f"{new.split_column or new.split_method}."
        )
    was, now = old.parts["test"], new.parts["test"]
    if was.target_mean != now.target_mean and None not in (was.target_mean, now.target_mean):
        yield (
            f"The external test's mean target went from {number(was.target_mean)} to "
            f"{number(now.target_mean)}."
        )
    labelled = sum(was.class_rows), sum(now.class_rows)
    for name, *rows in zip(new.classes, was.class_rows, now.class_rows) if all(labelled) else ():
        shares = [percent(own / whole) for own, whole in zip(rows, labelled)]
        if name in new.outputs and shares[0] != shares[1]:
            yield f"The class {name} went from {shares[0]} to {shares[1]} of the external test."
    for word, ours, theirs in (("added", new, old), ("removed", old, new)):
        if names := [name for name in ours.features if name not in theirs.features]:
            yield f"Features {word}: {listing(names)}."
    for name, feature in new.features.items():
        if (earlier := old.features.get(name)) is None:
            continue
        if earlier.kind != feature.kind:
            yield f"{name} was {earlier.kind}, and is {feature.kind}."
        elif levels := sorted(set(feature.levels) - set(earlier.levels)):
            yield f"{name} has new levels: {listing(levels)}."
        gaps = earlier.missing / old.rows, feature.missing / new.rows
        if abs(gaps[0] - gaps[1]) > 0.01:
            yield f"Missing values in {name} went from {percent(gaps[0])} to {percent(gaps[1])}."


def _model_change(before: Side, after: Side, against: str, name: str) -> ModelChange:
    old, new = before.results.models[against], after.results.models[name]
    method = next((method for method in new.importance if method in old.importance), None)
    importance = {}
    if method:
        was, now = (_shares(model.importance[method]) for model in (old, new))
        importance = {
            feature: (was.get(feature, 0.0), now.get(feature, 0.0)) for feature in now | was
        }
    shapes, shifts = _effect_changes(before.results.data, after.results.data, old, new)
    first, second = before.scores[against], after.scores[name]
    at_old, at_new = shared_rows(first["keys"], second["keys"])
    moved = np.abs(first["predictions"][at_old] - second["predictions"][at_new])
    flipped = first["decisions"][at_old] != second["decisions"][at_new]
    findings = finding_changes.between(old, new)
    paired = _paired(after.results.data, (old, new), (first, second), (at_old, at_new))
    return ModelChange(
        against=against,
        verdicts=(old.verdict, new.verdict),
        metrics={
            m: MetricChange(before=old.metrics[m], after=now_, difference=paired.get(m))
            for m, now_ in new.metrics.items()
            if m in old.metrics
            and (m != "deviance" or before.results.data.power == after.results.data.power)
        },
        importance_method=method,
        importance=importance,
        shapes=shapes,
        curve_shifts=shifts,
        shared_rows=len(at_old),
        flipped_rows=flipped.sum() if after.results.data.classes and len(at_old) else None,
        mean_shift=moved.mean() if len(at_old) else None,
        new_findings=[one.after for one in findings if one.state == "new"],
        resolved_findings=[one.before for one in findings if one.state == "resolved"],
        findings=findings,
        migration=_migration(old, new, first["predictions"][at_old], second["predictions"][at_new]),
    )


def _paired(
    data: DataSummary,
    models: tuple[ModelResults, ModelResults],
    scores: tuple[_Scores, _Scores],
    shared: tuple[np.ndarray, np.ndarray],
) -> dict[str, Estimate]:
    """New minus old, by the labels of the later run that has them."""
    labelled = [(own, at) for own, at in zip(scores, shared) if "y" in own]
    if not labelled or len(shared[1]) < max(len(scores[1]["keys"]) / 2, _FEWEST_PAIRS):
        return {}
    own, at = labelled[-1]
    rows = Rows.plain(np.empty((len(at), 0)), own["y"][at], own["mass"][at], own["units"][at])
    both = models[0].metrics.keys() & models[1].metrics.keys()
    metrics = [one for name, one in metrics_for(data).items() if name in both]
    scorers = [
        Scorer(rows.y, own["predictions"][at], model.threshold)
        for model, own, at in zip(models, scores, shared)
    ]
    old, new = draws_of(metrics, scorers, rows, _RESAMPLES, seeds.generator(0, "compared"))
    units = bootstrap.effective_clusters(rows, bool(data.classes))
    gaps = {name: new[name] - old[name] for name in new}
    return {name: bootstrap.estimate(own[0], own[1:], units) for name, own in gaps.items()}


def _migration(
    old: ModelResults, new: ModelResults, before: np.ndarray, after: np.ndarray
) -> Migration | None:
    """Each run has its own grades. One that has none takes the other's."""
    edges = [found.edges for model in (old, new) if (found := model.find(Grading))]
    if not (edges and len(before)):
        return None
    rows = np.zeros((len(edges[0]) + 1, len(edges[-1]) + 1), int)
    np.add.at(rows, (grade_of(edges[0], before[:, 0]), grade_of(edges[-1], after[:, 0])), 1)
    return Migration(edges=(edges[0], edges[-1]), rows=rows.tolist())


def _shares(scores: dict[str, float]) -> dict[str, float]:
    total = sum(max(score, 0) for score in scores.values()) or 1
    return {name: max(score, 0) / total for name, score in scores.items()}


def _effect_changes(
    old_data: DataSummary, data: DataSummary, old: ModelResults, new: ModelResults
) -> tuple[dict[str, tuple[str, str]], dict[str, float]]:
    was, now = old.find(PartialDependence), new.find(PartialDependence)
    shapes, shifts = {}, {}
    if was and now:
        visible = _VISIBLE_SHIFT * max(now.importances().values())
        for name, curve in now.effects.items():
            earlier = was.effects.get(name)
            if earlier is None or old_data.features[name].kind != data.features[name].kind:
                continue
            if (gap := curve_gap(data.features[name], curve, earlier)) > max(visible, 1e-12):
                shifts[name] = gap
                shapes[name] = (", ".join(earlier.shapes), ", ".join(curve.shapes))
    return shapes, shifts


def shared_rows(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shared rows' positions among the old keys, and among the new.

    One run may have disguised its keys and the other not, so that is tried if nothing is shared.
    """
    positions = _common(old, new)
    if not len(positions[0]):
        positions = _common(row_keys.disguised(old), new)
    if not len(positions[0]):
        positions = _common(old, row_keys.disguised(new))
    return positions


def _common(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.intersect1d(_distinct(old), _distinct(new), return_indices=True)[1:]


def _distinct(keys: np.ndarray) -> np.ndarray:
    """Repeats of a row are numbered, so that each pairs with one repeat in the other run."""
    order = np.argsort(keys, kind="stable")
    repeat = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return keys + repeat[np.argsort(order)].astype(np.uint64)
