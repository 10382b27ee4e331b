"""The interface that a model library implements. The defaults follow scikit-learn's conventions.

The methods take a model in one of three states:

- `estimator` is an unfitted instance of the library's scikit-learn class.
- `fitted` is what `fit` returns and `load` restores. It may be of another class, such as a booster.
- `loaded` is a fitted model from a user's file, in whichever class the user saved it.

A `design` holds the model's inputs [row, input], as an array, a sparse matrix or a data frame.
"""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaudit.models.encoding import InputNeeds
from xaudit.models.records import Form, TargetLink
from xaudit.models.trees.flat import Ensemble
from xaudit.models.trees.links import Link

# The Tweedie powers that are distributions with a name of their own.
POISSON_POWER = 1
GAMMA_POWER = 2


@dataclass(frozen=True)
class EncodedRows:
    """Rows as an estimator takes them."""

    X: np.ndarray  # [row, input]
    y: np.ndarray
    weights: np.ndarray

    @property
    def weight_arguments(self) -> dict[str, Any]:
        """Return the keyword argument that passes the weights to `fit`, or none if all are 1.

        Not every estimator takes that argument.
        """
        if (self.weights == 1).all():
            return {}
        return {"sample_weight": self.weights}


@dataclass(frozen=True)
class EarlyStopping:
    """Asks a fit to end after `patience` rounds without gain on the held-out rows."""

    held_out: EncodedRows
    patience: int


