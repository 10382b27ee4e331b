"""Nothing clears a finding but a later test of the same thing with enough rows."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.commands.monitor.months import (
    audited,
    counted,
    examined,
    first_months,
    month,
    opened,
    stored,
    watch,
)
from tests.helpers import cli
from xaudit.runs.folder import RunFolder

DOUBLED_MARCH = month(14, times=2)
LATER_FILES = {
    "a thin month": month(15, 150),
    "a month without labels": month(15).drop(columns="y"),
    "an earlier month": month(13),
    "placeholder dates": pd.concat(
        [month(15).astype({"booked": str}).assign(booked="9999-12-31"), month(15, 5).astype(str)]
    ),
    "only the first known outcomes": month(15).assign(
        y=lambda rows: rows.y.where(rows.income > 45)
    ),
}


@pytest.mark.parametrize("later", LATER_FILES)
def test_a_file_that_cannot_test_a_finding_leaves_it_open(audit, tmp_path, later):
    assert watch(audit, DOUBLED_MARCH, tmp_path).verdict == "fail"
    run = watch(audit, LATER_FILES[later], tmp_path)
    assert counted(stored(run))["calibration.level"].status == run.verdict == "fail"


def test_thin_months_clear_it_once_they_have_enough_rows_between_them(audit, tmp_path):
    watch(audit, month(14).assign(income=lambda rows: rows.income * 100), tmp_path)
    verdicts = [watch(audit, month(number, 400), tmp_path).verdict for number in (15, 16, 17)]
    assert verdicts == ["fail", "fail", "pass"]


def test_an_emptied_input_cannot_show_that_its_unit_is_right_again(audit, tmp_path):
    watch(audit, month(14).assign(income=lambda rows: rows.income * 100), tmp_path)
    model = stored(watch(audit, month(15).assign(income=np.nan), tmp_path))
    assert {"drift.unit:income", "drift.empty:income"} <= counted(model).keys()


def test_deleting_the_run_that_raised_a_finding_does_not_close_it(audit, tmp_path):
    first = watch(audit, DOUBLED_MARCH, tmp_path)
    watch(audit, month(15).drop(columns="y"), tmp_path)
    shutil.rmtree(first.folder)
    # The rows of March are gone, so a few late ones cannot measure the month again.
    late = stored(watch(audit, month(14, 300, seed=1), tmp_path))
    assert counted(late)["calibration.level"].status == "fail"


def test_the_audits_findings_stay_open_whatever_the_months_show(tmp_path):
    checks = {"monotone": {"income": "increasing"}}  # The risk falls with income.
    audit = opened(audited(tmp_path, first_months(3, 1000), checks=checks))
    run = watch(audit, month(12), tmp_path / "runs")
    (finding,) = RunFolder(run.folder).results.monitoring.open_in_audit
    assert (finding.id, finding.status) == ("monotone:income", "fail")
    assert "Open since the audit" in run.reports["m"].read_text()
    cli("overview", tmp_path, "--out", tmp_path / "overview.html")
    assert finding.summary[:30] in (tmp_path / "overview.html").read_text()


def test_rows_younger_than_the_outcome_window_are_left_out_of_outcomes(tmp_path):
    window = {"outcome_window": "3 months"}
    audit = opened(audited(tmp_path, data=window))
    # A young loan has not had the time to default, and so is labelled "good".
    young = [month(number).assign(y="good") for number in (15, 16)]
    frame = pd.concat([month(12), *young])
    run = watch(audit, frame, tmp_path / "runs")
    assert run.verdict == "pass"
    assert RunFolder(run.folder).results.monitoring.as_of == "2021-05-28"
    assert [period.labelled for period in stored(run).watch.periods] == [2000, 0, 0]

    later = watch(audit, frame, tmp_path / "later", overrides=["data.as_of=2021-07-14"])
    mature = (young[0].booked <= "2021-04-14").sum()
    assert [period.labelled for period in stored(later).watch.periods] == [2000, mature, 0]
    assert later.verdict == "fail"


def test_three_inconclusive_months_are_judged_together(audit):
    """Each month has a quarter more events than predicted, which in 400 rows may be chance."""
    months = []
    for number in (12, 13, 14):
        frame = month(number, 400)
        expected = examined(audit, frame).watch.periods[0].predicted * len(frame)
        by_risk = (frame.debt.fillna(10) / 12 - 1.5 * np.log(frame.income)).rank(ascending=False)
        months.append(frame.assign(y=np.where(by_risk <= 1.25 * expected, "bad", "good")))
    assert not any("calibration.level" in counted(examined(audit, frame)) for frame in months)
    finding = counted(examined(audit, pd.concat(months)))["calibration.level"]
    assert finding.status == "warn" and "Together with" in finding.summary
