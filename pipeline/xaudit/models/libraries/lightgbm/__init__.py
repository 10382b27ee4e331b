"""LightGBM. Its models are kept as boosters, and saved as text."""

import re
from typing import Any

import numpy as np

from xaudit.models.encoding import AS_THEY_ARE, InputNeeds
from xaudit.models.libraries.base import EncodedRows, Library, Watch
from xaudit.models.libraries.lightgbm.trees import convert
from xaudit.models.records import Form
from xaudit.models.trees.flat import Ensemble


class LightGBM(Library):
    name, suffix, stops_early = "lightgbm", "txt", True
    types = {"lightgbm": ("lightgbm.LGBMRegressor", "lightgbm.LGBMClassifier")}
    leaf_weights = "the rows that reached them, without sample weights"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        given = {self.aliases().get(key, key): value for key, value in params.items()}
        defaults = {"random_state": seed, "deterministic": True}
        if not given.get("force_col_wise"):  # left to itself, LightGBM chooses by the clock
            defaults["force_row_wise"] = True
        if given.get("subsample", 1) != 1:
            defaults["subsample_freq"] = 1  # without it, subsample does nothing
        return cls(**defaults | given | {"n_jobs": 1, "verbosity": -1})

    def for_amounts(self, cls: type, power: float) -> dict[str, Any]:
        if power in (1, 2):
            return {"objective": "poisson" if power == 1 else "gamma"}
        return {"objective": "tweedie", "tweedie_variance_power": power}

    def constraint(self, estimator: Any) -> str:
        return "monotone_constraints"

    def regularisations(self, estimator: str) -> list[dict[str, Any]]:
        slow = {"n_estimators": 500, "learning_rate": 0.05}
        return [{"params": slow | {"num_leaves": n}, "early_stopping": 30} for n in (12, 4)]

    def aliases(self) -> dict[str, str]:
        import lightgbm

        wrapper, names = lightgbm.LGBMModel().get_params(), {}
        for main, aliases in lightgbm.basic._ConfigAliases._get_all_param_aliases().items():
            names.update(dict.fromkeys(aliases, next((a for a in aliases if a in wrapper), main)))
        return names

    def needs(self, estimator: Any) -> InputNeeds:
        return AS_THEY_ARE

    def fit(
        self, estimator: Any, rows: EncodedRows, categorical: list[int], watch: Watch
    ) -> tuple[Any, int | None]:
        import lightgbm

        options: dict[str, Any] = rows.weighting
        if watch:
            held_out, patience = watch
            options |= {"eval_X": held_out.X, "eval_y": held_out.y}
            options["eval_sample_weight"] = [held_out.weights]
            options["callbacks"] = [lightgbm.early_stopping(patience, verbose=False)]
        estimator.fit(rows.X, rows.y, categorical_feature=categorical, **options)
        return estimator.booster_, estimator.best_iteration_ or None

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        return fitted.predict(design, num_threads=1)

    def save(self, fitted: Any) -> bytes:
        return fitted.model_to_string().encode()

    def load(self, content: bytes) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=content.replace(b"\r\n", b"\n").decode())

    def bare(self, loaded: Any) -> Any:
        return self.load(self.save(getattr(loaded, "booster_", loaded)))

    def stamped(self, content: bytes, stamp: str, names: list[str]) -> bytes:
        head, last, tail = content.rpartition(b"\npandas_categorical:")
        plain = [re.sub(r'[\s",:\[\]{}]', "_", name) for name in names]
        if len(set(plain)) == len(plain):
            line = f"feature_names={' '.join(plain)}".encode()
            head = re.sub(rb"feature_names=.*", lambda _: line, head, count=1)
        return head + f"\n{stamp}\n".encode() + last + tail

    def trees(self, fitted: Any) -> Ensemble:
        return convert(fitted)

    def levels(self, loaded: Any, frame: Any) -> dict[int, list]:
        stored = getattr(loaded, "booster_", loaded).pandas_categorical or []
        return dict(zip(super().levels(loaded, frame), stored))

    def form(self, fitted: Any) -> Form:
        return "tree" if fitted.num_trees() == 1 else "other"


LIGHTGBM = LightGBM()
