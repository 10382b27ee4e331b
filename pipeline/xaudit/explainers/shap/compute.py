"""Sums up a model's SHAP values in the stored record.

The record has each feature's mean absolute value, which is its importance, some rows' values to
plot, the strongest interactions, and all values of each row that was picked for a single
explanation. Arrays of values are [row, feature, output], as in `attribution.py`.
"""

import itertools

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds, wording
from xaudit.data.rows import Rows
from xaudit.explainers.shap import by_library, shapley
from xaudit.explainers.shap.attribution import Attribution, sample_background
from xaudit.explainers.shap.records import PairStrength, Shap, ShapCase, ShapPoints, ShapSettings
from xaudit.explainers.shap.rows import ExplainedRows, explain_rows
from xaudit.models.libraries.base import Library
from xaudit.models.predictor import affordable_repeats
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import path_shap, work
from xaudit.models.trees.links import apply_link

_MAX_PLOTTED_ROWS = 400
_MAX_PLOTTED_FEATURES = 60

# Interactions come from the tree kernel (compiled code that walks the trees), or from sampling.
# Each method has a number of leading features that it pairs, and a minimum number of rows.
_KERNEL_FEATURES = 30
_KERNEL_MIN_ROWS = 64  # The kernel takes 64 rows at once, so fewer would cost as much.
_SAMPLING_FEATURES = 6
_SAMPLING_MIN_ROWS = 10
_MAX_STORED_PAIRS = 10
_ROUNDING_SHARE = 1e-9  # An interaction below this share of the largest value is rounding error.


def explain(subject: ModelUnderAudit, settings: ShapSettings) -> Shap:
    """Return the record of the model's SHAP values on the test set."""
    explained = explain_rows(subject, settings)
    attribution = explained.attribution
    sample_values = attribution.values[: explained.sample_size]
    sample_weights = subject.test.weights[explained.rows[: explained.sample_size]]
    mean_absolute = np.average(np.abs(sample_values), axis=0, weights=sample_weights)
    # These are positions in `attribution.columns`, with the most important feature first.
    ranking = np.argsort(-mean_absolute.mean(axis=1), kind="stable").tolist()
    interactions, interaction_rows = _interactions(subject, attribution, ranking, settings)

    errors = attribution.standard_errors
    return Shap(
        path=attribution.path,
        value_function="interventional" if attribution.background_size else "path_dependent",
        exact=errors is None,
        unit=attribution.unit(subject.data),
        base=attribution.base,
        base_prediction=apply_link(attribution.link, attribution.base),
        base_meaning=_describe_base_value(subject, attribution.background_size),
        features=[subject.data.names[column] for column in attribution.columns],
        rows=explained.sample_size,
        mean_absolute=mean_absolute,
        standard_error=None if errors is None else np.sqrt(np.mean(errors**2)),
        sampling_error=explained.sampling_error,
        additivity_error=explained.additivity_error,
        points=_points_to_plot(subject, explained, ranking),
        interactions=interactions,
        interaction_rows=interaction_rows,
        cases=[_case(explained, row) for row in subject.cases],
    )


def _describe_base_value(subject: ModelUnderAudit, background_size: int) -> str:
    """Return the words that follow "the base value is". A size of 0 means path-dependent."""
    training_rows = len(subject.fitted)
    if background_size == training_rows:
        return f"the average over all {wording.count(background_size, 'background row')}"
    if background_size:
        return f"the average over {background_size:,} of the {training_rows:,} background rows"
    weighting = subject.model.library.leaf_weights if subject.model else Library.leaf_weights
    return f"the average of the leaves, weighted by {weighting}; it need not be the mean prediction"


def _points_to_plot(
    subject: ModelUnderAudit, explained: ExplainedRows, ranking: list[int]
) -> dict[str, ShapPoints]:
    """Return, by name of each leading feature, its values and SHAP values in some sampled rows."""
    plotted = seeds.sample(explained.sample_size, _MAX_PLOTTED_ROWS, subject.seed, "shap points")
    points = {}
    for position in ranking[:_MAX_PLOTTED_FEATURES]:
        column = explained.attribution.columns[position]
        feature = subject.data.columns[column]
        codes = subject.test.X[explained.rows[plotted], column]
        shap = explained.attribution.values[plotted, position]  # [row, output]
        # Sorting by the feature's value, and ties by SHAP value, hides which row a point is from.
        order = np.lexsort((shap[:, 0], codes))
        values = [feature.value(code) for code in codes[order]]
        points[feature.name] = ShapPoints(values=values, shap=shap[order])
    return points


