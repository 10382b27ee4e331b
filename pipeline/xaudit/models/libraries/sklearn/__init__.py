"""Trains, saves and inspects scikit-learn estimators, and those of packages that imitate it.

`Library` documents the methods, and its defaults already suit most estimators. This subclass adds
what is particular to scikit-learn's trees and linear models. Models are saved with joblib.
"""

import inspect
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from xaudit.models.encoding import NO_PREPARATION, InputNeeds
from xaudit.models.libraries.base import GAMMA_POWER, EarlyStopping, EncodedRows, Library
from xaudit.models.records import Form
from xaudit.models.standalone.wrappers import form_of, silence_feature_name_warning
from xaudit.models.trees.flat import Ensemble

_LOGISTIC_REGRESSION = "sklearn.linear_model.LogisticRegression"

# These parameters make each family of estimators overfit less. The mildest come first.
_REGULARISING_PARAMS: dict[str, list[dict[str, Any]]] = {
    "DecisionTree": [{"min_samples_leaf": 0.01}, {"min_samples_leaf": 0.04}],
    "RandomForest": [{"min_samples_leaf": 10}, {"min_samples_leaf": 40}],
    "ExtraTrees": [{"min_samples_leaf": 10}, {"min_samples_leaf": 40}],
    "GradientBoosting": [{"max_depth": 2, "n_iter_no_change": 10}],
    "HistGradientBoosting": [
        {"max_leaf_nodes": 12, "early_stopping": True},
        {"max_leaf_nodes": 4, "early_stopping": True},
    ],
    "KNeighbors": [{"n_neighbors": 30}],
    "LogisticRegression": [{"C": 0.1}, {"C": 0.01}],
    "Tweedie": [{"alpha": 0.001}],
}


def _regressor_and_classifier(family: str) -> tuple[str, str]:
    return f"sklearn.{family}Regressor", f"sklearn.{family}Classifier"


def _trees() -> ModuleType:
    """Return the module that knows scikit-learn's tree models. Importing it loads scikit-learn."""
    from xaudit.models.libraries.sklearn import trees

    return trees


