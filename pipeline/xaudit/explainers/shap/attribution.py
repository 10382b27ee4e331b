"""SHAP values by the best route that the model allows, checked for additivity on every row."""

from dataclasses import dataclass, replace

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.explainers.shap import shapley
from xaudit.models.additive import Additive
from xaudit.models.predictor import Predictor
from xaudit.models.scales import unit_of
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import interventional_shap, path_shap, work
from xaudit.models.trees.links import Link, apply_link
from xaudit.models.wrapped.predictors import Combined

_PARTS = 20


class NotAdditive(ArithmeticError):
    pass


@dataclass(frozen=True)
class Attribution:
    """link(base + values summed over `columns`) is the prediction."""

    path: str
    columns: list[int]
    values: np.ndarray  # [row, column, output]
    base: np.ndarray
    link: Link
    background: int  # 0 for path-dependent values
    errors: np.ndarray | None = None

    def unit(self, schema: Schema) -> str:
        return unit_of(self.link, schema)

    def check(self, predictions: np.ndarray, precision: float) -> float:
        """The largest gap to the model's own predictions; raises if it is more than rounding."""
        rebuilt = apply_link(self.link, self.base + self.values.sum(axis=1))
        error = float(np.abs(rebuilt - predictions).max(initial=0))
        scale = max(
            np.abs(predictions).max(initial=0), np.abs(apply_link(self.link, self.base)).max()
        )
        if not error <= precision * scale:
            raise NotAdditive(f"SHAP values miss the predictions by up to {error:.2g}")
        return error


def by_fast_path(
    subject: ModelUnderAudit, X: np.ndarray, background: Rows | None
) -> Attribution | None:
    """Exact values from kernels or a closed form; path-dependent without a background.

    None if the model has neither, or if hybrid rows would break a derived feature.
    """
    predictor, columns = subject.predictor, list(range(X.shape[1]))
    if isinstance(predictor, TreePredictor) and background is None:
        values = path_shap.values(predictor.forest, X, predictor.threads)
        base = path_shap.base_value(predictor.forest)
        return Attribution(predictor.path, columns, values, base, predictor.link, 0)
    if background is None or predictor.derivations or not has_exact_values(predictor):
        return None
    values = _against(predictor, X, background)
    whole = background is subject.fitted
    margins = subject.fitted_margins if whole else predictor.margin(background.X)
    base = np.average(margins, axis=0, weights=background.weights)
    return Attribution(predictor.path, columns, values, base, predictor.link, len(background))


def by_kernel(subject: ModelUnderAudit, background: Rows | None, X: np.ndarray) -> Attribution:
    if (found := by_fast_path(subject, X, background)) is None:
        raise NotAdditive("its kernels do not give this model's SHAP values")
    return found


def has_exact_values(predictor: Predictor) -> bool:
    """SHAP values of an average are the average of its members', if they share one scale."""
    if isinstance(predictor, Combined) and predictor.shares:
        return all(one.link == "identity" and has_exact_values(one) for one in predictor.members)
    return isinstance(predictor, TreePredictor | Additive)


def estimated_work(predictor: Predictor, rows: int, background: Rows | None) -> float:
    """Of `fast`, in the unit of `Predictor.work`."""
    if isinstance(predictor, Combined):
        return sum(estimated_work(member, rows, background) for member in predictor.members)
    if not isinstance(predictor, TreePredictor):
        return 0
    if background is None:
        return rows * work.path_shap_time(predictor.forest)
    return interventional_shap.estimated_time(predictor.forest, rows, len(background))


def _against(predictor: Predictor, X: np.ndarray, background: Rows) -> np.ndarray:
    if isinstance(predictor, Combined):
        each = [_against(member, X, background) for member in predictor.members]
        return np.average(each, 0, predictor.shares)
    if isinstance(predictor, TreePredictor):
        return interventional_shap.values(
            predictor.forest, X, background.X, background.weights, predictor.threads
        )
    assert isinstance(predictor, Additive)
    usual = (
        np.average(predictor.term(at, column), 0, background.weights)
        for at, column in enumerate(background.X.T)
    )
    return np.stack([predictor.term(at, X[:, at]) - own for at, own in enumerate(usual)], axis=1)


def values_up_to_constant(predictor: Predictor, X: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Of an exact predictor, without a background: right but for a constant per feature.

    Equal `anchor` rows [1, feature] give equal constants.
    """
    if isinstance(predictor, Combined):
        each = [values_up_to_constant(member, X, anchor) for member in predictor.members]
        return np.average(each, 0, predictor.shares)
    if isinstance(predictor, TreePredictor):
        return path_shap.values(predictor.forest, X, predictor.threads)
    return _against(predictor, X, Rows.plain(anchor, np.zeros(1), np.ones(1)))


def small_background(rows: Rows, most: int, seed: int) -> Rows:
    return rows.take(seeds.sample(len(rows), most, seed, "background"))


def by_general_path(subject: ModelUnderAudit, X: np.ndarray, background: Rows) -> Attribution:
    predictor, free = subject.predictor, subject.data.free
    values = np.empty((len(X), len(free), len(subject.data.outputs)))
    errors = None if len(free) <= shapley.EXACT_UP_TO else np.empty_like(values)
    for row, x in enumerate(X):
        if errors is None:
            values[row] = shapley.exact(predictor, x, background)
        else:
            generator = subject.generator("shap", x)
            values[row], errors[row] = shapley.sampled(predictor, x, background, generator)
    base = np.average(predictor.predict(background.X), axis=0, weights=background.weights)
    return Attribution("general", free, values, base, "identity", len(background), errors)


def checked_fast(
    subject: ModelUnderAudit, rows: np.ndarray, background: Rows | None
) -> tuple[Attribution, float] | None:
    """The fast values with their additivity error, or None if the general route is needed."""
    found = by_fast_path(subject, subject.test.take(rows).X, background)
    if found is None:
        return None
    try:
        return found, found.check(subject.predictions[rows], subject.predictor.precision)
    except NotAdditive:
        return None


def checked_by_parts(
    subject: ModelUnderAudit, rows: np.ndarray, sample: Rows
) -> Attribution | None:
    """Against a sample of a background, with standard errors from how its parts differ."""
    parts = [sample.take(np.arange(at, len(sample), _PARTS)) for at in range(_PARTS)]
    checked = [found[0] for part in parts if (found := checked_fast(subject, rows, part))]
    if len(checked) < _PARTS:
        return None
    shares = np.array([part.weights.sum() for part in parts]) / sample.weights.sum()
    each = np.array([found.values for found in checked])
    values = np.tensordot(shares, each, 1)
    variance = np.tensordot(shares**2, (each - values) ** 2, 1) * _PARTS / (_PARTS - 1)
    base = shares @ [found.base for found in checked]
    return replace(
        checked[0], values=values, base=base, background=len(sample), errors=np.sqrt(variance)
    )


def checked_general(
    subject: ModelUnderAudit, rows: np.ndarray, background: Rows
) -> tuple[Attribution, float]:
    found = by_general_path(subject, subject.test.X[rows], background)
    return found, found.check(subject.predictions[rows], subject.predictor.precision)
