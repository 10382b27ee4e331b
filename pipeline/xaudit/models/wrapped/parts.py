"""Takes scikit-learn's wrappers apart. A subclass may do anything, so it stays whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]  # on [row, output]


@dataclass(frozen=True)
class Component:
    """An estimator, with the steps that turn our matrix into what it is handed."""

    estimator: Any
    steps: tuple[Callable[[Any], Any], ...]
    classifies: bool
    raw: bool = False  # it is asked for its decision function

    def design(self, X: np.ndarray) -> Any:
        for step in self.steps:
            X = step(X)
        return X

    def respond(self, X: np.ndarray) -> np.ndarray:
        """[row, output] in its own order of classes; of two, only the second."""
        usual = "predict_proba" if self.classifies else "predict"
        given = getattr(self.estimator, "decision_function" if self.raw else usual)(self.design(X))
        values = np.asarray(given, float).reshape(len(X), -1)
        return values[:, 1:] if self.classifies and values.shape[1] == 2 else values

    @property
    def kind(self) -> str:
        own = type(self.estimator).__module__.startswith(("sklearn.", "imblearn."))
        return type(self.estimator).__name__ * own

    def core(self) -> "Component":
        """Without the wrappers that hand on a score as it is."""
        model = self.estimator
        if self.kind == "Pipeline":
            steps = [step for _, step in model.steps[:-1] if not hasattr(step, "fit_resample")]
            more = (step.transform for step in steps if step not in (None, "passthrough"))
            return replace(self, estimator=model.steps[-1][1], steps=(*self.steps, *more)).core()
        if self.kind == "FrozenEstimator" or "ThresholdClassifier" in self.kind:
            return replace(self, estimator=vars(model).get("estimator_", model.estimator)).core()
        if self.kind.endswith("SearchCV"):
            return replace(self, estimator=model.best_estimator_).core()
        members = self.members()
        return members[0][0] if len(members) == 1 else self

    def members(self) -> list[tuple["Component", float]]:
        """Of an average, each with its share."""
        model, weights = self.estimator, None
        if self.kind == "CalibratedClassifierCV":
            members = model.calibrated_classifiers_
        elif self.kind in ("VotingClassifier", "VotingRegressor"):
            members, weights = model.estimators_, model._weights_not_none
        else:
            return []
        shares = np.ones(len(members)) if weights is None else np.array(weights, float)
        return [
            (replace(self, estimator=member).core(), share)
            for member, share in zip(members, shares / shares.sum())
        ]

    def mapping(self) -> tuple["Component", Function] | None:
        """If its answer is a function of another part's: that part, and the function."""
        model = self.estimator
        if self.kind == "TransformedTargetRegressor":
            inner = replace(self, estimator=model.regressor_)
            return inner.core(), model.transformer_.inverse_transform
        if self.kind == "_CalibratedClassifier":
            raw = hasattr(model.estimator, "decision_function")
            return replace(self, estimator=model.estimator, raw=raw).core(), self._calibrate
        return None

    def _calibrate(self, scores: np.ndarray) -> np.ndarray:
        model, binary = self.estimator, scores.shape[1] == 1
        if model.method == "temperature":
            if binary and not hasattr(model.estimator, "decision_function"):
                scores = np.hstack([1 - scores, scores])
            return model.calibrators[0].predict(scores)[:, binary:]
        each = np.column_stack([one.predict(own) for one, own in zip(model.calibrators, scores.T)])
        if binary:
            return each
        each[each.sum(axis=1) == 0] = 1
        return each / each.sum(axis=1, keepdims=True)
