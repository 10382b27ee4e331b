"""XGBoost, which is an extra. Its models are kept as boosters, and saved as JSON."""

import re
from typing import Any

import numpy as np

from xaudit.models.encoding import AS_THEY_ARE, InputNeeds
from xaudit.models.libraries.base import EncodedRows, Library, Watch
from xaudit.models.libraries.xgboost.trees import convert
from xaudit.models.records import Form
from xaudit.models.standalone.booster_facts import xgboost_is_linear
from xaudit.models.trees.flat import Ensemble

# Each objective on the right grows the same trees, but gives probabilities.
_WITH_PROBABILITIES = {"multi:softmax": "multi:softprob", "binary:logitraw": "binary:logistic"}


class XGBoost(Library):
    name, suffix, stops_early = "xgboost", "json", True
    types = {"xgboost": ("xgboost.XGBRegressor", "xgboost.XGBClassifier")}
    leaf_weights = "their hessians"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        return super().build(cls, params | {"n_jobs": 1}, seed)

    def for_amounts(self, cls: type, power: float) -> dict[str, Any]:
        if power in (1, 2):
            return {"objective": "count:poisson" if power == 1 else "reg:gamma"}
        return {"objective": "reg:tweedie", "tweedie_variance_power": power}

    def constraint(self, estimator: Any) -> str:
        return "monotone_constraints"

    def regularisations(self, estimator: str) -> list[dict[str, Any]]:
        slow = {"n_estimators": 500, "learning_rate": 0.05}
        return [{"params": slow | {"max_depth": n}, "early_stopping": 30} for n in (4, 2)]

    def needs(self, estimator: Any) -> InputNeeds:
        return InputNeeds() if estimator.booster == "gblinear" else AS_THEY_ARE

    def fit(
        self, estimator: Any, rows: EncodedRows, categorical: list[int], watch: Watch
    ) -> tuple[Any, int | None]:
        if estimator.objective in _WITH_PROBABILITIES:
            estimator.set_params(objective=_WITH_PROBABILITIES[estimator.objective])
        kinds = ["c" if at in categorical else "q" for at in range(rows.X.shape[1])]
        estimator.set_params(feature_types=kinds, enable_categorical=True)
        if not watch:
            return estimator.fit(rows.X, rows.y, **rows.weighting).get_booster(), None
        held_out, patience = watch
        estimator.set_params(early_stopping_rounds=patience).fit(
            rows.X, rows.y, eval_set=[(held_out.X, held_out.y)],
            sample_weight_eval_set=[held_out.weights], verbose=False, **rows.weighting,
        )  # fmt: skip
        rounds = estimator.best_iteration + 1
        if estimator.booster == "gblinear":  # It keeps only its last round's weights.
            estimator.set_params(n_estimators=rounds, early_stopping_rounds=None)
            return estimator.fit(rows.X, rows.y, **rows.weighting).get_booster(), rounds
        return estimator.get_booster()[:rounds], rounds

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        import xgboost

        if xgboost_is_linear(fitted):  # It cannot predict in place.
            return fitted.predict(xgboost.DMatrix(design, nthread=1), validate_features=False)
        return fitted.inplace_predict(design)

    def save(self, fitted: Any) -> bytes:
        return bytes(fitted.save_raw("json"))

    def load(self, content: bytes) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))

    def bare(self, loaded: Any) -> Any:
        booster = loaded.get_booster() if hasattr(loaded, "get_booster") else loaded
        if xgboost_is_linear(booster):
            return self.load(self.save(booster))
        rounds = int(booster.attr("best_iteration") or -1) + 1
        return self.load(self.save(booster[:rounds] if rounds else booster))

    def stamped(self, content: bytes, stamp: str, names: list[str]) -> bytes:
        entry = f'"attributes":{{"xaudit":"{stamp}"'.encode()
        return re.sub(
            rb'"attributes":\{(\}?)', lambda end: entry + (end[1] or b","), content, count=1
        )

    def trees(self, fitted: Any) -> Ensemble:
        return convert(fitted)

    def inputs(self, loaded: Any, design: Any, columns: np.ndarray) -> np.ndarray:
        """What a sparse matrix leaves out is missing here, and not 0."""
        numbers = super().inputs(loaded, design, columns)
        gaps = numbers == getattr(loaded, "missing", np.nan)
        if hasattr(design, "tocsc"):
            stored = design.tocsc(copy=True)
            stored.data[:] = 1
            gaps |= stored[:, columns].toarray() == 0
        return np.where(gaps, np.nan, numbers)

    def form(self, fitted: Any) -> Form:
        return "linear" if xgboost_is_linear(fitted) else "other"


XGBOOST = XGBoost()
