"""Labels that come in a table of their own give the figures of rows that came with their labels."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import xaudit
from tests.commands.monitor.months import first_months, for_task
from tests.helpers import cli, saved
from tests.operations.surroundings import keyed, keyed_audit, loans, outcomes, periods_of
from xaudit.runs.folder import RunFolder

FIGURES = ("rows", "labelled", "metrics", "levels", "predicted", "lead")


def figures(run):
    return {
        start: {key: period.get(key) for key in FIGURES}
        for start, period in periods_of(run).items()
    }


def account(run):
    return run.results["monitoring"]["labels"]


def unlabelled(audit, folder, *frames, drop=("y",), **options):
    """Monitor each frame without its labels, and return the last run."""
    for number, frame in enumerate(frames):
        out = folder / f"rows-{number}"
        run = xaudit.monitor(audit, frame.drop(columns=list(drop)), out=out, **options)
    return run


def test_late_labels_give_the_figures_and_findings_of_prompt_ones(audit, tmp_path):
    january, february = loans(12), loans(13, times=3)
    unlabelled(audit, tmp_path, january[:400], january[400:], february)
    late = xaudit.monitor(audit, labels=outcomes(january, february), out=tmp_path / "late")
    prompt = xaudit.monitor(audit, pd.concat([january, february]), out=tmp_path / "other/run")
    assert figures(late) == figures(prompt) and late.verdict == prompt.verdict == "fail"
    assert set(late.findings.id) == set(prompt.findings.id)
    assert account(late)["new"] == 1800 and "came again" not in str(late.results["monitoring"])

    scored = xaudit.monitor(audit, february, out=tmp_path / "third/run")
    scores = RunFolder(scored.folder).scores()["m"]["predictions"][:, 0]
    expected = roc_auc_score(february.y == "bad", scores)
    auc = periods_of(late)["2021-02-01"]["metrics"]["roc_auc"]["value"]
    assert auc == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "data", "late_columns"),
    [
        ("regression", {}, ["y"]),
        ("multiclass", {}, ["y"]),
        ("counts", {"distribution": "poisson", "exposure": "years"}, ["y"]),
        ("counts", {"distribution": "poisson", "exposure": "years"}, ["y", "years"]),
    ],
)
def test_every_task_takes_late_labels(task, data, late_columns, tmp_path):
    unused = ["sex", "w", *([] if data else ["years"])]
    frame = keyed(for_task(task, first_months(12, 200)), "dev")
    audit = keyed_audit(tmp_path, frame, data | {"drop": unused}, adverse=None, threshold=None)
    rows = for_task(task, loans(12, 500))
    unlabelled(audit, tmp_path / "runs", rows, drop=late_columns)
    late = xaudit.monitor(audit, labels=rows[["id", *late_columns]], out=tmp_path / "runs/late")
    assert figures(late) == figures(xaudit.monitor(audit, rows, out=tmp_path / "prompt/run"))


def test_only_the_periods_whose_labels_change_are_judged_and_stored(audit, tmp_path):
    january, february = loans(12), loans(13)
    unlabelled(audit, tmp_path, january, february)
    xaudit.monitor(audit, labels=outcomes(january), out=tmp_path / "first")
    february_too = xaudit.monitor(audit, labels=outcomes(january, february), out=tmp_path / "next")
    assert (account(february_too)["new"], account(february_too)["known"]) == (900, 900)
    assert not list(february_too.folder.glob("history/*2021-01*"))

    january.loc[:9, "y"] = january.y[:10].map({"bad": "good", "good": "bad"})
    corrected = xaudit.monitor(audit, labels=outcomes(january, february), out=tmp_path / "last")
    assert account(corrected)["corrected"] == 10
    assert len(pd.read_parquet(next(corrected.folder.glob("history/*.ledger.parquet")))) == 10
    both = xaudit.monitor(audit, pd.concat([january, february]), out=tmp_path / "other/run")
    assert figures(corrected) == figures(both)


def test_ids_that_match_nothing_are_reported_and_never_stored(audit, tmp_path):
    january = loans(12)
    unlabelled(audit, tmp_path, january)
    strangers = pd.DataFrame({"id": ["stranger-1", "stranger-2"], "y": "bad"})
    table = pd.concat([january[["id", "y"]], strangers]).rename(columns=str.upper)
    labels = saved("Outcomes, May\n\n" + table.to_csv(index=False, sep=";"), tmp_path, "late.csv")
    done = cli("monitor", audit, "--labels", labels, "--out", tmp_path / "late")
    assert "No monitored row matches 2 ids, the first of them on line 904" in done.stdout
    assert "'stranger-1'" in done.stderr
    stored = [path.read_bytes() for path in (tmp_path / "late").rglob("*") if path.is_file()]
    assert not any(b"stranger" in content for content in stored)


def test_labels_that_cannot_be_joined_are_refused_with_the_cause(audit, tmp_path):
    january = loans(12)
    table = january[["id", "y"]]
    with pytest.raises(xaudit.DataError, match="no monitored rows"):
        xaudit.monitor(audit, labels=table, out=tmp_path / "late")
    unlabelled(audit, tmp_path, january)
    both_ways = pd.DataFrame({"id": "m12-5", "y": ["bad", "good"]})
    for labels, cause in [
        (pd.concat([table, both_ways]), "conflicting outcomes for 1 id.*'m12-5'"),
        (table.assign(id="x" + table.id), "None of its ids match"),
        (table.rename(columns={"y": "outcome"}), "no column 'y'"),
        (table.assign(y="maybe"), "maybe"),
    ]:
        with pytest.raises(xaudit.DataError, match=cause):
            xaudit.monitor(audit, labels=labels, out=tmp_path / "late")
    twice = xaudit.monitor(audit, labels=pd.concat([table, table]), out=tmp_path / "late")
    assert account(twice)["new"] == 900
    assert cli("monitor", audit, "--labels", tmp_path / "absent.csv").exit_code == 7


def test_an_id_of_several_months_needs_its_date(audit, tmp_path):
    january, february = loans(12), loans(13)
    february.loc[:99, "id"] = january.id[:100]
    unlabelled(audit, tmp_path, january, february)
    vague = xaudit.monitor(audit, labels=outcomes(january), out=tmp_path / "vague")
    assert (account(vague)["new"], account(vague)["ambiguous"]) == (800, 100)
    assert "several monitored rows were left out: 100 outcomes" in vague.summary
    both = pd.concat([january, february])
    dated = xaudit.monitor(audit, labels=both[["id", "booked", "y"]], out=tmp_path / "dated")
    assert figures(dated) == figures(xaudit.monitor(audit, both, out=tmp_path / "other/run"))


def test_young_labels_wait_for_their_window(audit, tmp_path):
    months = [loans(12), loans(13), loans(15)]
    window = ["data.outcome_window=2 months"]
    unlabelled(audit, tmp_path, *months, overrides=window)
    late = xaudit.monitor(audit, labels=outcomes(*months), out=tmp_path / "late", overrides=window)
    assert [period["labelled"] for period in periods_of(late).values()] == [900, 900, 0]


def test_rows_and_labels_come_in_one_run_and_from_a_query(audit, tmp_path, monkeypatch):
    january, february = loans(12), loans(13)
    unlabelled(audit, tmp_path, january)
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        outcomes(january, february[:450]).to_sql("outcomes", connection, index=False)
    monkeypatch.setenv("BANK", f"sqlite:///{tmp_path}/bank.db")
    run = xaudit.monitor(
        audit,
        february.drop(columns="y"),
        labels="sql:select id, y from outcomes order by id",
        overrides=["data.sql.url_env=BANK"],
        out=tmp_path / "both",
    )
    assert [period["labelled"] for period in periods_of(run).values()] == [900, 450]


def test_private_and_undated_rows_take_labels_too(tmp_path):
    frame = keyed(first_months(12, 200), "dev").drop(columns="booked")
    audit = keyed_audit(tmp_path, frame, {"date": None}, store_rows=False)
    files = [loans(12, 600).drop(columns="booked"), loans(13, 4).drop(columns="booked")]
    unlabelled(audit, tmp_path / "runs", *files)
    late = xaudit.monitor(audit, labels=outcomes(*files), out=tmp_path / "runs/late")
    assert [period["labelled"] for period in periods_of(late).values()] == [600, 4]
    prompt = xaudit.monitor(audit, files[0], out=tmp_path / "prompt/run")
    assert next(iter(figures(late).values())) == next(iter(figures(prompt).values()))
