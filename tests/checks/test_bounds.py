"""The one rule by which an estimate and its interval, held against a limit, give a status."""

import math

import numpy as np
import pytest

from xaudit.checks.bounds import Bound
from xaudit.core.records import Estimate

AT_LEAST = Bound(0.8, direction=-1, ideal=1, fails_at=0.8)
WIDENED = Bound(0.1, ideal=0, multiplicity_factor=1.5)
LEVEL = Bound(1.1, ideal=1, fails_at=1.4)
REQUIRED = Bound(0.75, direction=-1, fails_at=0.75, is_required=True)


@pytest.mark.parametrize(
    ("bound", "value", "low", "high", "status"),
    [
        (AT_LEAST, 0.6, 0.5, 0.7, "fail"),
        (AT_LEAST, 0.77, 0.7, 0.84, "warn"),  # Approval rates of 70% against 91%.
        (AT_LEAST, 0.72, 0.4, 1.1, "too_little_data"),
        (AT_LEAST, 0.81, 0.4, 1.1, "pass"),
        (Bound(0.1), 0.15, 0.05, 0.25, "too_little_data"),  # Without an ideal, the limit is one.
        (Bound(0.1), 0.15, 0.11, 0.19, "warn"),
        (WIDENED, 0.5, 0.11, 0.9, "too_little_data"),
        (WIDENED, 0.12, 0.05, 0.19, "warn"),
        (LEVEL, 1.5, 1.3, 1.7, "warn"),
        (LEVEL, 2, 1.7, 2.3, "fail"),
        (Bound(1.1, ideal=1, ideal_half_width=0.3), 1.25, 1.2, 1.3, "too_little_data"),
        (REQUIRED, 0.749, 0.5, 0.99, "warn"),
        (REQUIRED, 0.7, 0.66, 0.74, "fail"),
        (REQUIRED, math.nan, math.nan, math.nan, "too_little_data"),
        (LEVEL, math.nan, math.nan, math.nan, "too_little_data"),
    ],
)
def test_the_status_follows_from_the_interval(bound, value, low, high, status):
    finding = bound.judge(Estimate(value=value, low=low, high=high), "It is so.", rows=100)
    assert finding.status == status
    assert finding.inconclusive == (status == "too_little_data" and not math.isnan(value))


def test_the_rule_is_the_one_that_the_page_states():
    """The two sentences, written out with the ends of the interval."""
    generator = np.random.default_rng(0)
    for _ in range(2000):
        value, half_width, factor = generator.uniform([0.5, 0, 1], [2.5, 0.6, 2])
        estimate = Estimate(value=value, low=value - half_width, high=value + half_width)
        warns = value > 1.1 and value - factor * half_width > 1
        expected = "pass" if value <= 1.1 else "too_little_data"
        if warns:
            expected = "fail" if estimate.low > 1.4 else "warn"
        assert Bound(1.1, 1, 1, 1.4, factor).status_of(estimate) == expected


def test_a_warning_says_so_if_its_interval_reaches_the_limit():
    summary = AT_LEAST.judge(Estimate(value=0.77, low=0.7, high=0.84), "It is so.").summary
    assert "the true value may be within it" in summary


def test_an_inconclusive_finding_says_how_many_rows_would_settle_it():
    estimate = Estimate(value=0.7, low=0.2, high=1.15)
    finding = AT_LEAST.judge(estimate, "It is so.", rows=100)
    assert "about 230 rows" in finding.summary  # 100 * (0.45 / 0.3)², rounded up


def test_a_finding_holds_its_evidence():
    finding = AT_LEAST.judge(Estimate(value=0.6, low=-math.inf, high=0.7), "It is so.")
    assert (finding.value, finding.low, finding.high, finding.limit) == (0.6, None, 0.7, 0.8)
    assert (finding.ideal, finding.worse) == (1, "lower")
