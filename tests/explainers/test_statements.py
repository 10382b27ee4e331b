"""The parts by which a curve is described, and a slice of the benchmark of statements."""

import numpy as np
import pytest

from benchmarks.statements import scoring
from xaudit.analysis.curve_parts import parts_of

X = np.linspace(0, 1, 41)


@pytest.mark.parametrize(
    ("y", "kinds", "turns"),
    [
        (X, ["rising"], []),
        (np.minimum(X, 0.5), ["rising", "flat"], [0.5]),
        (-np.maximum(X, 0.65), ["flat", "falling"], [0.65]),
        (np.abs(X - 0.4), ["falling", "rising"], [0.4]),
        (1.0 * (X > 0.5), ["flat", "rising", "flat"], [0.5, 0.525]),
        (np.interp(X, [0, 0.4, 0.8, 1], [0, 1, 1, 0.5]), ["rising", "flat", "falling"], [0.4, 0.8]),
        (X + 0.03 * np.sin(60 * X), ["rising"], []),
    ],
    ids=["line", "saturating", "knee", "valley", "step", "plateau", "ripples"],
)
def test_a_curve_is_cut_where_it_turns(y, kinds, turns):
    parts = parts_of(X, y, np.full(len(X), 1 / len(X)), least_change=0)
    assert [part.kind for part in parts] == kinds
    assert [X[part.last] for part in parts[:-1]] == pytest.approx(turns, abs=0.06)


@pytest.mark.slow
def test_the_claims_about_known_functions_are_true():
    outcomes = [scoring.judge(number, seed=2)[0] for number in range(8)]
    verdicts = [verdict.is_true for outcome in outcomes for verdict in outcome.verdicts]
    assert len(verdicts) > 100
    assert np.mean(verdicts) >= 0.98
    assert all(is_named for outcome in outcomes for is_named in outcome.large_terms.values())
    assert not any(outcome.unused_named for outcome in outcomes)
