import pytest

from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.stage import Stage
from xaudit.core.engine.workers import Runtime
from xaudit.core.records import Record
from xaudit.core.store.cache import Cache


class Total(Record):
    value: int


def add(shared, *terms):
    return Total(value=shared + sum(terms) // (terms != (0,)))


def stages():
    """Listed before what they need."""
    first, broken = (Stage(f"from {n}", None, add, Total, lambda n=n: (n,)) for n in (5, 0))
    after = [
        Stage("after", None, add, Total, lambda s=s: s.result and (s.result.value,), [s])
        for s in (first, broken)
    ]
    return [*after, first, broken]


@pytest.mark.parametrize("jobs", [1, 3])
def test_order_follows_from_needs_and_a_failure_stops_only_what_needs_it(tmp_path, jobs):
    for shared, cached in ((100, False), (100, True), (200, False)):
        after, skipped, first, broken = every = stages()
        Engine(Cache(tmp_path), jobs=jobs).run(every, shared, Runtime(tuple, tuple))
        assert (first.result.value, after.result.value) == (shared + 5, 2 * shared + 5)
        assert after.time.cached == cached and skipped.time is None
        assert broken.time.error.startswith("ZeroDivisionError")
