"""Trains, saves and inspects XGBoost models. They are kept as boosters, and saved as JSON.

`Library` documents the methods. XGBoost is an optional extra, so each method imports it as needed.
Its booster "gblinear" is a linear model without trees, and needs special care in several places.
"""

from typing import Any

import numpy as np

from xaudit.models.encoding import NO_PREPARATION, InputNeeds
from xaudit.models.libraries.base import (
    GAMMA_POWER,
    POISSON_POWER,
    EarlyStopping,
    EncodedRows,
    Library,
)
from xaudit.models.libraries.xgboost.trees import convert
from xaudit.models.records import Form
from xaudit.models.standalone.booster_facts import (
    booster_of,
    xgboost_best_rounds,
    xgboost_is_linear,
)
from xaudit.models.standalone.booster_files import load_xgboost
from xaudit.models.trees.flat import Ensemble

# Each objective on the right grows the same trees as the one on the left, but gives probabilities.
_WITH_PROBABILITIES = {"multi:softmax": "multi:softprob", "binary:logitraw": "binary:logistic"}
_CATEGORICAL_TYPE = "c"
_NUMERIC_TYPE = "q"


class XGBoost(Library):
    """The library behind `type: xgboost`."""

    name = "xgboost"
    types = {"xgboost": ("xgboost.XGBRegressor", "xgboost.XGBClassifier")}
    suffix = "json"
    stops_early = True
    leaf_weights = "their hessians"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """Return an unfitted estimator that is seeded and uses one thread."""
        return super().build(cls, params | {"n_jobs": 1}, seed)

    def deviance_params(self, cls: type, power: float) -> dict[str, Any]:
        """Return the objective that is the Tweedie deviance of this power."""
        if power == POISSON_POWER:
            return {"objective": "count:poisson"}
        if power == GAMMA_POWER:
            return {"objective": "reg:gamma"}
        return {"objective": "reg:tweedie", "tweedie_variance_power": power}

    def monotone_parameter(self, estimator: Any) -> str:
        """Return the name of the parameter for monotone constraints."""
        return "monotone_constraints"

    def regularisations(self, class_name: str) -> list[dict[str, Any]]:
        """Return settings for slow learning that stops early, with ever shallower trees."""
        slow_learning = {"n_estimators": 500, "learning_rate": 0.05}
        return [
            {"params": slow_learning | {"max_depth": depth}, "early_stopping": 30}
            for depth in (4, 2)
        ]

    def input_needs(self, estimator: Any) -> InputNeeds:
        """Return no needs for trees, and those of any linear model for "gblinear"."""
        return InputNeeds() if estimator.booster == "gblinear" else NO_PREPARATION

    def fit(
        self,
        estimator: Any,
        rows: EncodedRows,
        categorical: list[int],
        early_stopping: EarlyStopping | None,
    ) -> tuple[Any, int | None]:
        """Return the fitted booster. If it stopped early, it ends at its best round."""
        if estimator.objective in _WITH_PROBABILITIES:
            estimator.set_params(objective=_WITH_PROBABILITIES[estimator.objective])
        feature_types = [_NUMERIC_TYPE] * rows.X.shape[1]
        for column in categorical:
            feature_types[column] = _CATEGORICAL_TYPE
        estimator.set_params(feature_types=feature_types, enable_categorical=True)
        if not early_stopping:
            return estimator.fit(rows.X, rows.y, **rows.weight_arguments).get_booster(), None

        held_out = early_stopping.held_out
        estimator.set_params(early_stopping_rounds=early_stopping.patience)
        estimator.fit(
            rows.X,
            rows.y,
            eval_set=[(held_out.X, held_out.y)],
            sample_weight_eval_set=[held_out.weights],
            verbose=False,
            **rows.weight_arguments,
        )
        rounds = estimator.best_iteration + 1
        if estimator.booster == "gblinear":
            # A linear booster keeps only its last round's weights, so it must be fitted again.
            estimator.set_params(n_estimators=rounds, early_stopping_rounds=None)
            return estimator.fit(rows.X, rows.y, **rows.weight_arguments).get_booster(), rounds
        return estimator.get_booster()[:rounds], rounds

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        """Return the booster's predictions, which for a classifier are probabilities."""
        import xgboost

        if xgboost_is_linear(fitted):  # A linear booster cannot predict in place.
            return fitted.predict(xgboost.DMatrix(design, nthread=1), validate_features=False)
        return fitted.inplace_predict(design)

    def save(self, fitted: Any) -> bytes:
        """Return the booster in XGBoost's JSON format."""
        return bytes(fitted.save_raw("json"))

    def load(self, content: bytes) -> Any:
        """Return the booster that the JSON describes."""
        return load_xgboost(content)

    def add_stamp(self, content: bytes, stamp: str, feature_names: list[str]) -> bytes:
        """Return the JSON with the stamp as the first of the booster's free-form attributes."""
        before, opening, after = content.partition(b'"attributes":{')
        entry = f'"xaudit":"{stamp}"'.encode()
        has_other_attributes = not after.startswith(b"}")
        if has_other_attributes:
            entry += b","
        return before + opening + entry + after

    def as_fitted(self, loaded: Any) -> Any:
        """Return a copy of the user's booster, up to its best round if it records one."""
        booster = booster_of(loaded)
        best_rounds = xgboost_best_rounds(booster)
        if best_rounds and not xgboost_is_linear(booster):
            booster = booster[:best_rounds]
        return self.load(self.save(booster))

    def form(self, fitted: Any) -> Form:
        """Return "linear" for a linear booster, and otherwise "other"."""
        return "linear" if xgboost_is_linear(fitted) else "other"

    def trees(self, fitted: Any) -> Ensemble:
        """Return the booster's trees in the library-neutral form."""
        return convert(fitted)

    def tree_inputs(self, loaded: Any, design: Any, columns: np.ndarray) -> np.ndarray:
        """Return the numbers that the trees test, with NaN for all that XGBoost takes as missing.

        That is the model's `missing` marker, and any cell that a sparse matrix does not store.
        """
        numbers = super().tree_inputs(loaded, design, columns)
        is_missing = numbers == getattr(loaded, "missing", np.nan)
        is_sparse = hasattr(design, "tocsc")
        if is_sparse:
            stored_cells = design.tocsc(copy=True)
            stored_cells.data[:] = 1
            is_missing |= stored_cells[:, columns].toarray() == 0
        return np.where(is_missing, np.nan, numbers)


XGBOOST = XGBoost()
