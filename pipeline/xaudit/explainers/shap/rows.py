"""Which rows get SHAP values: all where that is cheap, and else as many as the means need."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.explainers.shap import attribution, shapley
from xaudit.explainers.shap.attribution import Attribution, NotAdditive
from xaudit.explainers.shap.records import ShapSettings
from xaudit.models.predictor import affordable_repeats
from xaudit.models.tree_predictor import TreePredictor

_TOLERANCE = 0.05  # of the largest mean absolute value
_FEWEST = 10


@dataclass(frozen=True)
class Explained:
    found: Attribution  # for the rows `averaged`, and then for any of `subject.cases` not in them
    rows: np.ndarray
    averaged: int
    additivity_error: float
    sampling_error: float | None = None


def explained(subject: ModelUnderAudit, settings: ShapSettings) -> Explained:
    predictor, every = subject.predictor, np.arange(len(subject.test))
    by_path = isinstance(predictor, TreePredictor) and settings.value_function != "interventional"
    background = None if by_path else subject.fitted
    small = attribution.small_background(subject.fitted, settings.background, subject.seed)
    budget = 2 * settings.budget  # its usual one is half the others'
    if affordable_repeats(budget, attribution.estimated_work(predictor, len(every), background)):
        if checked := attribution.checked_fast(subject, every, background):
            return Explained(checked[0], every, len(every), checked[1])
    else:
        background = None if by_path else small
        most = affordable_repeats(budget, attribution.estimated_work(predictor, 1, background))
        with suppress(NotAdditive):
            return _sampled(subject, partial(attribution.by_kernel, subject, background), most)
    cost = shapley.predictions_per_row(len(subject.data.free), len(small))
    general = partial(attribution.by_general_path, subject, background=small)
    return _sampled(subject, general, predictor.scaled(settings.budget) // cost)


def _sampled(
    subject: ModelUnderAudit, attribute: Callable[[np.ndarray], Attribution], most: int
) -> Explained:
    parts: list[Attribution] = []

    def sizes(positions: np.ndarray) -> np.ndarray:
        parts.append(attribute(subject.test.X[positions]))
        return np.abs(parts[-1].values)

    sample = sampling.until_precise(
        subject, max(most, _FEWEST), sizes, lambda means: _TOLERANCE * means.max()
    )
    if len(cases := np.setdiff1d(list(subject.cases), sample.positions).astype(int)):
        sizes(cases)
    rows, error = np.append(sample.positions, cases), sample.error
    found = replace(parts[0], values=np.concatenate([part.values for part in parts]))
    if errors := [part.errors for part in parts if part.errors is not None]:
        found = replace(found, errors=np.concatenate(errors))
        # Noise in a value makes its size too large, by at most its own mean size.
        error = error + np.sqrt(2 / np.pi) * np.concatenate(errors).mean(axis=0)
    gap = found.check(subject.predictions[rows], subject.predictor.precision)
    return Explained(found, rows, len(sample.positions), gap, float(error.max()) or None)
