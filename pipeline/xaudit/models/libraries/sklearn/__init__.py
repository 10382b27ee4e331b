"""scikit-learn, and any other package's estimators that follow it. They are saved with joblib."""

import inspect
import warnings
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from xaudit.models.encoding import AS_THEY_ARE, InputNeeds
from xaudit.models.libraries.base import EncodedRows, Library, Watch
from xaudit.models.records import Form
from xaudit.models.trees.flat import Ensemble

_LOGISTIC = "sklearn.linear_model.LogisticRegression"


def _both(stem: str) -> tuple[str, str]:
    return f"sklearn.{stem}Regressor", f"sklearn.{stem}Classifier"


def _trees() -> ModuleType:
    from xaudit.models.libraries.sklearn import trees

    return trees


_LARGER_LEAVES = [{"min_samples_leaf": rows} for rows in (10, 40)]
_RESTRAINTS: dict[str, list[dict[str, Any]]] = {
    "DecisionTree": [{"min_samples_leaf": 0.01}, {"min_samples_leaf": 0.04}],
    "RandomForest": _LARGER_LEAVES,
    "ExtraTrees": _LARGER_LEAVES,
    "GradientBoosting": [{"max_depth": 2, "n_iter_no_change": 10}],
    "HistGradientBoosting": [{"max_leaf_nodes": n, "early_stopping": True} for n in (12, 4)],
    "KNeighbors": [{"n_neighbors": 30}],
    "LogisticRegression": [{"C": 0.1}, {"C": 0.01}],
    "Tweedie": [{"alpha": 0.001}],
}


class ScikitLearn(Library):
    name = "sklearn"
    types = {
        "linear": ("sklearn.linear_model.LinearRegression", _LOGISTIC),
        "logistic": (_LOGISTIC, _LOGISTIC),
        "tree": _both("tree.DecisionTree"),
        "random_forest": _both("ensemble.RandomForest"),
        "hist_gradient_boosting": _both("ensemble.HistGradientBoosting"),
    }
    amount_types = {"linear": "sklearn.linear_model.TweedieRegressor"}

    def for_amounts(self, cls: type, power: float) -> dict[str, Any]:
        """Poisson's loss stands in where there is no other: it too keeps the mean right."""
        if cls.__name__ == "TweedieRegressor":
            exact = {"solver": "newton-cholesky", "tol": 1e-10, "max_iter": 200}
            return {"power": power, "link": "log", "alpha": 0, **exact}
        if cls in _trees().HISTOGRAM:
            return {"loss": "gamma" if power == 2 else "poisson"}
        grown = cls in _trees().FAMILY and "loss" not in inspect.signature(cls).parameters
        return {"criterion": "poisson"} if grown else {}

    def regularisations(self, estimator: str) -> list[dict[str, Any]]:
        family = estimator.removesuffix("Classifier").removesuffix("Regressor")
        return [{"params": params} for params in _RESTRAINTS.get(family, [])]

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        if cls.__name__ == "LogisticRegression":
            params = {"max_iter": 1000} | params
        if cls in _trees().HISTOGRAM:  # it would split the rows at random, across groups and dates
            params = {"early_stopping": False} | params
        return super().build(cls, params, seed)

    def needs(self, estimator: Any) -> InputNeeds:
        takes = estimator.__sklearn_tags__().input_tags
        if isinstance(estimator, _trees().HISTOGRAM):
            return replace(AS_THEY_ARE, native_levels=estimator.max_bins)
        if isinstance(estimator, _trees().FAMILY):
            free = getattr(estimator, "monotonic_cst", None) is None
            return InputNeeds(takes_missing=takes.allow_nan and free, scaled=False)
        # Counts and flags must stay as they are for estimators such as multinomial naive Bayes.
        return InputNeeds(scaled=not takes.positive_only)

    def fit(
        self, estimator: Any, rows: EncodedRows, categorical: list[int], watch: Watch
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

    def load(self, content: bytes) -> Any:
        # A loaded model is handed plain numbers only once they have given its own predictions.
        warnings.filterwarnings("ignore", "X does not have valid feature names", module="sklearn")
        return super().load(content)

    def bare(self, loaded: Any) -> Any:
        linear = type(loaded).__module__.startswith("sklearn.") and "coef_" in vars(loaded)
        return loaded if linear or type(loaded) in _trees().FAMILY else None

    def trees(self, fitted: Any) -> Ensemble | None:
        return _trees().convert(fitted) if isinstance(fitted, _trees().FAMILY) else None

    def levels(self, loaded: Any, frame: Any) -> dict[int, list]:
        return _trees().labelled_columns(loaded)

    def is_single_tree(self, fitted: Any) -> bool:
        return isinstance(fitted, _trees().SINGLE)

    def form(self, fitted: Any) -> Form:
        from xaudit.models.standalone.wrappers import form_of

        return form_of(fitted)


SKLEARN = ScikitLearn()
