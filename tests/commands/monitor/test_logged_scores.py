"""Monitoring holds the scores that production logged against the audited model's."""

import email
from email.policy import default

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import xaudit
from tests.commands.monitor.months import audited, counted, examined, month, opened
from tests.helpers import cli, saved, text_in
from xaudit.report.pages.monitoring import NO_HISTORY

INPUTS = ["income", "age"]
MODEL = LogisticRegression().fit(month(0, 3000)[INPUTS], month(0, 3000).y)


def logged(frame):
    """Production logs the model's second class, good, although bad is the one explained."""
    return frame.assign(score=MODEL.predict_proba(frame[INPUTS])[:, 1].round(4))


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logged")
    joblib.dump(MODEL, folder / "model.joblib")
    models = {"m": {"path": "model.joblib", "logged": "score"}}
    return opened(audited(folder, logged(month(1, 3000)), models=models, split={"test": 1}))


def parity_of(model):
    (finding,) = (finding for finding in model.findings if finding.check == "parity")
    return finding


@pytest.mark.parametrize(
    "write",
    [
        lambda score: score,
        lambda score: score.astype("float32").astype(str),
        lambda score: score.mask(score.index % 3 == 0),
    ],
    ids=["as in the audit", "as text", "with gaps"],
)
def test_the_models_own_scores_pass(audit, write):
    rows = logged(month(12))
    assert parity_of(examined(audit, rows.assign(score=write(rows.score)))).status == "pass"


@pytest.mark.parametrize(
    ("write", "finding"),
    [
        (lambda score: score.to_numpy()[::-1], "parity"),
        (lambda score: (1 - score).round(4), "parity"),
        (lambda score: score.mask(score.index == 7, 0.1234), "parity"),
        (lambda score: 1.0, "parity.coarse"),
        (lambda score: np.nan, "parity.unlogged"),
    ],
    ids=["noise", "the other class", "one row", "a constant", "nothing"],
)
def test_other_scores_are_a_finding(audit, write, finding):
    rows = logged(month(12))
    raised = counted(examined(audit, rows.assign(score=write(rows.score))))
    assert [key for key in raised if key.startswith("parity")] == [finding]
    assert raised[finding].status == ("fail" if finding == "parity" else "warn")


def test_the_rows_that_differ_are_counted_and_named_by_line(audit, tmp_path):
    (tmp_path / "rows").mkdir()
    frames = [logged(month(12, 3000, seed)) for seed in (0, 1)]
    frames[1].loc[frames[1].region == "east", "score"] = 0.0123
    for name, frame in zip("ab", frames):
        saved(frame, tmp_path / "rows", f"{name}.csv")
    run = xaudit.monitor(audit.run.path, tmp_path / "rows", out=tmp_path / "run")
    parity = run.results["models"]["m"]["periods"][0]["parity"]
    changed = frames[1].index[frames[1].region == "east"]
    assert (run.verdict, parity["rows"], parity["differing"]) == ("fail", 6000, len(changed))
    worst = changed[MODEL.predict_proba(frames[1].loc[changed, INPUTS])[:, 1].argmax()]
    assert parity["worst"][0]["id"] == f"line {worst + 2} of b.csv"
    assert "Parity with production in" in run.reports["m"].read_text()


def test_suspects_come_from_the_sampled_rows_own_scores(audit):
    rows = logged(month(12, 9000))
    rows.loc[rows.age > 73, "score"] = 0.0123
    (period,) = examined(audit, rows).watch.periods
    suspect = period.parity.suspects[0]
    assert suspect.feature == "age" and suspect.share > 0.9 and suspect.elsewhere < 0.02


def test_a_mismatch_stays_open_through_months_that_cannot_show_it(audit, tmp_path):
    months = [month(12).assign(score=0.1234), month(13), month(14).assign(score=np.nan)]
    for number, rows in enumerate([*months, logged(month(15))]):
        run = xaudit.monitor(audit.run.path, rows, out=tmp_path / str(number))
        assert ("parity" in run.results["models"]["m"]["watch"]["open"]) == (number < 3)


@pytest.mark.parametrize(
    ("edit", "sentence"),
    [
        (lambda f: f.drop(columns="y"), "Outcomes were not tested: the rows have no column y."),
        (lambda f: f.assign(y=None), "Outcomes were not tested: no row has a label."),
        (
            lambda f: pd.concat([f, logged(month(13)).assign(y=None)]),
            "Outcomes were not tested in 2021-02: no row has a label.",
        ),
        (lambda f: f.drop(columns="score"), "were not checked: the rows have no column score."),
    ],
)
def test_what_was_not_tested_opens_the_summary_the_page_and_the_mail(
    audit, tmp_path, edit, sentence
):
    rows = saved(edit(logged(month(12))), tmp_path)
    done = cli("monitor", audit.run.path, "--data", rows, "--out", tmp_path / "run")
    lines = [line for line in done.stdout.splitlines() if line.strip() != NO_HISTORY]
    assert done.exit_code == 0 and sentence in lines[1]
    verdict_box = (tmp_path / "run/m.html").read_text().split('id="verdict"')[1].split("</div>")[0]
    assert sentence in text_in(verdict_box)
    mail = email.message_from_bytes((tmp_path / "run/report.eml").read_bytes(), policy=default)
    assert sentence in "\n".join(mail.get_body(["plain"]).get_content().splitlines()[:5])
