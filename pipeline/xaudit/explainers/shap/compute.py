"""SHAP: global importance, dependence, interactions, and a waterfall for each explained row."""

import itertools

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds, wording
from xaudit.explainers.shap import attribution, shapley
from xaudit.explainers.shap.attribution import Attribution
from xaudit.explainers.shap.records import PairStrength, Shap, ShapCase, ShapPoints, ShapSettings
from xaudit.explainers.shap.rows import explained
from xaudit.models.libraries.base import Library
from xaudit.models.predictor import affordable_repeats
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import path_shap, work
from xaudit.models.trees.links import apply_link

_PLOTTED_ROWS, _PLOTTED_FEATURES = 400, 60
_FEWEST_BY_KERNEL = 64  # fewer rows cost as much
_PAIRED_BY_KERNEL, _PAIRED_BY_SAMPLING, _PAIRS_KEPT = 30, 6, 10


def explain(subject: ModelUnderAudit, settings: ShapSettings) -> Shap:
    data, test = subject.data, subject.test
    own = explained(subject, settings)
    found, rows = own.found, own.rows.tolist()
    averaged, values = own.rows[: own.averaged], found.values[: own.averaged]
    mean_absolute = np.average(np.abs(values), axis=0, weights=test.weights[averaged])
    ranked = np.argsort(-mean_absolute.mean(axis=1), kind="stable")
    plotted = seeds.sample(len(averaged), _PLOTTED_ROWS, subject.seed, "shap points")
    points = {}
    for at in ranked[:_PLOTTED_FEATURES]:
        feature, codes = (
            data.columns[found.columns[at]],
            test.X[averaged[plotted], found.columns[at]],
        )
        order = np.lexsort((values[plotted, at, 0], codes))
        points[feature.name] = ShapPoints(
            values=[feature.value(code) for code in codes[order]], shap=values[plotted[order], at]
        )
    interactions, interaction_rows = _interactions(subject, found, ranked.tolist(), settings)
    return Shap(
        path=found.path,
        value_function="interventional" if found.background else "path_dependent",
        exact=found.errors is None,
        unit=found.unit(data),
        base=found.base,
        base_prediction=apply_link(found.link, found.base),
        base_meaning=_base_meaning(subject, found),
        features=[data.names[at] for at in found.columns],
        rows=len(averaged),
        mean_absolute=mean_absolute,
        standard_error=None if found.errors is None else np.sqrt(np.mean(found.errors**2)),
        sampling_error=own.sampling_error,
        additivity_error=own.additivity_error,
        points=points,
        interactions=interactions,
        interaction_rows=interaction_rows,
        cases=[
            ShapCase(
                row=row,
                contributions=found.values[at],
                standard_errors=None if found.errors is None else found.errors[at],
                total=found.base + found.values[at].sum(axis=0),
            )
            for row, at in zip(subject.cases, map(rows.index, subject.cases))
        ],
    )


def _base_meaning(subject: ModelUnderAudit, found: Attribution) -> str:
    if found.background == len(subject.fitted):
        return f"the average over all {wording.count(found.background, 'background row')}"
    if found.background:
        return (
            f"the average over {found.background:,} of the {len(subject.fitted):,} background rows"
        )
    weighting = (subject.model.library if subject.model else Library).leaf_weights
    return f"the average of the leaves, weighted by {weighting}; it need not be the mean prediction"


def _interactions(
    subject: ModelUnderAudit, found: Attribution, ranked: list[int], settings: ShapSettings
) -> tuple[list[PairStrength], int]:
    """Mean absolute joint effect of pairs among the leading features, in the unit of `found`."""
    predictor = subject.predictor
    if found.path == "closed form" or len(ranked) < 2 or not settings.interaction_rows:
        return [], 0
    if isinstance(predictor, TreePredictor) and found.path == predictor.path:
        among = ranked[:_PAIRED_BY_KERNEL]
        affordable = affordable_repeats(
            settings.budget, 2 * work.interactions_time(predictor.forest)
        )
        most = min(settings.interaction_rows, max(affordable, _FEWEST_BY_KERNEL))
        rows = subject.sampled_test(most, "interactions")
        joint = path_shap.interactions(predictor.forest, rows.X, among, predictor.threads)
    else:
        among = ranked[:_PAIRED_BY_SAMPLING]
        background = attribution.small_background(subject.fitted, settings.background, subject.seed)
        affordable = max(
            predictor.scaled(settings.budget) // (4 * len(background) * len(among) ** 2), 10
        )
        rows = subject.sampled_test(min(settings.interaction_rows, affordable), "interactions")
        joint = np.array(
            [
                shapley.sampled_interactions(
                    predictor, x, background, among, subject.generator("interactions", x)
                )
                for x in rows.X
            ]
        )
    strength = 2 * np.average(np.abs(joint), axis=0, weights=rows.weights).mean(axis=-1)
    names = [subject.data.names[found.columns[at]] for at in among]
    pairs = sorted(itertools.combinations(range(len(among)), 2), key=lambda pair: -strength[pair])
    noise = 1e-9 * np.abs(found.values).max()
    return [
        PairStrength(features=(names[first], names[second]), strength=strength[first, second])
        for first, second in pairs[:_PAIRS_KEPT]
        if strength[first, second] > noise
    ], len(rows)