def _case(explained: ExplainedRows, row: int) -> ShapCase:
    """Return the values of the row at this position in the test."""
    attribution = explained.attribution
    index = np.flatnonzero(explained.rows == row)[0]
    errors = attribution.standard_errors
    return ShapCase(
        row=row,
        contributions=attribution.values[index],
        standard_errors=None if errors is None else errors[index],
        total=attribution.base + attribution.values[index].sum(axis=0),
    )


def _interactions(
    subject: ModelUnderAudit, attribution: Attribution, ranking: list[int], settings: ShapSettings
) -> tuple[list[PairStrength], int]:
    """Return the strongest pairs among the leading features, and how many rows that rests on.

    A pair's strength is the mean size of its interaction, in the unit of the SHAP values.
    """
    predictor = subject.predictor
    # An additive model has none, and sampled ones would be in another unit than a library's values.
    if (
        attribution.path in ("closed form", by_library.PATH)
        or len(ranking) < 2
        or not settings.interaction_rows
    ):
        return [], 0
    if isinstance(predictor, TreePredictor) and attribution.path == predictor.path:
        among = ranking[:_KERNEL_FEATURES]
        rows, values = _interactions_by_kernel(subject, predictor, among, settings)
    else:
        among = ranking[:_SAMPLING_FEATURES]
        rows, values = _interactions_by_sampling(subject, among, settings)

    # Each of a pair's two cells holds half of its interaction.
    strengths = 2 * np.average(np.abs(values), axis=0, weights=rows.weights).mean(axis=-1)
    pairs = itertools.combinations(range(len(among)), 2)
    strongest = sorted(pairs, key=lambda pair: -strengths[pair])[:_MAX_STORED_PAIRS]
    names = [subject.data.names[attribution.columns[position]] for position in among]
    rounding_error = _ROUNDING_SHARE * np.abs(attribution.values).max()
    records = [
        PairStrength(features=(names[first], names[second]), strength=strengths[first, second])
        for first, second in strongest
        if strengths[first, second] > rounding_error
    ]
    return records, len(rows)


def _interactions_by_kernel(
    subject: ModelUnderAudit, predictor: TreePredictor, among: list[int], settings: ShapSettings
) -> tuple[Rows, np.ndarray]:
    """Return some test rows, and their exact interactions [row, feature, feature, output]."""
    # Counting each row's time twice gives the interactions half of the time that the budget allows.
    affordable = affordable_repeats(settings.budget, 2 * work.interactions_time(predictor.forest))
    row_count = min(settings.interaction_rows, max(affordable, _KERNEL_MIN_ROWS))
    rows = subject.sampled_test(row_count, "interactions")
    return rows, path_shap.interactions(predictor.forest, rows.X, among, predictor.threads)


def _interactions_by_sampling(
    subject: ModelUnderAudit, among: list[int], settings: ShapSettings
) -> tuple[Rows, np.ndarray]:
    """Return some test rows, and their estimated interactions [row, feature, feature, output]."""
    predictor = subject.predictor
    background = sample_background(subject.fitted, settings.background, subject.seed)
    # Each row is charged several times the predictions that it needs, so that the interactions
    # spend little of the budget. With 6 features, that is 144 per background row instead of 22.
    charge_per_row = 4 * len(background) * len(among) ** 2
    affordable = predictor.scaled(settings.budget) // charge_per_row
    row_count = min(settings.interaction_rows, max(affordable, _SAMPLING_MIN_ROWS))
    rows = subject.sampled_test(row_count, "interactions")
    values = []
    for x in rows.X:
        generator = subject.generator("interactions", x)
        values.append(shapley.sampled_interactions(predictor, x, background, among, generator))
    return rows, np.array(values)
