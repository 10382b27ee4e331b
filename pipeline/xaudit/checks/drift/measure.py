"""What the shifts in the data do to one model's predictions."""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.drift.records import ShiftEffects
from xaudit.core import arrays, seeds
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.models.predictor import Predictor

MOST_PROBED_ROWS = 2000
PREDICTION_BUDGET = 100_000


def effects(subject: ModelUnderAudit, names: list[str]) -> ShiftEffects:
    rows = subject.sampled_test(
        subject.predictor.affordable_rows(MOST_PROBED_ROWS, len(names), PREDICTION_BUDGET), "drift"
    )
    parts = {
        at: (subject.fitted.distribution(at), subject.test.distribution(at))
        for at in map(subject.data.names.index, names)
    }
    found = undo_shifts(subject.predictor, rows, parts, subject.seed)
    return ShiftEffects(moves={name: move for name, (move, _) in found.items()})


def undo_shifts(
    predictor: Predictor, rows: Rows, parts: dict[int, tuple[Distribution, Distribution]], seed: int
) -> dict[str, tuple[float, np.ndarray]]:
    """By feature: how far its shift moves predictions, in their SDs, and their mean by output.

    `parts` has each column's distribution then and now.
    """
    now, found = predictor.predict(rows.X) if parts else np.empty(0), {}
    for at, both in parts.items():
        feature, edited = predictor.schema.columns[at], rows.X.copy()
        generator = seeds.generator(seed, "undo", feature.name)
        edited[:, at] = _undone(feature, rows.X[:, at], *both, generator)
        then = predictor.predict(edited) if feature.formula else predictor.predict_made_up(edited)
        spread = max(np.linalg.norm(arrays.weighted_sd(p, rows.weights)) for p in (now, then))
        move = np.sqrt(np.average(((now - then) ** 2).sum(axis=1), weights=rows.weights))
        mean = np.average(now - then, axis=0, weights=rows.weights)
        found[feature.name] = move / spread if spread > 1e-12 else 0.0, mean
    return found


def _undone(
    feature: Feature,
    column: np.ndarray,
    then: Distribution,
    now: Distribution,
    generator: np.random.Generator,
) -> np.ndarray:
    """The column with the distribution that it had, by the least change to it."""
    missing = np.isnan(column)
    if feature.has_levels:
        size = len(feature.levels)
        shares = [
            np.append(np.bincount(p.values.astype(int), p.weights, size), p.missing)
            for p in (then, now)
        ]
        codes = _rebalanced(np.where(missing, size, column).astype(int), shares, generator)
        return np.where(codes == size, np.nan, codes)
    if not len(then.values):
        return np.full(len(column), np.nan)
    ranks = generator.random(len(column))
    if len(now.values):
        # A thinned distribution can end below the column's highest value.
        at = np.minimum(np.searchsorted(now.values, column[~missing]), len(now.values) - 1)
        ranks[~missing] = (
            now.weights.cumsum()[at] - ranks[~missing] * now.weights[at]
        ) / now.weights.sum()
    shares = [np.array([part.weights.sum(), part.missing]) for part in (then, now)]
    gaps = _rebalanced(missing.astype(int), shares, generator)
    return np.where(gaps, np.nan, then.quantiles(ranks))


def _rebalanced(
    codes: np.ndarray, masses: list[np.ndarray], generator: np.random.Generator
) -> np.ndarray:
    """Rows leave the codes that have grown, for those that have shrunk."""
    then, now = (mass / mass.sum() for mass in masses)
    if not (lack := np.maximum(then - now, 0)).any():
        return codes
    others = generator.choice(len(lack), len(codes), p=lack / lack.sum())
    return np.where(generator.random(len(codes)) * now[codes] > then[codes], others, codes)
