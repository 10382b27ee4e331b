"""Trains and inspects InterpretML's explainable boosting machines (EBMs).

`Library` documents the methods. The package is an optional extra, and is never imported here.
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
from xaudit.models.libraries.interpret import trees
from xaudit.models.trees.flat import Ensemble

# The library's own defaults fit 14 bags and three pairs for each feature, which takes several times
# as long, and gives a model that nobody can read.
_DEFAULTS = {"outer_bags": 4, "interactions": 10}


class Interpret(Library):
    """The library behind `type: ebm`."""

    name = "interpret"
    types = {
        "ebm": (
            "interpret.glassbox.ExplainableBoostingRegressor",
            "interpret.glassbox.ExplainableBoostingClassifier",
        )
    }
    leaf_weights = "the training rows in each bin of each term"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """Return a seeded, unfitted estimator that uses one thread."""
        return super().build(cls, _DEFAULTS | {"random_state": seed} | params, seed)

    def deviance_params(self, cls: type, power: float) -> dict[str, Any]:
        """Return the objective that is the Tweedie deviance of this power."""
        if power == POISSON_POWER:
            return {"objective": "poisson_deviance"}
        if power == GAMMA_POWER:
            return {"objective": "gamma_deviance"}
        return {"objective": f"tweedie_deviance:variance_power={power}"}

    def input_needs(self, estimator: Any) -> InputNeeds:
        """Ask for levels as codes, and for missing values as they are."""
        return NO_PREPARATION

    def fit(
        self,
        estimator: Any,
        rows: EncodedRows,
        categorical: list[int],
        early_stopping: EarlyStopping | None,
    ) -> tuple[Any, int | None]:
        """Return the fitted estimator, and None, since it holds out its own rows to stop by."""
        columns = range(rows.X.shape[1])
        kinds = ["nominal" if column in categorical else "continuous" for column in columns]
        estimator.set_params(feature_types=kinds)
        return super().fit(estimator, rows, categorical, early_stopping)

    def as_fitted(self, loaded: Any) -> Any:
        """Return the user's model if it is a boosting machine, and not another of the package's."""
        return loaded if hasattr(loaded, "term_scores_") else None

    def trees(self, fitted: Any) -> Ensemble | None:
        """Return each of the model's terms as a tree."""
        return trees.convert(fitted) if self.as_fitted(fitted) else None

    def term_columns(self, loaded: Any) -> list[tuple[int, ...]]:
        """Return the columns of each of a boosting machine's terms."""
        return list(loaded.term_features_) if self.as_fitted(loaded) else []

    def term_scores(self, loaded: Any, design: Any) -> np.ndarray:
        """Return the model's own score [row, term, output] for each of its terms."""
        return np.atleast_3d(loaded.eval_terms(design))

    def tree_inputs(self, loaded: Any, design: Any, columns: np.ndarray) -> np.ndarray:
        """Return these columns of a design as the numbers [row, column] that the trees test."""
        return trees.inputs(loaded, design, columns)


INTERPRET = Interpret()
