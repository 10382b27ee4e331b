"""scikit-learn, and any other package's estimators that follow it. They are saved with joblib."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from xaudit.data.records import Feature
from xaudit.models.encoding import AS_THEY_ARE, Needs
from xaudit.models.libraries.base import Library, Sample, Watch
from xaudit.trees.flat import Ensemble

_LOGISTIC = "sklearn.linear_model.LogisticRegression"


def _both(stem: str) -> tuple[str, str]:
    return f"sklearn.{stem}Regressor", f"sklearn.{stem}Classifier"


def _trees() -> ModuleType:
    from xaudit.models.libraries.sklearn import trees

    return trees


class ScikitLearn(Library):
    name = "sklearn"
    types = {
        "linear": ("sklearn.linear_model.LinearRegression", _LOGISTIC),
        "logistic": (_LOGISTIC, _LOGISTIC),
        "tree": _both("tree.DecisionTree"),
        "random_forest": _both("ensemble.RandomForest"),
        "hist_gradient_boosting": _both("ensemble.HistGradientBoosting"),
    }

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        if cls.__name__ == "LogisticRegression":
            params = {"max_iter": 1000} | params
        if cls in _trees().HISTOGRAM:  # it would split the rows at random, across groups and dates
            params = {"early_stopping": False} | params
        return super().build(cls, params, seed)

    def needs(self, estimator: Any) -> Needs:
        takes = estimator.__sklearn_tags__().input_tags
        if isinstance(estimator, _trees().HISTOGRAM):
            return replace(AS_THEY_ARE, native_levels=estimator.max_bins)
        if isinstance(estimator, _trees().FAMILY):
            return Needs(takes_missing=takes.allow_nan, scaled=False)
        # Counts and flags must stay as they are for estimators such as multinomial naive Bayes.
        return Needs(scaled=not takes.positive_only)

    def fit(
        self, estimator: Any, rows: Sample, categorical: list[int], watch: Watch
    ) -> tuple[Any, int | None]:
        from sklearn.calibration import CalibratedClassifierCV

        if isinstance(estimator, _trees().HISTOGRAM):
            estimator.set_params(categorical_features=categorical or None)
        if estimator.__sklearn_tags__().classifier_tags and not hasattr(estimator, "predict_proba"):
            estimator = CalibratedClassifierCV(estimator, ensemble=False, cv=3)
        return super().fit(estimator, rows, categorical, watch)

    def warnings(self, estimator: Any, fitted: Any) -> list[str]:
        if type(fitted) is not type(estimator):
            return ["The estimator gives no probabilities, so a sigmoid was fitted to its scores."]
        limit, used = getattr(fitted, "max_iter", None), getattr(fitted, "n_iter_", 0)
        iterative = not isinstance(fitted, _trees().HISTOGRAM) and used is not None
        if iterative and limit and 0 < limit <= np.max(used):
            return [f"Fitting stopped at max_iter={limit} before it converged."]
        return []

    def levels(self, fitted: Any, features: list[Feature]) -> dict[str, Any]:
        names = self.inputs(fitted)[0]
        by_name = dict(zip(names or [], features))
        return {by_name[n].name: levels for n, levels in _encoded(fitted, names) if n in by_name}

    def takes_frames(self, fitted: Any, has_text: bool) -> bool:
        """A bare tree model or linear model takes plain numbers, which keeps its fast path open."""
        bare = isinstance(fitted, _trees().FAMILY) or hasattr(fitted, "coef_")
        return not bare or (has_text and isinstance(fitted, _trees().HISTOGRAM))

    def trees(self, fitted: Any) -> Ensemble | None:
        return _trees().convert(fitted) if isinstance(fitted, _trees().FAMILY) else None

    def is_single_tree(self, fitted: Any) -> bool:
        return isinstance(fitted, _trees().SINGLE)


def _encoded(step: Any, names: Sequence[str] | None) -> Iterator[tuple[str, list]]:
    """The categories of the encoders inside an estimator, by input column."""
    names = getattr(step, "feature_names_in_", names)
    if hasattr(step, "categories_") and names is not None and len(names) == len(step.categories_):
        yield from ((name, levels.tolist()) for name, levels in zip(names, step.categories_))
    elif hasattr(step, "steps"):
        for _, inner in step.steps:
            yield from _encoded(inner, names)
    elif parts := getattr(step, "transformers_", None) or getattr(step, "transformer_list", None):
        for _, inner, *_ in parts:
            yield from _encoded(inner, None)
    elif inner := getattr(step, "best_estimator_", None) or getattr(step, "_preprocessor", None):
        yield from _encoded(inner, names)


SKLEARN = ScikitLearn()
