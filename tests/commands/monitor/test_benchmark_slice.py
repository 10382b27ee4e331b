"""A seeded slice of `benchmarks/months`: each table that has a year of development to spare."""

import pytest

from benchmarks.months import trials, world
from tests.helpers import SHARED, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]

SEED = 2


@pytest.fixture(scope="module")
def outcomes(_own_cache):
    settings = [setting for setting in world.settings(1, SEED) if setting.months == 12]
    return [
        outcome for setting in settings for outcome in trials.monitor(setting, SHARED, faults=4)
    ]


def test_ordinary_periods_pass_and_faults_are_found(outcomes):
    ordinary = [outcome for outcome in outcomes if outcome.fault is None]
    assert len(ordinary) > 40 and not any(outcome.fails for outcome in ordinary)
    for size, least in [("ordinary", 0.9), ("gross", 0.9), ("subtle", 0.7)]:
        of_size = [outcome for outcome in outcomes if outcome.size == size]
        wrong = [str(outcome) for outcome in of_size if not outcome.is_right]
        assert len(wrong) <= (1 - least) * len(of_size), wrong
