"""XGBoost, which is an extra. Its models are kept as boosters, and saved as JSON."""

from typing import Any

import numpy as np

from xaudit.data.records import Feature
from xaudit.models.encoding import AS_THEY_ARE, Needs
from xaudit.models.libraries.base import Library, Sample, Watch
from xaudit.models.libraries.xgboost.trees import convert
from xaudit.models.loaded_levels import Coded
from xaudit.trees.flat import Ensemble


class XGBoost(Library):
    name, suffix, stops_early = "xgboost", "json", True
    types = {"xgboost": ("xgboost.XGBRegressor", "xgboost.XGBClassifier")}
    leaf_weights = "their hessians"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        return super().build(cls, params | {"n_jobs": 1}, seed)

    def needs(self, estimator: Any) -> Needs:
        return AS_THEY_ARE

    def fit(
        self, estimator: Any, rows: Sample, categorical: list[int], watch: Watch
    ) -> tuple[Any, int | None]:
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
        return estimator.get_booster()[:rounds], rounds

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        return fitted.inplace_predict(design)

    def save(self, fitted: Any) -> bytes:
        return bytes(fitted.save_raw("json"))

    def load(self, content: bytes) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))

    def recognises(self, content: bytes) -> bool:
        return content.startswith(b"{")

    def unwrap(self, loaded: Any, notes: list[str]) -> Any:
        if not np.isnan(getattr(loaded, "missing", np.nan)):
            return None  # only the wrapper knows its marker
        booster = loaded.get_booster() if hasattr(loaded, "get_booster") else loaded
        rounds = int(booster.attr("best_iteration") or -1) + 1
        if not 0 < rounds < booster.num_boosted_rounds():
            return booster
        how = "as XGBoost's scikit-learn classes predict"
        notes.append(f"It is audited up to its best round, {rounds}, {how}.")
        return booster[:rounds]

    def inputs(self, fitted: Any) -> tuple[list[str] | None, int]:
        return fitted.feature_names, fitted.num_features()

    def levels(self, fitted: Any, features: list[Feature]) -> dict[str, Any]:
        if "c" not in (fitted.feature_types or []):
            return {}
        stored = fitted.get_categories(export_to_arrow=True).to_arrow() or []
        return {
            feature.name: Coded(levels.to_pylist())
            for feature, (_, levels) in zip(features, stored)
            if levels is not None and "".join(feature.levels).isascii()  # it garbles other names
        }

    def trees(self, fitted: Any) -> Ensemble:
        return convert(fitted)


XGBOOST = XGBoost()
