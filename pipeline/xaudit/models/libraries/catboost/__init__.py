"""Trains, saves and inspects CatBoost models. They are saved in CatBoost's binary format.

`Library` documents the methods. CatBoost is an optional extra, so methods import it as needed.
"""

import inspect
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from xaudit.models.encoding import InputNeeds
from xaudit.models.libraries.base import POISSON_POWER, EarlyStopping, EncodedRows, Library
from xaudit.models.libraries.catboost.trees import convert, link_of, sides_of_level_splits
from xaudit.models.records import TargetLink
from xaudit.models.standalone.booster_facts import catboost_link, catboost_regression
from xaudit.models.trees.flat import Ensemble
from xaudit.models.trees.links import Link

# CatBoost has no gamma loss, which would be the power 2, and its Tweedie power must be below that.
_MAX_TWEEDIE_POWER = 1.99


class CatBoost(Library):
    """The library behind `type: catboost`."""

    name = "catboost"
    types = {"catboost": ("catboost.CatBoostRegressor", "catboost.CatBoostClassifier")}
    suffix = "cbm"
    has_own_shap = True
    leaf_weights = "the weight of the rows that reached them"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """Return a seeded, unfitted estimator that uses one thread and writes no files."""
        aliases = self.aliases()
        stated = {aliases.get(key, key): value for key, value in params.items()}
        fixed = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        return cls(**({"random_seed": seed} | stated | fixed))

    def aliases(self) -> dict[str, str]:
        """Return two aliases, and also every parameter as an alias of itself.

        CatBoost's `get_params` lists only the parameters that were set, so this is how the check
        of a config learns of the others.
        """
        from catboost import CatBoostClassifier, CatBoostRegressor

        main_names = {}
        for cls in (CatBoostClassifier, CatBoostRegressor):
            main_names.update({name: name for name in inspect.signature(cls).parameters})
        return main_names | {"random_state": "random_seed", "objective": "loss_function"}

    def deviance_params(self, cls: type, power: float) -> dict[str, Any]:
        """Return the loss that is the Tweedie deviance of this power, or nearly so."""
        if power == POISSON_POWER:
            return {"loss_function": "Poisson"}
        return {"loss_function": f"Tweedie:variance_power={min(power, _MAX_TWEEDIE_POWER)}"}

    def monotone_parameter(self, estimator: Any) -> str:
        """Return the name of the parameter for monotone constraints."""
        return "monotone_constraints"

    def set_monotone(self, estimator: Any, signs: list[int]) -> None:
        """Constrain each input by its sign. CatBoost needs a list, and refuses a tuple."""
        estimator.set_params(monotone_constraints=signs)

    def regularisations(self, class_name: str) -> list[dict[str, Any]]:
        """Return settings for ever shallower trees."""
        return [{"params": {"depth": depth}} for depth in (4, 2)]

    def input_needs(self, estimator: Any) -> InputNeeds:
        """Ask for one-hot columns, since the kernels cannot follow combinations of levels."""
        return InputNeeds(takes_missing=True, scaled=False)

    def fit(
        self,
        estimator: Any,
        rows: EncodedRows,
        categorical: list[int],
        early_stopping: EarlyStopping | None,
    ) -> tuple[Any, int | None]:
        """Return the fitted estimator, and None, since it does not stop early."""
        loss = str(estimator.get_params().get("loss_function"))
        if not loss.startswith(("Poisson", "Tweedie")):
            return super().fit(estimator, rows, categorical, early_stopping)
        # With these losses CatBoost starts from a prediction of 1, and may need hundreds of trees
        # to reach the target's level. So it is started from the mean, which becomes its bias.
        log_mean = np.log(np.average(rows.y, weights=rows.weights))
        baseline = np.full(len(rows.y), log_mean)
        estimator.fit(rows.X, rows.y, baseline=baseline, **rows.weight_arguments)
        estimator.set_scale_and_bias(1, log_mean)
        return estimator, None

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        """Return predictions [row], or probabilities [row, class] if the model `classifies`."""
        if classifies:
            return fitted.predict_proba(design, thread_count=1)
        return catboost_regression(fitted, design)

    def link(self, fitted: Any) -> TargetLink:
        """Return "log" if `predict` gives the target's logarithm, and otherwise "identity"."""
        return catboost_link(fitted) or "identity"

    def save(self, fitted: Any) -> bytes:
        """Return the model in CatBoost's binary format, which it can only write to a file."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.cbm")
            fitted.save_model(path)
            return path.read_bytes()

    def load(self, content: bytes) -> Any:
        """Return the saved model as a classifier if it has classes, and else as a regressor."""
        import catboost

        classes = catboost.CatBoost().load_model(blob=content).classes_
        cls = catboost.CatBoostClassifier if len(classes) else catboost.CatBoostRegressor
        return cls().load_model(blob=content)

    def as_fitted(self, loaded: Any) -> Any:
        """Return a copy of the user's model, as a classifier or a regressor."""
        return self.load(self.save(loaded))

    def trees(self, fitted: Any) -> Ensemble:
        """Return the model's trees in the library-neutral form."""
        return convert(fitted)

    def input_columns(self, fitted: Any, inputs: np.ndarray) -> np.ndarray:
        """Return the column of each input, be it a number or the side of a split on levels."""
        return inputs % len(fitted.feature_names_)

    def tree_inputs(self, loaded: Any, design: Any, columns: np.ndarray) -> np.ndarray:
        """Return some inputs [row, input] of the trees: numbers, and sides of splits on levels."""
        is_number = columns < len(loaded.feature_names_)
        inputs = np.empty((design.shape[0], len(columns)), order="F")
        inputs[:, is_number] = super().tree_inputs(loaded, design, columns[is_number])
        if not is_number.all():
            inputs[:, ~is_number] = sides_of_level_splits(loaded, design, columns[~is_number])
        return inputs

    def own_shap(self, loaded: Any, design: Any, threads: int) -> np.ndarray:
        """Return CatBoost's exact values, which it computes for any of its trees."""
        from catboost import Pool

        pool = Pool(
            design,
            cat_features=loaded.get_cat_feature_indices(),
            text_features=loaded.get_text_feature_indices(),
        )
        values = loaded.get_feature_importance(pool, type="ShapValues", thread_count=threads)
        return values.reshape(len(values), -1, values.shape[-1]).swapaxes(1, 2)

    def margin_link(self, loaded: Any) -> Link:
        """Return the link that belongs to the model's loss."""
        return link_of(loaded)


CATBOOST = CatBoost()
