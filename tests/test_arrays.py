import numpy as np
import pytest

from xaudit.arrays import distinct_rows


@pytest.mark.parametrize("shape", [(0, 2), (1, 1), (500, 1), (500, 4)])
def test_distinct_rows_rebuild_the_matrix_and_hold_no_repeat(shape):
    X = np.random.default_rng(0).choice([0.0, 1.0, 2.0, 1 + 2e-16, np.nan], shape)
    distinct, place = distinct_rows(np.asfortranarray(X))
    assert distinct[place].tobytes() == X.tobytes()
    assert len(distinct) == len({row.tobytes() for row in X})


def test_rows_with_the_same_hash_stay_apart(monkeypatch):
    unique = np.unique
    monkeypatch.setattr(np, "unique", lambda hashes, **options: unique(hashes * 0, **options))
    X = np.array([[1.0, 2], [1, 3], [1, 2], [0, 2]])
    distinct, place = distinct_rows(X)
    assert len(distinct) == 3 and (distinct[place] == X).all()