class Library:
    """One model library. A subclass overrides whatever differs from scikit-learn."""

    name: str  # the name under which it is imported
    # For each `type` that a config may name, the import paths of its regressor and its classifier.
    types: dict[str, tuple[str, str]]
    # The types that use another regressor for counts and amounts, with its import path.
    amount_types: dict[str, str] = {}
    suffix = "joblib"  # the file suffix of a saved model
    stops_early = False  # whether `fit` supports early stopping
    has_own_shap = False  # whether it has `own_shap` and `margin_link`
    # What the weight of a tree's node counts, in words that the report can put in a sentence.
    leaf_weights = "the rows that each tree was grown on, bootstrap repeats included"

    # Setting up an estimator

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """Return an unfitted estimator. It is seeded and uses one thread, so results repeat."""
        estimator = cls(**params)
        settings = estimator.get_params()
        if "random_state" in settings and settings["random_state"] is None:
            estimator.set_params(random_state=seed)
        if settings.get("n_jobs") is not None:
            estimator.set_params(n_jobs=1)
        return estimator

    def aliases(self) -> dict[str, str]:
        """Return further names that parameters go by, each with the parameter's main name."""
        return {}

    def deviance_params(self, cls: type, power: float) -> dict[str, Any]:
        """Return the parameters that make the loss a Tweedie deviance of this power, or near it.

        The result is empty if the class has no such loss.
        """
        return {}

    def monotone_parameter(self, estimator: Any) -> str | None:
        """Return the name of the parameter for monotone constraints, or None if there is none."""
        return "monotonic_cst" if "monotonic_cst" in estimator.get_params() else None

    def set_monotone(self, estimator: Any, signs: list[int]) -> None:
        """Constrain each input: 1 if the prediction may only rise with it, -1 if only fall.

        An input with the sign 0 stays free.
        """
        parameter = str(self.monotone_parameter(estimator))
        estimator.set_params(**{parameter: tuple(signs)})

    def regularisations(self, class_name: str) -> list[dict[str, Any]]:
        """Return changes to a model's config entry that make it overfit less, mildest first."""
        return []

    def input_needs(self, estimator: Any) -> InputNeeds:
        """Return how the features must be prepared for the estimator."""
        return InputNeeds()

    # Fitting and predicting

    def fit(
        self,
        estimator: Any,
        rows: EncodedRows,
        categorical: list[int],
        early_stopping: EarlyStopping | None,
    ) -> tuple[Any, int | None]:
        """Return the fitted model, and its number of rounds if it stopped early or else None.

        `categorical` lists the inputs that hold level codes.
        """
        return estimator.fit(rows.X, rows.y, **rows.weight_arguments), None

    def warnings(self, estimator: Any, fitted: Any) -> list[str]:
        """Return sentences for the report on anything unusual about the fit."""
        return []

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        """Return predictions [row], or probabilities [row, class] if the model `classifies`.

        For two classes, the second one's probability [row] will also do.
        """
        return fitted.predict_proba(design) if classifies else fitted.predict(design)

    def link(self, fitted: Any) -> TargetLink:
        """Return which function of the target `predict` gives, such as its logarithm."""
        return "identity"

    # Saving and loading

    def save(self, fitted: Any) -> bytes:
        """Return the content of the model's file."""
        import joblib  # It is slow to import, and most commands do not need it.

        content = io.BytesIO()
        joblib.dump(fitted, content)
        return content.getvalue()

    def load(self, content: bytes) -> Any:
        """Return the fitted model from the bytes that `save` gave, with or without a stamp."""
        import joblib  # It is slow to import, and most commands do not need it.

        return joblib.load(io.BytesIO(content))

    def add_stamp(self, content: bytes, stamp: str, feature_names: list[str]) -> bytes:
        """Return a saved model with a line of ASCII text added where the library ignores it.

        `feature_names` holds the feature behind each input, for a format that can show them.
        """
        return content + f"\n{stamp}\n".encode()

    def as_fitted(self, loaded: Any) -> Any:
        """Return a user's model in the form that `fit` returns, or None if it has no such form."""
        return None

    # Inspecting a model

    def form(self, fitted: Any) -> Form:
        """Return whether the model is linear, a single tree, or anything else."""
        return "other"

    def is_single_tree(self, fitted: Any) -> bool:
        """Return whether the model is one scikit-learn tree, which the report can draw."""
        return False

    def trees(self, fitted: Any) -> Ensemble | None:
        """Return the model's trees in the form that `models.trees` takes, or None if it has none.

        Raises Unsupported for trees that cannot be put into that form exactly.
        """
        return None

    def own_shap(self, loaded: Any, design: Any, threads: int) -> np.ndarray:
        """Return SHAP values [row, input, output], with the base value after the last input."""
        raise NotImplementedError

    def margin_link(self, loaded: Any) -> Link:
        """Return the function that turns the model's margin into its prediction."""
        raise NotImplementedError

    def term_columns(self, loaded: Any) -> list[tuple[int, ...]]:
        """Return the columns of each term, if the model is a sum of its own terms. Else none."""
        return []

    def term_scores(self, loaded: Any, design: Any) -> np.ndarray:
        """Return what each of those terms adds to the margin, as [row, term, output]."""
        raise NotImplementedError

    def input_columns(self, fitted: Any, inputs: np.ndarray) -> np.ndarray:
        """Return the column of the design that each of these inputs of the trees is made from."""
        return inputs

    def tree_inputs(self, loaded: Any, design: Any, columns: np.ndarray) -> np.ndarray:
        """Return these columns of a design as the numbers [row, column] that the trees test."""
        is_sparse = hasattr(design, "tocsc")
        if is_sparse:
            return design.tocsc()[:, columns].toarray().astype(float, copy=False)
        is_frame = hasattr(design, "iloc")
        if not is_frame:
            return np.asarray(design)[:, columns].astype(float, copy=False)
        levels = self.coded_levels(loaded, design)
        numbers = np.empty((len(design), len(columns)), order="F")
        for position, column in enumerate(columns):
            series = design.iloc[:, column]
            if column in levels:
                numbers[:, position] = _level_codes(series, levels[column])
            else:
                numbers[:, position] = series.to_numpy(float, na_value=np.nan)
        return numbers

    def coded_levels(self, loaded: Any, frame: Any) -> dict[int, list]:
        """Return the labels in code order, for each column that the model turns into codes."""
        return {
            column: list(dtype.categories)
            for column, dtype in enumerate(frame.dtypes)
            if dtype.name == "category"
        }


def _level_codes(series: Any, levels: list) -> np.ndarray:
    """Return each label's position among the levels, or NaN if it is missing or not among them."""
    from pandas import Index  # It is slow to import, and most commands do not need it.

    codes = Index(levels, object).get_indexer(series.astype(object))
    return np.where((codes < 0) | series.isna(), np.nan, codes)
