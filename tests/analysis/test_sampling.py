"""A sampled mean stops when it is precise enough, and its interval holds the true mean."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import known
from xaudit.analysis import sampling
from xaudit.core.memo import Memo

VALUES = np.random.default_rng(0).normal(size=(5000, 1))


@pytest.fixture
def subject():
    weights = np.random.default_rng(1).uniform(1, 3, len(VALUES))
    return known(lambda X: X[:, 0], VALUES, weights=weights)


def sampled_mean(subject, tolerance, max_rows=5000):
    """Return the mean of VALUES from a sample whose error is within the tolerance."""
    return sampling.until_precise(subject, max_rows, VALUES.__getitem__, lambda mean: tolerance)


def test_the_sample_doubles_until_it_is_precise_and_each_row_is_measured_once(subject):
    batches = []

    def measure(positions):
        batches.append(positions)
        return VALUES[positions]

    estimate = sampling.until_precise(subject, 5000, measure, lambda mean: 0.07)
    assert [len(batch) for batch in batches] == [256, 256, 512]
    assert len(set(np.concatenate(batches))) == len(estimate.positions) == 1024


def test_every_row_gives_the_exact_mean_without_error(subject):
    estimate = sampled_mean(subject, tolerance=0)
    assert estimate.mean == pytest.approx(np.average(VALUES, 0, subject.test.weights))
    assert estimate.error == 0


def test_the_sample_never_exceeds_its_limit(subject):
    assert len(sampled_mean(subject, tolerance=0, max_rows=300).positions) == 300


def test_the_interval_holds_the_true_mean_95_times_in_100(subject):
    truth = np.average(VALUES, 0, subject.test.weights)
    holds = []
    for seed in range(400):
        estimate = sampled_mean(replace(subject, seed=seed, shared=Memo()), tolerance=1)
        holds.append(abs(estimate.mean - truth) <= estimate.error)
    assert np.mean(holds) == pytest.approx(0.95, abs=0.03)
