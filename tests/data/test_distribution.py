import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from xaudit.data.summaries.distribution import Distribution


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("weighted", [False, True])
def test_a_distribution_equals_that_of_rows_repeated_by_their_weight(seed, weighted):
    generator = np.random.default_rng(seed)
    column = np.where(generator.random(200) < 0.1, np.nan, generator.poisson(4, 200) / 2)
    repeats = generator.integers(1, 5, 200) if weighted else np.ones(200, int)
    seen, rows = Distribution.of(column, repeats * 0.1), np.repeat(column, repeats)
    known, shares = rows[~np.isnan(rows)], np.arange(17) / 16
    assert_array_equal(seen.quantiles(shares), np.quantile(known, shares, method="inverted_cdf"))
    assert_allclose(seen.weights, [0.1 * (rows == value).sum() for value in sorted(set(known))])
    assert seen.missing == pytest.approx(0.1 * np.isnan(rows).sum())
    assert (rows == seen.commonest(1)).sum() == max((rows == value).sum() for value in known)
