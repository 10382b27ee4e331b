"""Monitoring runs as folders: their history, their mail, and the overview."""

import email
import email.policy
import json
import shutil
from datetime import date

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xaudit
from tests.commands.monitor.months import audited, month, watch
from tests.helpers import ROOT, cli, mixed, read_json, saved
from tests.report.mail.servers import PASSWORD, server
from tests.runs.signing.keys import needs_ssh, new_key
from xaudit.commands.monitor.judging.run_findings import stale_rows
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import approval


def changes(run):
    return {one["id"]: one["state"] for one in run.results["models"]["m"]["watch"]["changes"]}


def test_late_labels_replace_a_months_figures_and_keep_both(audit, tmp_path):
    first = watch(audit, month(12).drop(columns="y"), tmp_path)
    assert first.verdict == "pass" and first.results["models"]["m"]["metrics"] == {}
    watch(audit, month(13), tmp_path)
    (first.folder / "manifest.json").unlink()  # each run carries the trend forward
    late = watch(audit, month(12, times=2), tmp_path)
    january, february = late.results["models"]["m"]["periods"]
    assert (january["start"], january["labelled"], february["rows"]) == ("2021-01-01", 2000, 2000)
    assert [one["labelled"] for one in january["replaced"]] == [0]
    assert "Earlier figures that later runs replaced" in late.reports["m"].read_text()


def test_rows_without_dates_are_known_again_by_their_inputs(audit, tmp_path):
    first, second = (month(at).drop(columns="booked") for at in (12, 13))
    for frame in (first.drop(columns="y"), second, first[::-1]):
        periods = watch(audit, frame, tmp_path).results["models"]["m"]["periods"]
    assert [(one["labelled"], len(one["replaced"])) for one in periods] == [(2000, 1), (2000, 0)]


def test_a_finding_is_mailed_once_and_stays_open_until_it_passes(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", PASSWORD)
    months = [month(12), month(13, times=2), month(14, times=2), month(15).drop(columns="y")]
    months += [month(16, times=4), month(17, 20_000), month(18).assign(debt=np.nan)]
    with server(tmp_path) as (mailbox, settings):
        given = [f"email={json.dumps(settings)}", "email.when=[new, worse]"]
        runs = [watch(audit, frame, tmp_path, overrides=given) for frame in months]
    assert [run.verdict for run in runs] == ["pass", *["fail"] * 4, "pass", "fail"]
    states = [changes(run).get("calibration.level") for run in runs[:6]]
    assert states == [None, "new", "unchanged", "unchanged", "worse", "resolved"]
    mails = [
        email.message_from_bytes(m.content, policy=email.policy.default) for m in mailbox.received
    ]
    assert [one["Subject"].partition(": ")[2] for one in mails][:2] == [
        "new: calibration",
        "worse: calibration",
    ]
    assert len(mails) == 3 and "new: drift (debt)" in mails[2]["Subject"]


def test_rows_that_stop_arriving(audit, tmp_path):
    runs = [watch(audit, month(at, 500), tmp_path) for at in (12, 12, 13)]
    since = [run.results["models"]["m"]["watch"]["newest"] for run in runs]
    assert since[0] == since[1] < since[2]
    assert not list(stale_rows("2024-01-01", "2024-02-10", "month"))
    (finding,) = stale_rows("2024-01-01", "2024-02-20", "month")
    assert (finding.kind, finding.status) == ("stale", "warn")


@needs_ssh
def test_it_is_a_run_like_any_other(audit, tmp_path):
    signed, key = shutil.copytree(audit.run.path, tmp_path / "audit"), tmp_path / "key"
    signing = ["--key", key, "--role", "validator", "--decision"]
    new_key(key)
    cli("sign", signed, *signing, "approve", "--expires", "2999-01-01")
    rows, out = saved(month(12), tmp_path), tmp_path / "january"
    done = cli("monitor", signed, "--data", rows, "--out", out, "--fail-on", "warn")
    assert done.exit_code == 0 and "Approved by validator until 2999-01-01" in done.stdout
    assert "It still stands" in (out / "m.html").read_text()
    assert approval.assess(RunFolder(signed), "m", date(2999, 1, 2)).state == "expired"
    cli("sign", signed, *signing, "reject")
    later = tmp_path / "february"
    assert (
        cli("monitor", signed, "--data", rows, "--out", later, "--fail-on", "warn").exit_code == 3
    )
    for command in (
        ("render", out, "--out", tmp_path / "again"),
        ("sign", out, *signing, "approve"),
        ("verify", out),
        ("compare", signed, out),
        ("compare", out, later, "--out", tmp_path / "compared"),
    ):
        assert cli(*command).exit_code == 0
    assert (tmp_path / "again/m.html").read_bytes() == (out / "m.html").read_bytes()
    for command in (
        ("monitor", out, "--data", rows),
        ("reproduce", out),
        ("explain", out, "--rows", rows),
    ):
        assert cli(*command).exit_code == 2


@needs_ssh
def test_a_run_of_format_1(tmp_path):
    run, rows = ROOT / "tests/released/format-1/run", mixed(rows=2000, seed=1)
    sound, broken = (
        xaudit.monitor(run, frame, out=tmp_path / name / "run", model="boosted")
        for name, frame in (("a", rows), ("b", rows.assign(income=rows.income * 100)))
    )
    champion = xaudit.monitor(run, rows, out=tmp_path / "c" / "run")
    states = [one.results["monitoring"]["approval"]["state"] for one in (champion, sound)]
    assert sound.verdict == "pass" and states == ["approved", "unsigned"]
    assert broken.results["models"]["boosted"]["findings"][0]["id"] == "drift.unit:income"


def test_a_loaded_pipeline_gets_the_files_own_values_and_may_refuse_them(tmp_path):
    frame, later = month(0, 3000), month(1)
    levels = make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["income"]))
    model = make_pipeline(levels, LogisticRegression()).fit(frame[["region", "income"]], frame.y)
    joblib.dump(model, tmp_path / "model.joblib")
    folder = audited(tmp_path, frame, models={"m": {"path": "model.joblib"}}, split={"test": 1})
    run = xaudit.monitor(folder, saved(later, tmp_path, "later.csv"), out=tmp_path / "a")
    assert run.results["models"]["m"]["metrics"]["roc_auc"]["value"] == pytest.approx(
        roc_auc_score(later.y == "bad", model.predict_proba(later)[:, 0])
    )
    refused = xaudit.monitor(folder, later.replace({"east": "East"}), out=tmp_path / "b")
    found = refused.results["models"]["m"]
    assert (refused.exit_code, refused.verdict) == (4, "incomplete")
    assert "unknown categories" in found["failures"]["scoring"]
    assert "data_quality.unseen:region" in [one["id"] for one in found["findings"]]