class ScikitLearn(Library):
    """The library behind the types below, and behind any `type` that is an import path."""

    name = "sklearn"
    types = {
        "linear": ("sklearn.linear_model.LinearRegression", _LOGISTIC_REGRESSION),
        "logistic": (_LOGISTIC_REGRESSION, _LOGISTIC_REGRESSION),
        "tree": _regressor_and_classifier("tree.DecisionTree"),
        "random_forest": _regressor_and_classifier("ensemble.RandomForest"),
        "hist_gradient_boosting": _regressor_and_classifier("ensemble.HistGradientBoosting"),
    }
    amount_types = {"linear": "sklearn.linear_model.TweedieRegressor"}

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """Return an unfitted estimator, with safer defaults for two of the classes."""
        if cls.__name__ == "LogisticRegression":
            params = {"max_iter": 1000} | params
        if cls in _trees().HISTOGRAM_BOOSTERS:
            # Their own early stopping holds out random rows, regardless of groups and dates.
            params = {"early_stopping": False} | params
        return super().build(cls, params, seed)

    def deviance_params(self, cls: type, power: float) -> dict[str, Any]:
        """Return the parameters for the Tweedie deviance of this power, or for the nearest loss.

        The Poisson deviance stands in where a class lacks the right one, since it also gives an
        unbiased mean.
        """
        if cls.__name__ == "TweedieRegressor":
            exact_solver = {"solver": "newton-cholesky", "tol": 1e-10, "max_iter": 200}
            return {"power": power, "link": "log", "alpha": 0, **exact_solver}
        if cls in _trees().HISTOGRAM_BOOSTERS:
            return {"loss": "gamma" if power == GAMMA_POWER else "poisson"}
        # A classic booster has no Poisson loss. Trees and forests have no `loss` parameter at all.
        is_booster = "loss" in inspect.signature(cls).parameters
        if cls in _trees().TREE_MODELS and not is_booster:
            return {"criterion": "poisson"}
        return {}

    def regularisations(self, class_name: str) -> list[dict[str, Any]]:
        """Return changes to a model's config entry that make it overfit less, mildest first."""
        family = class_name.removesuffix("Classifier").removesuffix("Regressor")
        return [{"params": params} for params in _REGULARISING_PARAMS.get(family, [])]

    def input_needs(self, estimator: Any) -> InputNeeds:
        """Return how the features must be prepared, going by the estimator's class and tags."""
        input_tags = estimator.__sklearn_tags__().input_tags
        if isinstance(estimator, _trees().HISTOGRAM_BOOSTERS):
            return replace(NO_PREPARATION, native_levels=estimator.max_bins)
        if isinstance(estimator, _trees().TREE_MODELS):
            # These take missing values or monotone constraints, but not both.
            is_constrained = getattr(estimator, "monotonic_cst", None) is not None
            takes_missing = input_tags.allow_nan and not is_constrained
            return InputNeeds(takes_missing=takes_missing, scaled=False)
        # Standardising makes numbers negative, which multinomial naive Bayes, for one, refuses.
        return InputNeeds(scaled=not input_tags.positive_only)

    def fit(
        self,
        estimator: Any,
        rows: EncodedRows,
        categorical: list[int],
        early_stopping: EarlyStopping | None,
    ) -> tuple[Any, int | None]:
        """Return the fitted model. A classifier without probabilities is put in a calibrator."""
        from sklearn.calibration import CalibratedClassifierCV  # It is slow to import.

        if isinstance(estimator, _trees().HISTOGRAM_BOOSTERS):
            estimator.set_params(categorical_features=categorical or None)
        is_classifier = estimator.__sklearn_tags__().classifier_tags is not None
        if is_classifier and not hasattr(estimator, "predict_proba"):
            estimator = CalibratedClassifierCV(estimator, ensemble=False, cv=3)
        return super().fit(estimator, rows, categorical, early_stopping)

    def warnings(self, estimator: Any, fitted: Any) -> list[str]:
        """Return a sentence if `fit` added a calibrator, or if the solver did not converge."""
        if type(fitted) is not type(estimator):
            return ["The estimator gives no probabilities, so a sigmoid was fitted to its scores."]
        if isinstance(fitted, _trees().HISTOGRAM_BOOSTERS):
            return []  # Their `max_iter` is the number of trees, which they are meant to reach.
        max_iter = getattr(fitted, "max_iter", None)
        iterations = getattr(fitted, "n_iter_", None)
        # A support vector machine has a `max_iter` of -1 if there is no limit.
        if max_iter and iterations is not None and 0 < max_iter <= np.max(iterations):
            return [f"Fitting stopped at max_iter={max_iter} before it converged."]
        return []

    def load(self, content: bytes) -> Any:
        """Return the unpickled estimator."""
        silence_feature_name_warning()
        return super().load(content)

    def as_fitted(self, loaded: Any) -> Any:
        """Return a user's linear or tree model as it is, and None for any other."""
        is_linear = type(loaded).__module__.startswith("sklearn.") and "coef_" in vars(loaded)
        return loaded if is_linear or type(loaded) in _trees().TREE_MODELS else None

    def form(self, fitted: Any) -> Form:
        """Return whether the model is linear, a single tree, or anything else."""
        return form_of(fitted)

    def is_single_tree(self, fitted: Any) -> bool:
        """Return whether the model is one decision tree."""
        return isinstance(fitted, _trees().SINGLE_TREES)

    def trees(self, fitted: Any) -> Ensemble | None:
        """Return the model's trees in the library-neutral form, or None if it has none."""
        return _trees().convert(fitted) if isinstance(fitted, _trees().TREE_MODELS) else None

    def coded_levels(self, loaded: Any, frame: Any) -> dict[int, list]:
        """Return the labels in code order, for each text column of a histogram booster."""
        return _trees().text_levels(loaded)


SKLEARN = ScikitLearn()
