"""CatBoost, which is an extra."""

import inspect
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from xaudit.models.encoding import InputNeeds
from xaudit.models.libraries.base import EncodedRows, Library, Watch
from xaudit.models.libraries.catboost.trees import convert
from xaudit.models.records import TargetLink
from xaudit.models.standalone.booster_facts import catboost_link, catboost_regression
from xaudit.models.trees.flat import Ensemble


class CatBoost(Library):
    name, suffix = "catboost", "cbm"
    types = {"catboost": ("catboost.CatBoostRegressor", "catboost.CatBoostClassifier")}
    leaf_weights = "the weight of the rows that reached them"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        given = {self.aliases().get(key, key): value for key, value in params.items()}
        fixed = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        return cls(**{"random_seed": seed} | given | fixed)

    def for_amounts(self, cls: type, power: float) -> dict[str, Any]:
        tweedie = f"Tweedie:variance_power={min(power, 1.99)}"
        return {"loss_function": "Poisson" if power == 1 else tweedie}

    def constraint(self, estimator: Any) -> str:
        return "monotone_constraints"

    def constrain(self, estimator: Any, signs: list[int]) -> None:
        estimator.set_params(monotone_constraints=signs)

    def regularisations(self, estimator: str) -> list[dict[str, Any]]:
        return [{"params": {"depth": depth}} for depth in (4, 2)]

    def aliases(self) -> dict[str, str]:
        """Every parameter, since an estimator lists only those that were set."""
        from catboost import CatBoostClassifier, CatBoostRegressor

        kinds = (CatBoostClassifier, CatBoostRegressor)
        names = {name: name for kind in kinds for name in inspect.signature(kind).parameters}
        return names | {"random_state": "random_seed", "objective": "loss_function"}

    def needs(self, estimator: Any) -> InputNeeds:
        return InputNeeds(takes_missing=True, scaled=False)

    def fit(
        self, estimator: Any, rows: EncodedRows, categorical: list[int], watch: Watch
    ) -> tuple[Any, int | None]:
        if not str(estimator.get_params().get("loss_function")).startswith(("Poisson", "Tweedie")):
            return super().fit(estimator, rows, categorical, watch)
        # With these it would start from a rate of 1, and take hundreds of trees to leave that.
        start = np.log(np.average(rows.y, weights=rows.weights))
        estimator.fit(rows.X, rows.y, baseline=np.full(len(rows.y), start), **rows.weighting)
        estimator.set_scale_and_bias(1, start)
        return estimator, None

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        if classifies:
            return fitted.predict_proba(design, thread_count=1)
        return catboost_regression(fitted, design)

    def link(self, fitted: Any) -> TargetLink:
        return catboost_link(fitted) or "identity"

    def save(self, fitted: Any) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            fitted.save_model(path := Path(folder, "model.cbm"))
            return path.read_bytes()

    def load(self, content: bytes) -> Any:
        import catboost

        classifies = len(catboost.CatBoost().load_model(blob=content).classes_)
        kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
        return kind().load_model(blob=content)

    def bare(self, loaded: Any) -> Any:
        return self.load(self.save(loaded))

    def trees(self, fitted: Any) -> Ensemble:
        return convert(fitted)


CATBOOST = CatBoost()