def test_a_column_of_scores(tmp_path):
    frame, later = (month(at, 3000).assign(points=lambda f: 600 - f.income) for at in (0, 1))
    models = {"m": {"scores": "points", "threshold": 580}}
    folder = audited(tmp_path, frame, models=models, split={"test": 1}, threshold=None)
    run = xaudit.monitor(folder, later[["booked", "points", "y"]], out=tmp_path / "a")
    auc = run.results["models"]["m"]["metrics"]["roc_auc"]["value"]
    assert run.verdict == "pass" and auc == pytest.approx(
        roc_auc_score(later.y == "bad", later.points)
    )


def test_a_file_as_people_save_it_gives_the_same(audit, tmp_path):
    frame = month(12)
    typed = frame.assign(region=frame.region.str.upper(), y=frame.y.str.title()).rename(
        columns=str.upper
    )
    text = typed[typed.columns[::-1]].to_csv(
        index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    )
    odd = saved(f"January's applications\n\n{text}\n;;;;;;\n".encode("utf-16"), tmp_path)
    clean, other = (
        watch(audit, rows, tmp_path / name) for name, rows in (("a", frame), ("b", odd))
    )
    for key in ("metrics", "input_drift", "digest", "start", "groups"):
        assert (
            len({str(run.results["models"]["m"]["periods"][0][key]) for run in (clean, other)}) == 1
        )


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (month(12)[:0], "no rows"),
        (pd.DataFrame({"other": [1, 2]}), "has no column 'income'"),
        (month(12).replace({"bad": "defaulted"}), "has no class 'defaulted'"),
        (month(12).astype({"age": str}).replace({"30": "thirty"}), "'thirty' is not a number"),
        (month(12).assign(booked=np.nan), "no value for booked"),
    ],
)
def test_rows_that_cannot_be_used(audit, tmp_path, frame, message):
    done = cli(
        "monitor", audit.run.path, "--data", saved(frame, tmp_path), "--out", tmp_path / "out"
    )
    exit_code = 7 if frame.empty else 2  # An empty delivery is worth another try.
    assert done.exit_code == exit_code
    assert message in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_cluster_gives_the_local_figures(audit, tmp_path):
    (tmp_path / "rows").mkdir()
    for at in (12, 13, 14):
        saved(month(at), tmp_path / "rows", f"{at}.csv")
    with LocalCluster(1, 1, host="127.0.0.1", dashboard_address=None) as cluster:
        options = {"a": {}, "b": {"scheduler": cluster.scheduler_address}}
        runs = [watch(audit, tmp_path / "rows", tmp_path / n, **own) for n, own in options.items()]
    local, remote = (
        [p | {"seen": 0} for p in run.results["models"]["m"]["periods"]] for run in runs
    )
    assert local == remote and len(local) == 3


def test_the_overview(audit, tmp_path):
    folder = tmp_path / "<models>"
    shutil.copytree(audit.run.path, folder / "audit")
    shutil.copytree(ROOT / "tests/released/format-1/run", folder / "older/run")
    runs = [
        watch(audit, frame, folder) for frame in (month(12), month(13), month(14).assign(debt=0))
    ]
    (runs[1].folder / "results.json").write_text("{")
    done = cli("overview", folder, "--out", tmp_path / "all.html", "--days", 1)
    page = (tmp_path / "all.html").read_text()
    assert done.exit_code == 0 and "2 models, 1 overdue; 1 damaged run" in done.stdout
    assert "debt has collapsed" in page and "results.json: changed" in page
    assert 'href="%3Cmodels%3E/run-02/m.html"' in page
    assert read_json(runs[2].folder / "manifest.json")["started"][:10] in page
    assert cli("overview", folder, "--out", folder / "audit/all.html").exit_code == 2


def test_what_a_broken_feed_does_to_outcomes_follows_from_it(tmp_path):
    run, rows = ROOT / "tests/released/format-1/run", mixed(rows=3000, seed=1)
    broken = rows.assign(income=rows.income * 100)
    found = xaudit.monitor(run, broken, out=tmp_path / "run", model="boosted")
    causes = {f["id"]: f["follows"] for f in found.results["models"]["boosted"]["findings"]}
    assert causes["decay"] == causes["calibration.level"] == "drift.unit:income"


def test_a_finding_is_worse_when_it_fails_again_and_is_better_only_if_it_has_just_improved(
    audit, tmp_path
):
    months = [
        month(12 + step, 20_000, times=times) for step, times in enumerate([2, 1.2, 1.2, 1.7])
    ]
    states = [changes(watch(audit, frame, tmp_path))["calibration.level"] for frame in months]
    assert states == ["new", "better", "unchanged", "worse"]
