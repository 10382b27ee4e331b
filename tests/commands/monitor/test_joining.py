"""Rows join their month, however they are cut into files and however often they arrive."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from tests.commands.monitor.months import (
    audited,
    counted,
    first_months,
    month,
    opened,
    stored,
    watch,
)
from xaudit.runs.folder import RunFolder

# These fields say how a period's rows arrived, and not what they are.
ABOUT_ARRIVAL = {"run_started", "joined_runs", "replaced"}


def with_ids(frame):
    month_of_row = frame.booked.dt.strftime("%y%m")
    return frame.assign(loan=[f"L{month}-{row}" for row, month in enumerate(month_of_row)])


@pytest.fixture(scope="module")
def audit_with_ids(tmp_path_factory, _own_cache):
    folder = tmp_path_factory.mktemp("ids")
    return opened(audited(folder, with_ids(first_months(12, 1000)), data={"id": "loan"}))


def figures(run):
    """Return all that a run says about each period, but for how its rows arrived."""
    return [period.model_dump_json(exclude=ABOUT_ARRIVAL) for period in stored(run).watch.periods]


def cut_at_random(frame, generator):
    """Return shuffled files that have every row between them, and many rows twice.

    A row that comes twice lacks its label on one of the two occasions.
    """
    count = generator.integers(2, 5)
    file_of_row = generator.integers(count, size=len(frame))
    second_file = np.where(generator.random(len(frame)) < 0.3, (file_of_row + 1) % count, -1)
    files = []
    for number in generator.permutation(count):
        again = frame[second_file == number].assign(y=None)
        files.append(
            pd.concat([frame[file_of_row == number], again]).sample(frac=1, random_state=0)
        )
    return files


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_ids", [True, False])
def test_the_order_and_the_cutting_of_files_change_no_figure(
    audit, audit_with_ids, tmp_path, has_ids, seed
):
    audit = audit_with_ids if has_ids else audit
    frame = month(12, 900, seed, times=1.6).assign(debt=lambda rows: rows.debt * 1.4)
    frame = with_ids(frame) if has_ids else frame
    whole = watch(audit, frame, tmp_path / "whole")
    for file in cut_at_random(frame, np.random.default_rng(seed)):
        last = watch(audit, file, tmp_path / "cut")
    assert figures(last) == figures(whole)
    assert counted(stored(last)).keys() == counted(stored(whole)).keys() != set()


def test_late_rows_join_their_month_beside_the_next_one(audit, tmp_path):
    january, february = month(12), month(13)
    whole = watch(audit, january, tmp_path / "whole")
    watch(audit, january[:1500], tmp_path / "late")
    late = watch(audit, pd.concat([february, january[1500:]]), tmp_path / "late")
    joined, following = stored(late).watch.periods
    assert (joined.rows, following.rows) == (2000, 2000)
    scores = RunFolder(whole.folder).scores()["m"]["predictions"][:, 0]
    is_bad = january.y == "bad"
    assert joined.metrics["roc_auc"].value == pytest.approx(roc_auc_score(is_bad, scores))
    assert joined.predicted == pytest.approx(scores.mean())


def test_two_stray_rows_do_not_replace_a_month_or_close_its_finding(audit, tmp_path):
    watch(audit, month(14, times=2), tmp_path)
    strays = month(14, 2, seed=1).assign(booked=pd.to_datetime(["2021-03-01", "2021-03-31"]))
    april = month(15).assign(y=None)
    model = stored(watch(audit, pd.concat([strays, april]), tmp_path))
    assert [period.rows for period in model.watch.periods] == [2002, 2000]
    assert counted(model)["calibration.level"].status == "fail"


def test_a_corrected_row_replaces_itself_if_it_has_an_id(audit_with_ids, tmp_path):
    right = with_ids(month(12))
    broken = watch(audit_with_ids, right.assign(income=right.income * 100), tmp_path)
    assert broken.verdict == "fail"
    corrected = watch(audit_with_ids, right, tmp_path)
    assert corrected.verdict == "pass"
    assert figures(corrected) == figures(watch(audit_with_ids, right, tmp_path / "alone"))


def test_equal_rows_without_ids_are_different_people_and_still_count_once(audit, tmp_path):
    frame = month(12, 500)
    twins = pd.concat([frame, frame[:200]])
    assert stored(watch(audit, twins, tmp_path)).watch.periods[0].rows == 700
    assert stored(watch(audit, twins, tmp_path)).watch.periods[0].rows == 700


def test_a_period_follows_the_date_as_written(audit, tmp_path):
    frame = month(12, 300).assign(booked="2021-01-31T23:30:00-05:00")
    (period,) = stored(watch(audit, frame, tmp_path)).watch.periods
    assert period.start == "2021-01-01"


def size_of(run):
    return sum(path.stat().st_size for path in run.folder.rglob("*") if path.is_file())


def rows_in_ledgers(run):
    return sum(len(pq.read_table(path)) for path in run.folder.glob("history/*.ledger.parquet"))


def test_a_row_is_stored_again_only_if_it_has_changed(audit, tmp_path):
    frame = month(12, 600)
    runs = [watch(audit, frame[:end], tmp_path) for end in (200, 400, 600, 600)]
    relabelled = frame.assign(y=frame.y.mask(frame.index < 50, frame.y.map({"good": "bad"})))
    runs.append(watch(audit, relabelled, tmp_path))
    turned_bad = (frame.y[:50] == "good").sum()
    assert [rows_in_ledgers(run) for run in runs] == [200, 200, 200, 0, turned_bad]


def test_a_run_stops_growing_with_the_number_of_earlier_ones(audit, tmp_path, monkeypatch):
    monkeypatch.setattr("xaudit.commands.monitor.history.timeline.MOST_EARLIER_PERIODS", 2)
    runs = [watch(audit, month(12 + number, 300), tmp_path) for number in range(6)]
    assert [len(stored(run).watch.periods) for run in runs] == [1, 2, 3, 3, 3, 3]
    assert size_of(runs[-1]) < 1.1 * size_of(runs[2])


def test_no_id_is_stored_and_its_hash_depends_on_the_audit(audit_with_ids, tmp_path):
    frame = with_ids(month(12, 300))
    other = opened(audited(tmp_path, with_ids(first_months(3, 300)), data={"id": "loan"}))
    keys = []
    for number, audit in enumerate([audit_with_ids, other]):
        run = watch(audit, frame, tmp_path / f"runs-{number}")
        tables = {path.suffixes[0]: pq.read_table(path) for path in run.folder.glob("history/*")}
        assert not any("L2101" in str(table.to_pydict()) for table in tables.values())
        keys.append(set(tables[".ledger"]["keys"].to_pylist()))
    assert len(keys[0]) == 300 and keys[0].isdisjoint(keys[1])


@pytest.mark.parametrize(
    ("settings", "true_to_rows"),
    [
        ({}, {"income", "age"}),
        ({"report": {"mask": ["income"]}}, {"age"}),
        ({"store_rows": False}, set()),
    ],
)
def test_inputs_are_kept_as_privately_as_the_audit_keeps_them(tmp_path, settings, true_to_rows):
    audit = opened(audited(tmp_path, first_months(3, 300), **settings))
    frame = month(12, 400)
    frame["income"], frame["age"] = np.arange(400) + 10, np.arange(400) / 10 + 20
    frame["debt"] = np.arange(400) / 20
    (path,) = watch(audit, frame, tmp_path / "runs").folder.glob("history/*.inputs.parquet")
    inputs = pq.read_table(path).to_pandas()
    # The three inputs rise together, so they stay correlated only if their rows are kept.
    with_debt = inputs[["column:income", "column:age"]].corrwith(inputs["column:debt"]).abs()
    assert {
        name.removeprefix("column:") for name in with_debt.index[with_debt > 0.2]
    } == true_to_rows
