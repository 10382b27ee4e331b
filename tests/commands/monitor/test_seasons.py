"""A month is held against development's own periods, so that a season is no fault."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.commands.monitor.months import audited, counted, examined, opened, stored, watch
from tests.helpers import SHARED, needs_shared


def rentals(first, last, seed=0):
    """Return 30 rows a day, with a temperature that follows the year and with snow in winter."""
    generator = np.random.default_rng(seed)
    days = pd.date_range(first, last).repeat(30)
    warmth = -np.cos(2 * np.pi * (days.day_of_year - 15) / 365)
    frame = pd.DataFrame({"booked": days, "sex": "f"})
    frame["temperature"] = (
        (15 + 12 * warmth + generator.normal(0, 2, len(days))).to_numpy().round(1)
    )
    frame["snow"] = np.where(warmth < -0.7, generator.gamma(2, 2, len(days)).round(1), 0)
    frame["income"] = generator.lognormal(10, 1.2, len(days)).round()
    risk = expit(frame.temperature / 8 - frame.snow / 5 - np.log(frame.income) + 7)
    return frame.assign(y=np.where(generator.random(len(days)) < risk, "bad", "good"))


def audit_of(frame, folder):
    return opened(audited(folder, frame, checks={}))


@pytest.fixture(scope="module")
def year(tmp_path_factory, _own_cache):
    return audit_of(rentals("2020-01-01", "2020-12-31"), tmp_path_factory.mktemp("year"))


JULY = rentals("2021-07-01", "2021-07-31", seed=1)
JANUARY = rentals("2021-01-01", "2021-01-31", seed=1)


def counted_by_period(model):
    return {
        (period.start, finding.id)
        for period in model.watch.periods
        for finding in period.findings
        if finding.counts
    }


def test_the_next_years_seasons_are_no_drift_and_rarely_any_finding(year):
    years = [examined(year, rentals("2021-01-01", "2021-12-31", seed)) for seed in range(1, 4)]
    raised = [finding_id for model in years for _, finding_id in counted_by_period(model)]
    assert not [name for name in raised if name.startswith(("drift", "data_quality"))]
    assert len(raised) <= 0.05 * 36


@pytest.mark.parametrize("days", [1, 3, 10])
def test_the_first_days_of_a_month_raise_nothing(year, days):
    assert not counted(examined(year, JULY[: 30 * days]))


@pytest.mark.parametrize("degrees", [10, 20])
def test_a_july_far_hotter_than_the_last_warns_and_does_not_fail(year, degrees):
    hot = JULY.assign(temperature=JULY.temperature + degrees).drop(columns="y")
    model = examined(year, hot)
    assert (model.verdict, list(counted(model))) == ("warn", ["drift:temperature"])


def test_a_season_that_development_lacks_warns_in_words_that_say_so(tmp_path):
    winter = audit_of(rentals("2020-11-01", "2021-03-31"), tmp_path)
    model = examined(winter, JULY.drop(columns="y"))
    assert model.verdict == "warn"
    assert all("season" in finding.summary for finding in counted(model).values())
    assert model.watch.periods[0].is_season_known is False


def test_rows_dated_at_the_end_of_each_month_stand_for_its_whole_season(tmp_path):
    def at_month_ends(frame):
        return frame.assign(booked=frame.booked + pd.offsets.MonthEnd(0))

    audit = audit_of(at_month_ends(rentals("2020-01-01", "2020-12-31")), tmp_path)
    summer = at_month_ends(rentals("2021-07-01", "2021-09-30", seed=1))
    run = watch(audit, summer, tmp_path / "runs", overrides=["periods.every=quarter"])
    assert stored(run).watch.periods[0].is_season_known and run.verdict == "pass"


@pytest.mark.parametrize("factor", [1 / 12, 12, 100])
def test_a_new_unit_fails_even_within_the_old_range(year, factor):
    finding = counted(examined(year, JULY.assign(income=JULY.income * factor)))["drift.unit:income"]
    assert finding.status == "fail"
    assert finding.value == pytest.approx(factor, rel=0.15)


def test_a_new_unit_of_a_number_with_a_ceiling_is_not_taken_for_a_stuck_value(tmp_path):
    def capped(frame):
        return frame.assign(income=frame.income.clip(upper=20_000))

    audit = audit_of(capped(rentals("2020-01-01", "2020-12-31")), tmp_path)
    model = examined(audit, capped(JULY).assign(income=lambda rows: rows.income / 12))
    assert counted(model)["drift.unit:income"].status == "fail"


def test_no_snow_is_a_fault_only_where_development_never_showed_it(year):
    assert not counted(examined(year, JULY))
    stuck = counted(examined(year, JANUARY.assign(temperature=4.0)))
    assert stuck["drift.constant:temperature"].status == "fail"


@pytest.mark.parametrize(("share", "status"), [(0.04, "warn"), (0.3, "fail")])
def test_a_new_marker(year, share, status):
    is_marked = np.arange(len(JULY)) < share * len(JULY)
    model = examined(year, JULY.assign(income=JULY.income.mask(is_marked, -999)))
    finding = counted(model)["data_quality.marker:income"]
    assert (finding.status, finding.value) == (status, pytest.approx(is_marked.mean()))


def test_ranking_that_has_collapsed_fails(year):
    shuffled = JULY.assign(y=np.random.default_rng(0).permutation(JULY.y))
    assert counted(examined(year, shuffled))["decay"].status == "fail"


def test_predictions_of_almost_zero_are_judged_like_any_others(tmp_path):
    frame = rentals("2020-01-01", "2020-12-31").assign(income=lambda rows: np.log(rows.income))
    audit = opened(audited(tmp_path, frame, checks={}, models={"m": {"type": "linear"}}))
    model = examined(audit, JULY.assign(income=np.log(JULY.income) * 50))
    assert counted(model)["drift.unit:income"].status == model.verdict == "fail"


@needs_shared
def test_seouls_own_months_show_no_fault_in_their_inputs(tmp_path):
    frame = pd.read_csv(SHARED / "real/seoul_bikes.csv").rename(columns={"Rented Bike Count": "y"})
    frame = frame.assign(booked=pd.to_datetime(frame.pop("Date"), dayfirst=True), sex="f")
    audit = opened(audited(tmp_path, frame, checks={}, adverse=None, threshold=None))
    model = examined(audit, frame.drop(columns="y"))
    assert len(model.watch.periods) == 12 and not counted_by_period(model)
