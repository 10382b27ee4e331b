"""A model's *scores*: its predictions on the scale on which its effects can add up.

That is the log-odds for a classifier, the logarithm for counts and amounts, and the prediction
itself for any other regression. On the scale of probabilities, even a logistic regression would
seem to have interactions, since an effect is larger near one half than near 0 or 1.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.models import scales
from xaudit.models.predictor import Edit, Predictor
from xaudit.models.trees.links import Link, apply_link

_LEAST_PREDICTION = 1e-12  # Its logarithm stands in for that of 0.


class LinkScale:
    """Gives a model's scores [row, output], for rows and for what-ifs."""

    def __init__(self, subject: ModelUnderAudit) -> None:
        predictor = subject.predictor
        self._predictor = predictor
        self._link: Link = predictor.link
        # Trees and sums of terms have a scale of their own, which is their margin. Of any other
        # model only the predictions are known, and the task's usual link is undone.
        self._is_recovered = not predictor.has_own_scale
        if self._is_recovered:
            self._link = _usual_link(subject)
            self._least = _least_prediction(subject)
        else:
            self._predictor = predictor.with_link("identity", predictor.margin)
        self.unit = scales.unit_of(self._link, subject.data)

    @property
    def margins(self) -> Predictor | None:
        """Return the fast predictor whose margins are the scores, or None if there is none."""
        return None if self._is_recovered else self._predictor

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the scores of rows [row, feature], after recomputing their derived features."""
        return self._as_scores(self._predictor.predict_made_up(X.copy()))

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Yield the scores [variant, row, output] for each edit of the rows."""
        return map(self._as_scores, self._predictor.what_if(X, edits))

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Return the predictions that these scores [..., output] stand for."""
        return apply_link(self._link, scores)

    def centred(self, scores: np.ndarray) -> np.ndarray:
        """Return scores [..., output] without what all classes share, which changes nothing."""
        if self._link != "softmax":
            return scores
        return scores - scores.mean(axis=-1, keepdims=True)

    def _as_scores(self, values: np.ndarray) -> np.ndarray:
        if self._is_recovered and self._link != "identity":
            logarithms = np.log(np.maximum(values, self._least))
            if self._link == "sigmoid":
                logarithms -= np.log(np.maximum(1 - values, self._least))
            values = logarithms
        return self.centred(values)


def _usual_link(subject: ModelUnderAudit) -> Link:
    data = subject.data
    if data.classes:
        return data.rules.link if data.probabilities else "identity"
    return "exp" if data.amounts and subject.predictions.min() > 0 else "identity"


def _least_prediction(subject: ModelUnderAudit) -> float:
    """Return the number that stands in for a prediction of 0, and for the complement of 1.

    A model that votes, as nearest neighbours do, often gives exactly 0. That is then put just below
    its least other prediction, lest those rows make nearly all of the scores' variance.
    """
    predictions = subject.predictions
    if subject.data.classes:
        predictions = np.minimum(predictions, 1 - predictions)
    if predictions.min() > 0:
        return _LEAST_PREDICTION
    return max(float(predictions[predictions > 0].min(initial=0.5)) / 2, _LEAST_PREDICTION)
