"""How an estimate and its interval, held against a limit, give a status."""

import math

import pytest

from xaudit.checks.bounds import Bound
from xaudit.core.records import Estimate

AT_LEAST = Bound(0.8, direction=-1, status="fail", ideal=1)
WIDENED = Bound(0.1, ideal=0, multiplicity_factor=1.5)
CONCLUSIVE = Bound(0.8, direction=-1, status="fail", ideal=1, conclusive_only=True)


@pytest.mark.parametrize(
    ("bound", "value", "low", "high", "status"),
    [
        (AT_LEAST, 0.6, 0.5, 0.7, "fail"),
        (AT_LEAST, 0.72, 0.49, 0.95, "warn"),
        (AT_LEAST, 0.72, 0.4, 1.1, "too_little_data"),
        (AT_LEAST, 0.81, 0.4, 1.1, "pass"),
        (Bound(0.1), 0.15, 0.05, 0.25, "too_little_data"),
        (WIDENED, 0.5, 0.11, 0.9, "too_little_data"),
        (WIDENED, 0.5, 0.2, 0.8, "warn"),
        (CONCLUSIVE, 0.72, 0.49, 0.95, "too_little_data"),
        (CONCLUSIVE, 0.6, 0.5, 0.7, "fail"),
        (Bound(0.1, status="fail"), math.nan, math.nan, math.nan, "too_little_data"),
    ],
)
def test_the_status_follows_from_the_interval(bound, value, low, high, status):
    finding = bound.judge(Estimate(value=value, low=low, high=high), "It is so.", rows=100)
    assert finding.status == status


def test_an_inconclusive_finding_says_how_many_rows_would_settle_it():
    estimate = Estimate(value=0.7, low=0.4, high=0.95)
    finding = Bound(0.8, direction=-1, status="fail").judge(estimate, "It is so.", rows=100)
    assert finding.inconclusive
    assert "about 630 test rows" in finding.summary  # 100 * (0.25 / 0.1)², rounded up


def test_a_finding_holds_its_evidence():
    finding = AT_LEAST.judge(Estimate(value=0.6, low=0.5, high=math.inf), "It is so.")
    assert (finding.value, finding.low, finding.high, finding.limit) == (0.6, 0.5, None, 0.8)
