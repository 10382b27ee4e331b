"""Takes scikit-learn's wrappers apart, such as a Pipeline, a grid search or a calibrator.

There are three kinds of wrapper:

- One that hands on an inner estimator's scores unchanged, as a Pipeline does. `unwrapped` removes
  these.
- An average of several estimators, as a voting classifier is. `members` lists those.
- A function of an inner estimator's scores, as a calibrator is. `transformation` gives both.

Wrappers are recognised by their exact class. A subclass could do anything, so it is left whole.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

# A function from scores [row, output] to other scores [row, output].
ScoreFunction = Callable[[np.ndarray], np.ndarray]


class Member(NamedTuple):
    """One of the estimators in an average."""

    component: "Component"
    share: float  # The shares of all members sum to 1.


class ScoreTransformation(NamedTuple):
    """A wrapper whose scores are a `function` of the scores of an `inner` estimator."""

    inner: "Component"
    function: ScoreFunction


@dataclass(frozen=True)
class Component:
    """An estimator within a model, with the steps that prepare the audit's rows for it."""

    estimator: Any
    steps: tuple[Callable[[Any], Any], ...]  # These are applied in order to rows [row, feature].
    classifies: bool
    gives_margins: bool = False  # whether its scores come from its `decision_function`
    # The feature of each column that it receives. This is empty once a transformer has come
    # between.
    features: tuple[int, ...] = ()

    def design(self, X: np.ndarray) -> Any:
        """Return rows [row, feature] as the estimator receives them."""
        for step in self.steps:
            X = step(X)
        return X

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the estimator's scores [row, output], in its own order of classes.

        Of two classes, only the second is an output.
        """
        if self.gives_margins:
            method = self.estimator.decision_function
        elif self.classifies:
            method = self.estimator.predict_proba
        else:
            method = self.estimator.predict
        scores = np.asarray(method(self.design(X)), float).reshape(len(X), -1)
        if self.classifies and scores.shape[1] == 2:
            return scores[:, 1:]
        return scores

    def unwrapped(self) -> "Component":
        """Return the component inside all the wrappers that hand on its scores unchanged."""
        wrapper = self.estimator
        class_name = self._class_name
        if class_name == "Pipeline":
            _, final_estimator = wrapper.steps[-1]
            steps = (*self.steps, *_transform_methods(wrapper))
            features = self.features if steps == self.steps else ()
            final = replace(self, estimator=final_estimator, steps=steps, features=features)
            return final.unwrapped()
        if class_name == "FrozenEstimator" or "ThresholdClassifier" in class_name:
            return self._inner(vars(wrapper).get("estimator_", wrapper.estimator))
        if class_name.endswith("SearchCV"):
            return self._inner(wrapper.best_estimator_)
        members = self.members()
        return members[0].component if len(members) == 1 else self

    def members(self) -> list[Member]:
        """Return the estimators that this one is the average of, or none if it is no average."""
        wrapper = self.estimator
        if self._class_name == "CalibratedClassifierCV":
            estimators = wrapper.calibrated_classifiers_
            stated_weights = None
        elif self._class_name in ("VotingClassifier", "VotingRegressor"):
            estimators = wrapper.estimators_
            stated_weights = wrapper._weights_not_none
        else:
            return []
        if stated_weights is None:
            weights = np.ones(len(estimators))
        else:
            weights = np.array(stated_weights, float)
        return [
            Member(self._inner(estimator), share)
            for estimator, share in zip(estimators, weights / weights.sum())
        ]

    def transformation(self) -> ScoreTransformation | None:
        """Return the estimator whose scores this one transforms, and how. Otherwise None."""
        wrapper = self.estimator
        if self._class_name == "TransformedTargetRegressor":
            inner = self._inner(wrapper.regressor_)
            return ScoreTransformation(inner, wrapper.transformer_.inverse_transform)
        if self._class_name == "_CalibratedClassifier":  # one fold of a CalibratedClassifierCV
            gives_margins = hasattr(wrapper.estimator, "decision_function")
            inner = replace(self, estimator=wrapper.estimator, gives_margins=gives_margins)
            return ScoreTransformation(inner.unwrapped(), self._calibrate)
        return None

    @property
    def _class_name(self) -> str:
        """Return the name of a scikit-learn or imbalanced-learn class, and "" for any other."""
        cls = type(self.estimator)
        return cls.__name__ if cls.__module__.startswith(("sklearn.", "imblearn.")) else ""

    def _inner(self, estimator: Any) -> "Component":
        """Return the unwrapped component for an estimator that gets the same rows as this one."""
        return replace(self, estimator=estimator).unwrapped()

    def _calibrate(self, scores: np.ndarray) -> np.ndarray:
        """Return the probabilities that a `_CalibratedClassifier` makes of these inner scores."""
        wrapper = self.estimator
        is_binary = scores.shape[1] == 1
        if wrapper.method == "temperature":  # One calibrator takes the scores of all classes.
            if is_binary and not hasattr(wrapper.estimator, "decision_function"):
                scores = np.hstack([1 - scores, scores])
            probabilities = wrapper.calibrators[0].predict(scores)
            return probabilities[:, 1:] if is_binary else probabilities
        probabilities = np.column_stack(
            [
                calibrator.predict(column)
                for calibrator, column in zip(wrapper.calibrators, scores.T)
            ]
        )
        if is_binary:
            return probabilities
        # As in scikit-learn, a row in which every class got 0 is shared equally among them.
        probabilities[probabilities.sum(axis=1) == 0] = 1
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def _transform_methods(pipeline: Any) -> list[Callable[[Any], Any]]:
    """Return the `transform` of each step that a Pipeline applies before its final estimator."""
    methods = []
    for _, step in pipeline.steps[:-1]:
        acts_only_in_training = hasattr(step, "fit_resample")
        if step not in (None, "passthrough") and not acts_only_in_training:
            methods.append(step.transform)
    return methods
