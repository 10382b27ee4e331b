"""What a model library has to say for itself. The defaults are scikit-learn's conventions."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaudit.models.encoding import InputNeeds
from xaudit.models.records import Form, TargetLink
from xaudit.models.trees.flat import Ensemble


@dataclass(frozen=True)
class EncodedRows:
    """Rows as an estimator takes them: `X` is [row, input], the others [row]."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    @property
    def weighting(self) -> dict[str, np.ndarray]:
        return {"sample_weight": self.weights} if (self.weights != 1).any() else {}


Watch = tuple[EncodedRows, int] | None  # held-out rows, and the rounds without gain that end a fit


class Library:
    name: str  # of its package
    types: dict[str, tuple[str, str]]  # by the config's `type`: its regressor and its classifier
    amount_types: dict[str, str] = {}  # those whose regressor is another for counts and amounts
    suffix = "joblib"  # of a saved model
    stops_early = False
    leaf_weights = "the rows that each tree was grown on, bootstrap repeats included"

    def build(self, cls: type, params: dict[str, Any], seed: int) -> Any:
        """An unfitted estimator that is seeded and uses one thread, so that results repeat."""
        estimator = cls(**params)
        settings = estimator.get_params()
        if settings.get("random_state", 0) is None:
            estimator.set_params(random_state=seed)
        if settings.get("n_jobs") is not None:
            estimator.set_params(n_jobs=1)
        return estimator

    def for_amounts(self, cls: type, power: float) -> dict[str, Any]:
        """The parameters that fit by the deviance of this power, or by the nearest that it has."""
        return {}

    def constraint(self, estimator: Any) -> str | None:
        """The name of its parameter for monotone inputs, if it has one."""
        return "monotonic_cst" if "monotonic_cst" in estimator.get_params() else None

    def constrain(self, estimator: Any, signs: list[int]) -> None:
        """By input: 1 if the prediction may only rise with it, -1 if only fall, and else 0."""
        estimator.set_params(**{str(self.constraint(estimator)): tuple(signs)})

    def regularisations(self, estimator: str) -> list[dict[str, Any]]:
        """Keys of a model's entry under which that class learns less noise, the mildest first."""
        return []

    def aliases(self) -> dict[str, str]:
        """Further names of parameters, each with the one that it stands for."""
        return {}

    def needs(self, estimator: Any) -> InputNeeds:
        return InputNeeds()

    def fit(
        self, estimator: Any, rows: EncodedRows, categorical: list[int], watch: Watch
    ) -> tuple[Any, int | None]:
        """The fitted model, and the rounds at which it stopped early."""
        return estimator.fit(rows.X, rows.y, **rows.weighting), None

    def warnings(self, estimator: Any, fitted: Any) -> list[str]:
        return []

    def predict(self, fitted: Any, design: Any, classifies: bool) -> np.ndarray:
        """[row] or [row, class], for an array or frame [row, input]."""
        return fitted.predict_proba(design) if classifies else fitted.predict(design)

    def link(self, fitted: Any) -> TargetLink:
        """Return what the output of `predict` is of the target."""
        return "identity"

    def save(self, fitted: Any) -> bytes:
        import joblib

        joblib.dump(fitted, content := io.BytesIO())
        return content.getvalue()

    def load(self, content: bytes) -> Any:
        import joblib

        return joblib.load(io.BytesIO(content))

    def bare(self, loaded: Any) -> Any:
        """A user's model as `fit` would return it, for the fast paths; None if there is none."""
        return None

    def stamped(self, content: bytes, stamp: str, names: list[str]) -> bytes:
        """A saved model with a line of ASCII in it, which its library overlooks."""
        return content + f"\n{stamp}\n".encode()

    def trees(self, fitted: Any) -> Ensemble | None:
        """The flat form for the kernels. Raises Unsupported for trees that have no exact one."""
        return None

    def inputs(self, loaded: Any, design: Any, columns: np.ndarray) -> np.ndarray:
        """These columns of an array, sparse matrix or frame, as the numbers that its trees test."""
        from pandas import Index

        if hasattr(design, "tocsc"):
            return design.tocsc()[:, columns].toarray().astype(float, copy=False)
        if not hasattr(design, "iloc"):
            return np.asarray(design)[:, columns].astype(float, copy=False)
        levels, numbers = self.levels(loaded, design), np.empty((len(columns), len(design)))
        for at, line in zip(columns, numbers):
            if at in levels:
                codes = Index(levels[at], object).get_indexer(design.iloc[:, at].astype(object))
                line[:] = np.where((codes < 0) | design.iloc[:, at].isna(), np.nan, codes)
            else:
                line[:] = design.iloc[:, at].to_numpy(float, na_value=np.nan)
        return numbers.T

    def levels(self, loaded: Any, frame: Any) -> dict[int, list]:
        """For the columns that it codes itself: their labels, in the order of their codes."""
        return {
            at: list(dtype.categories)
            for at, dtype in enumerate(frame.dtypes)
            if dtype.name == "category"
        }

    def is_single_tree(self, fitted: Any) -> bool:
        return False

    def form(self, fitted: Any) -> Form:
        """How simple it is."""
        return "other"
