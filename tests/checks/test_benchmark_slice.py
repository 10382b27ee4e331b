"""A seeded slice of `benchmarks/verdicts`: every table once, and every fault in each size."""

import pytest

from benchmarks.verdicts import cases

pytestmark = pytest.mark.slow

SEED = 1
QUICK_TABLES = tuple(table for table in cases.LARGE_TABLES if table.rows < 10_000)


def test_sound_models_pass():
    outcomes = [
        cases.audit(case, explain=case.table.rows < 2000) for case in cases.sound_cases(22, SEED)
    ]
    alarms = {str(outcome.case): outcome.alarms for outcome in outcomes if not outcome.is_right}
    assert len(alarms) <= 1, alarms
    assert {outcome.verdict for outcome in outcomes} <= {"pass", "warn"}, alarms


@pytest.mark.parametrize(("size", "least"), [("gross", 0.98), ("subtle", 0.8)])
def test_faults_are_raised_by_the_right_check(size, least):
    chosen = [case for case in cases.faulty_cases(1, SEED, QUICK_TABLES) if case.size == size]
    missed = [str(case) for case in chosen if not cases.audit(case, explain=False).is_right]
    assert len(missed) <= (1 - least) * len(chosen), missed
