"""Trains, saves and inspects LightGBM models. They are kept as boosters, and saved as text.

`Library` documents the methods. LightGBM loads slowly, so each method imports it as needed.
"""

import re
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
from xaudit.models.libraries.lightgbm.trees import convert
from xaudit.models.records import Form
from xaudit.models.standalone.booster_facts import booster_of
from xaudit.models.standalone.booster_files import load_lightgbm
from xaudit.models.trees.flat import Ensemble

_FORBIDDEN_IN_NAMES = re.compile(r'[\s",:\[\]{}]')


class LightGBM(Library):
    """The library behind `type: lightgbm`."""

    name = "lightgbm"
    types = {"lightgbm": ("lightgbm.LGBMRegressor", "lightgbm.LGBMClassifier")}
    suffix = "txt"
    stops_early = True
    leaf_weights = "the rows that reached them, without sample weights"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """Return a quiet, unfitted estimator whose results repeat exactly."""
        aliases = self.aliases() if params else {}
        stated = {aliases.get(key, key): value for key, value in params.items()}
        defaults = {"random_state": seed, "deterministic": True}
        if not stated.get("force_col_wise"):
            # Otherwise LightGBM times both ways of building histograms, and takes the faster.
            defaults["force_row_wise"] = True
        if stated.get("subsample", 1) != 1:
            defaults["subsample_freq"] = 1  # Without this, `subsample` has no effect.
        fixed = {"n_jobs": 1, "verbosity": -1}
        return cls(**(defaults | stated | fixed))

    def aliases(self) -> dict[str, str]:
        """Return each name of each parameter, with the name that the scikit-learn class uses."""
        import lightgbm

        class_parameters = lightgbm.LGBMModel().get_params()
        all_names = lightgbm.basic._ConfigAliases._get_all_param_aliases()
        main_names = {}
        for native_name, names in all_names.items():
            names_in_class = [name for name in names if name in class_parameters]
            main_name = names_in_class[0] if names_in_class else native_name
            main_names.update(dict.fromkeys(names, main_name))
        return main_names

    def deviance_params(self, cls: type, power: float) -> dict[str, Any]:
        """Return the objective that is the Tweedie deviance of this power."""
        if power == POISSON_POWER:
            return {"objective": "poisson"}
        if power == GAMMA_POWER:
            return {"objective": "gamma"}
        return {"objective": "tweedie", "tweedie_variance_power": power}

    def monotone_parameter(self, estimator: Any) -> str:
        """Return the name of the parameter for monotone constraints."""
        return "monotone_constraints"

    def regularisations(self, class_name: str) -> list[dict[str, Any]]:
        """Return settings for slow learning that stops early, with ever fewer leaves."""
        slow_learning = {"n_estimators": 500, "learning_rate": 0.05}
        return [
            {"params": slow_learning | {"num_leaves": leaves}, "early_stopping": 30}
            for leaves in (12, 4)
        ]

    def input_needs(self, estimator: Any) -> InputNeeds:
        """Return no needs, since LightGBM takes level codes and missing values."""
        return NO_PREPARATION

    def fit(
        self,
        estimator: Any,
        rows: EncodedRows,
        categorical: list[int],
        early_stopping: EarlyStopping | None,
    ) -> tuple[Any, int | None]:
        """Return the fitted booster, and its best number of rounds if it stopped early."""
        import lightgbm

        options = rows.weight_arguments
        if early_stopping:
            held_out = early_stopping.held_out
            options |= {
                "eval_X": held_out.X,
                "eval_y": held_out.y,
                "eval_sample_weight": [held_out.weights],
                "callbacks": [lightgbm.early_stopping(early_stopping.patience, verbose=False)],
            }
        estimator.fit(rows.X, rows.y, categorical_feature=categorical, **options)
        # The best iteration is 0 if the fit did not stop early.
        return estimator.booster_, estimator.best_iteration_ or None

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        """Return the booster's predictions, which for a classifier are probabilities."""
        return fitted.predict(design, num_threads=1)

    def save(self, fitted: Any) -> bytes:
        """Return the booster in LightGBM's text format."""
        return fitted.model_to_string().encode()

    def load(self, content: bytes) -> Any:
        """Return the booster that the text describes."""
        return load_lightgbm(content)

    def add_stamp(self, content: bytes, stamp: str, feature_names: list[str]) -> bytes:
        """Return the text with the stamp before its last line, and with the features' names."""
        # LightGBM looks for its lists of categories on the last line.
        body, last_key, last_value = content.rpartition(b"\npandas_categorical:")
        names = [_FORBIDDEN_IN_NAMES.sub("_", name) for name in feature_names]
        are_distinct = len(set(names)) == len(names)
        if are_distinct:  # Otherwise the inputs keep the names that LightGBM gave them.
            line = f"feature_names={' '.join(names)}".encode()
            # The replacement is a function, so that a backslash in a name is not an escape.
            body = re.sub(rb"feature_names=.*", lambda _: line, body, count=1)
        return body + f"\n{stamp}\n".encode() + last_key + last_value

    def as_fitted(self, loaded: Any) -> Any:
        """Return the user's booster. If it stopped early, it saves only the rounds that count."""
        return booster_of(loaded)

    def form(self, fitted: Any) -> Form:
        """Return "tree" for a booster with a single tree, and otherwise "other"."""
        return "tree" if fitted.num_trees() == 1 else "other"

    def trees(self, fitted: Any) -> Ensemble:
        """Return the booster's trees in the library-neutral form."""
        return convert(fitted)

    def coded_levels(self, loaded: Any, frame: Any) -> dict[int, list]:
        """Return the categories of training for each of the frame's category columns."""
        category_columns = super().coded_levels(loaded, frame).keys()
        return dict(zip(category_columns, booster_of(loaded).pandas_categorical or []))


LIGHTGBM = LightGBM()
