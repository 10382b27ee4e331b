"""Which rows of the external test are explained singly, and why."""

import numpy as np

from tests.helpers import known, schema_of
from xaudit.analysis.schema.config import Picking

SCORES = np.array([[0.05], [0.3], [0.49], [0.2], [0.95]])
LABELS = [0, 0, 1, 0, 0]


def classifier(picking):
    """Return a binary model whose only feature is its score."""
    schema = schema_of(1, classes="ab")
    return known(lambda X: X[:, 0], SCORES, LABELS, schema=schema, threshold=0.5, picking=picking)


def test_each_rule_picks_its_row():
    assert classifier(Picking(positions=[0])).cases == {
        0: ["by position"],
        4: ["among the worst errors"],
        2: ["a close decision"],
        1: ["a typical row"],
    }


def test_a_row_is_explained_once_with_all_its_reasons():
    picking = Picking(positions=[4, 4, 99], nearest_threshold=0, most_typical=0)
    assert classifier(picking).cases == {4: ["by position", "among the worst errors"]}


def test_a_regression_has_no_close_decision():
    picking = Picking(positions=[], worst_errors=0, most_typical=0)
    assert known(lambda X: X[:, 0], SCORES, picking=picking).cases == {}
