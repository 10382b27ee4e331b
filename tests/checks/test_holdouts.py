"""What a random split hides, where rows have dates or belong to one event."""

import numpy as np
import pandas as pd
import pytest

from tests.checks.worlds import audit, clean, counted, finding, results
from tests.helpers import NO_EXPLAINER, SHARED, compute, needs_shared

BOOSTED = {"m": {"type": "lightgbm"}}


def days(wandering):
    """Return 15 rows for each of 300 days, whose level wanders by steps of this size."""
    generator = np.random.default_rng(0)
    frame = clean(rows=4500)
    day_of_row = frame.index // 15
    level = generator.normal(0, wandering, 300).cumsum()
    # The weather is new on each day, and has no effect. But a model can tell the day by it.
    return frame.assign(
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(day_of_row, "D"),
        weather=generator.normal(size=300).round(3)[day_of_row],
        y=frame.a + level[day_of_row] + generator.normal(size=4500),
    )


@pytest.mark.parametrize(("wandering", "is_raised"), [(0, False), (0.3, True)])
def test_what_a_split_by_time_would_lose(wandering, is_raised):
    model = audit(days(wandering), data={"date": "date"}, models=BOOSTED)
    assert ("leakage.time:date" in counted(model)) == is_raised


def test_a_split_by_time_has_nothing_to_hide():
    model = audit(days(0.3), split={"method": "time", "column": "date"}, models=BOOSTED)
    assert not [name for name in counted(model) if name.startswith(("leakage", "overlap"))]


def visits(personal):
    """Return ten visits of each of 300 customers, whose own levels have this deviation."""
    generator = np.random.default_rng(0)
    frame = clean(rows=3000)
    customer = frame.index // 10
    noise = generator.normal(size=3000)
    return frame.assign(
        customer=[f"c{number}" for number in customer],
        height=generator.normal(170, 10, 300).round(2)[customer],
        y=frame.a + generator.normal(0, personal, 300)[customer] + noise,
    )


@pytest.mark.parametrize(("personal", "is_raised"), [(0, False), (2, True)])
def test_rows_of_one_customer_on_both_sides(personal, is_raised):
    model = audit(visits(personal), data={"drop": ["sex", "customer"]}, models=BOOSTED)
    assert ("overlap.events:customer" in counted(model)) == is_raised
    if is_raised:
        assert "column: customer" in finding(model, "overlap.events:customer").advice


def test_the_advised_split_closes_the_finding():
    model = audit(visits(2), split={"method": "group", "column": "customer"}, models=BOOSTED)
    assert not [name for name in counted(model) if name.startswith("overlap")]


def test_a_counter_of_days_is_no_id():
    frame = days(0).drop_duplicates("date").reset_index(drop=True)
    frame = frame.assign(n=frame.index + 1, y=frame.y + frame.index / 50)
    undated = frame.drop(columns="date")

    def is_taken_for_an_id(rows, **data):
        model = audit(rows, only=["permutation"], data=data)
        return any(name.startswith("leakage.id") for name in counted(model))

    assert is_taken_for_an_id(undated, types={"n": "numeric"})
    assert not is_taken_for_an_id(frame, types={"n": "numeric"}, date="date")
    named = undated.rename(columns={"n": "days_since_2011"})
    assert not is_taken_for_an_id(named) and "days_since_2011" in results(named).data.features


@needs_shared
def test_seouls_bikes_owe_much_to_a_random_split():
    data = {"target": "Rented Bike Count", "date": "Date"}
    results = compute(SHARED / "real/seoul_bikes.csv", NO_EXPLAINER, data=data, models=BOOSTED)
    assert "leakage.time:Date" in counted(results.models["m"])
