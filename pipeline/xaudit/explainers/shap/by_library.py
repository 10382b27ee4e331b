"""Gets SHAP values from a model's own library, where the kernels cannot follow its trees.

That is so for a CatBoost model that splits on combinations of categorical columns. Its own
values are exact, and path-dependent like the kernels' own.
"""

from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.models.libraries.catalog import library_of
from xaudit.models.trees.links import Link

PATH = "model's own library"
_ROWS_PER_CALL = 100_000


class LibraryValues(NamedTuple):
    """SHAP values in the target's order of classes."""

    values: np.ndarray  # [row, feature, output]
    base: np.ndarray  # [output]
    link: Link


def is_offered(subject: ModelUnderAudit) -> bool:
    """Return whether the model has no fast path, but a library that computes its SHAP values."""
    if subject.model is None or subject.predictor.path != "general":
        return False
    exposed = subject.model.exposed_estimator()
    return exposed is not None and library_of(type(exposed.estimator)).has_own_shap


def values(subject: ModelUnderAudit, X: np.ndarray) -> LibraryValues:
    """Return the values of the rows X, for a model that `is_offered`."""
    model = subject.model
    assert model is not None
    exposed = model.exposed_estimator()
    assert exposed is not None
    threads = subject.predictor.threads
    library = library_of(type(exposed.estimator))
    by_input = np.concatenate(
        [
            library.own_shap(exposed.estimator, exposed.prepare(X[block]), threads)
            for block in arrays.blocks(len(X), _ROWS_PER_CALL)
        ]
    )
    by_input = model.margins_in_class_order(by_input)
    by_feature = np.zeros((*X.shape, by_input.shape[-1]))
    for position, feature in enumerate(model.encoder.feature_of):
        by_feature[:, feature] += by_input[:, position]
    link = "exp" if model.card.link == "log" else library.margin_link(exposed.estimator)
    return LibraryValues(by_feature, by_input[0, -1], link)
