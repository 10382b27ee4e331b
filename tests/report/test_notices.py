"""A notice tells a person only what is true, and its sender hears of every doubt."""

import json
import re
import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, ROOT, cli, config_file, mixed, read_json, saved, text_in
from xaudit.commands.explain import notices
from xaudit.runs.folder import RunFolder

LOANS = pd.read_csv(ROOT / "configs/data/credit.csv")
# A model of `applications` decides "no" for the first, and "yes" for the second.
APPLICANTS = pd.DataFrame(
    {"ratio": [2.8963414634146342, -1.2345678912345], "age": [20, 70], "sex": ["f", "m"]}
)


def applications(rows=1500):
    """Return loan applications whose outcome depends on a ratio, on age and on sex."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"ratio": generator.normal(size=rows)})
    frame["age"] = generator.integers(18, 80, rows)
    frame["sex"] = generator.choice(["f", "m"], rows)
    signal = 2 * frame.ratio - (frame.age - 50) / 20 + (frame.sex == "f") - 0.5
    return frame.assign(y=np.where(signal + generator.logistic(size=rows) > 0, "no", "yes"))


def audit(folder, frame, **config):
    """Return the folder of a quick audit of a linear model."""
    path = config_file(folder, frame, models={"m": {"type": "linear"}}, **config)
    return xaudit.run(path, out=folder / "run", only=NO_EXPLAINER, jobs=1).folder


@pytest.fixture(scope="module")
def approvals(tmp_path_factory):
    """Return an audit that passes, whose positive class is the good one, without `adverse`."""
    return audit(tmp_path_factory.mktemp("approvals"), applications())


class Notified(NamedTuple):
    """What `xaudit explain --notice` did."""

    exit_code: int
    stdout: str
    stderr: str
    pages: dict[str, str]  # The body of each HTML file, by the file's stem.
    folder: Path


def notify(run, folder, *settings, rows=APPLICANTS):
    """Write notices for the rows into a new subfolder. Each setting is passed with `--set`."""
    out = folder / f"letters-{len(list(folder.iterdir()))}"
    flags = [f"--set={setting}" for setting in settings]
    result = cli("explain", run, "--rows", saved(rows, folder), "--notice", "--out", out, *flags)
    pages = {path.stem: path.read_text().partition("</style>")[2] for path in out.glob("*.html")}
    return Notified(result.exit_code, result.stdout, result.stderr, pages, out)


def test_without_adverse_there_is_no_notice(approvals, tmp_path):
    notified = notify(approvals, tmp_path)
    assert notified.exit_code == 2
    assert not notified.pages
    assert "--set adverse=no or --set adverse=yes" in " ".join(notified.stderr.split())


def test_the_decision_and_the_numbers_are_right_as_printed(approvals, tmp_path):
    notified = notify(approvals, tmp_path, "adverse=no", "notice.decisions={1: Welcome.}")
    refusal = notified.pages["notice-1"]
    assert "not in your favour" in refusal
    assert "Welcome." in notified.pages["notice-2"]
    assert "ratio: 2.896. That is higher than for most" in text_in(refusal)
    assert not re.search(r"\d\.\d{6}", refusal)
    assert "Before you" not in notified.stdout

    changed_rows = []
    for option in refusal.split("<ul>")[1:]:
        changes = dict(re.findall(r"<li>(\w+): (\S+) instead", option))
        changed_rows.append(APPLICANTS.iloc[0].to_dict() | changes)
    again = notify(approvals, tmp_path, "adverse=no", rows=pd.DataFrame(changed_rows))
    assert again.stdout.count(": yes") == len(changed_rows) > 0


def test_a_letter_is_a_draft_until_it_has_what_a_letter_needs(approvals, tmp_path):
    draft = notify(approvals, tmp_path, "adverse=no", "notice.sender=Example Bank")
    lacking = "notice.contact, notice.product, notice.decisions"
    assert "Draft: do not send" in draft.pages["notice-1"] and lacking in draft.pages["notice-1"]
    assert "marked as drafts" in draft.stdout
    staff_page = draft.pages["explanation"]
    assert "This page is for staff" in staff_page and "no sign-off" in staff_page

    words = {
        "sender": "Example <Bank>",
        "contact": "Write to loans@example.org.",
        "product": "a loan",
        "decisions": {"no": "We cannot lend.", "yes": "Welcome."},
        "reasons": {"ratio": "Your debts are high."},
        "levels": {"SEX": {"f": "female"}},
    }
    settings = ["adverse=no", f"notice={json.dumps(words)}", "report.units={age: years}"]
    final = notify(approvals, tmp_path, *settings, rows=APPLICANTS.assign(age=1))
    letter = final.pages["notice-1"]
    assert "Draft" not in letter and "as drafts" not in final.stdout and "line 2" not in letter
    for expected in [
        "Example &lt;Bank&gt;",
        f"{date.today():%B %Y}",
        "applying for a loan",
        "<li>Your debts are high.</li>",
        "age: 1 year.</strong> That is lower than",
        "sex: female.",
        "Write to loans@example.org.",
    ]:
        assert expected in letter


def test_a_number_is_compared_with_approved_people_only_if_their_value_would_help(tmp_path):
    """A few large incomes lift the mean far above the median, and the applicant lies between."""
    generator = np.random.default_rng(0)
    frame = applications().assign(income=generator.lognormal(0, 1.2, 1500).round(2))
    is_refused = 2 * frame.ratio - 0.4 * frame.income + generator.logistic(size=1500) > 1
    frame["y"] = np.where(is_refused, "no", "yes")
    run = audit(tmp_path, frame, adverse="no", checks={"monotone": {"income": "decreasing"}})
    income = round((frame.income.median() + frame.income.mean()) / 2, 2)
    notified = notify(run, tmp_path, rows=APPLICANTS.assign(income=income, ratio=1.0))
    letter = text_in(notified.pages["notice-1"])
    assert f"income: {income}." in letter and f"income: {income}. That is" not in letter
    assert "That is higher than" in letter and "declared direction" not in notified.stdout


@pytest.mark.parametrize(
    ("unit", "written"),
    [("$", "$2.896"), ("€", "2.896 €"), ("$10,000", "$28,963.41")],
)
def test_an_amount_is_written_as_people_write_it(approvals, tmp_path, unit, written):
    notified = notify(
        approvals, tmp_path, "adverse=no", f"report.units={json.dumps({'ratio': unit})}"
    )
    assert f"ratio: {written}.<" in notified.pages["notice-1"]


def test_a_reason_that_weighs_next_to_nothing_is_not_given(approvals, tmp_path):
    """At 45, age counts a little against a person, and a ratio of 9 a hundred times as much."""
    rows = APPLICANTS.assign(age=45, ratio=[9, 0.5], sex="m")
    pages = notify(approvals, tmp_path, "adverse=no", rows=rows).pages
    assert "age: 45." not in pages["notice-1"] and "age: 45." in pages["notice-2"]


@pytest.mark.parametrize(("direction", "is_doubted"), [("increasing", True), ("decreasing", False)])
def test_the_sender_hears_of_a_reason_against_its_declared_direction(
    direction, is_doubted, tmp_path
):
    """The direction is that of the class "yes", and a high ratio truly leads to "no"."""
    checks = {"monotone": {"ratio": direction}}
    run = audit(tmp_path, applications(), data={"positive": "yes"}, checks=checks)
    notified = notify(run, tmp_path, "adverse=no")
    assert ("a higher ratio is given as a reason in notice-1" in notified.stdout) == is_doubted
    assert ("Do not send the letters yet" in notified.pages["explanation"]) == is_doubted


def test_words_for_a_class_that_does_not_exist_are_refused(approvals, tmp_path):
    notified = notify(approvals, tmp_path, "adverse=no", "notice.decisions={declined: Sorry.}")
    assert notified.exit_code == 2
    assert "no class 'declined'" in notified.stderr


def test_a_template_can_write_the_notice_in_another_language(approvals, tmp_path):
    (tmp_path / "de").mkdir()
    template = (
        '{% extends "notice-base.html.j2" %}'
        "{% block letter %}Gründe: {{ reasons | length }}{% endblock %}"
    )
    saved(template, tmp_path / "de", "notice.html.j2")
    notified = notify(approvals, tmp_path, "adverse=no", f"report.templates={tmp_path}/de")
    assert "Gründe: " in notified.pages["notice-1"]


@pytest.mark.slow
def test_a_notice_has_the_reasons_in_the_users_words_and_changes_that_work(credit, tmp_path):
    rows = LOANS[(LOANS.Records == "yes") & LOANS.Income.notna()][:6]
    words = {"reasons": {"records": "Arrears <on file>"}, "decisions": {"bad": "We cannot lend."}}
    notified = notify(credit.folder, tmp_path, f"notice={json.dumps(words)}", rows=rows)
    cases = read_json(notified.folder / "explanation.json")["explanations"]["cases"]["cases"]

    changed_rows = []
    for case in cases:
        page = notified.pages[f"notice-{case['row'] + 1}"]
        assert not re.search("log-odds|SHAP|probability", page)
        if case["decision"] == "good":
            assert "is in your favour" in page
            assert "<li>" not in page
            continue
        reasons, options = page.split("What would have led to another decision")
        assert "We cannot lend." in page
        assert "Arrears &lt;on file&gt;" in reasons
        assert 1 <= reasons.count("<li>") <= 4
        for option in options.split("<ul>")[1:]:
            changes = dict(re.findall(r"<li>(\w+): (\w+)", option.replace(",", "")))
            assert not changes.keys() & {"Age", "Marital", "Records"}
            changed_rows.append(rows.iloc[case["row"]].to_dict() | changes)

    again = notify(credit.folder, tmp_path, rows=pd.DataFrame(changed_rows))
    assert again.stdout.count(": good") == len(changed_rows) > 2


@pytest.mark.slow
def test_a_regression_has_no_notice(tmp_path):
    notified = notify(audit(tmp_path, mixed("regression")), tmp_path, rows=mixed()[:1])
    assert notified.exit_code == 2
    assert "needs a decision" in notified.stderr


@pytest.mark.slow
def test_of_three_classes_none_is_called_favourable(tmp_path):
    frame = mixed("multiclass")
    notified = notify(audit(tmp_path, frame, adverse="top"), tmp_path, rows=frame[:12])
    assert all(f": {name} " in notified.stdout for name in ("low", "mid", "top"))
    letters = "".join(page for name, page in notified.pages.items() if name != "explanation")
    assert "The decision is: mid." in letters
    assert not re.search("(is|be) in your favour", letters)


@pytest.mark.slow
def test_the_sender_hears_of_protected_traits_and_a_failed_audit(tmp_path):
    data = {"derived": {"youth": "100 / age"}}
    run = audit(tmp_path, applications(), data=data, checks={"protected": ["sex", "age"]})
    only_age_may_change = "explain.counterfactuals={change_protected: true, immutable: [ratio]}"
    rows = APPLICANTS.assign(ratio=[0.1, -2])
    settings = ["adverse=no", "checks.protected=[]", only_age_may_change]
    notified = notify(run, tmp_path, *settings, rows=rows)
    for text in (notified.stdout, notified.pages["explanation"]):
        assert "failed its audit, on fairness" in text
        assert "sex, which is a protected trait, is given as a reason in notice-1.html." in text
        assert "a change of age, which is a protected trait, is suggested in notice-1" in text
    assert "protected" not in notified.pages["notice-1"]


@pytest.mark.slow
def test_what_is_derived_from_a_trait_or_goes_into_it_counts_too(tmp_path):
    def with_birthday(frame):
        return frame.assign(year=2020 - frame.age, month=1, day=1).drop(columns="age")

    parts = ["year", "month", "day"]
    data = {"dates": {"born": parts}, "drop": parts, "derived": {"risk": "2 * ratio"}}
    checks = {"protected": ["year", "risk"]}
    run = audit(tmp_path, with_birthday(applications()), data=data, checks=checks)
    notified = notify(run, tmp_path, "adverse=no", rows=with_birthday(APPLICANTS))
    assert "born, which is derived from the protected trait year, is given" in notified.stdout
    assert "ratio, which goes into the protected trait risk, is given" in notified.stdout


def test_the_sender_hears_of_an_incomplete_audit(approvals):
    run = RunFolder(approvals)
    run.results.models["m"] = run.results.models["m"].model_copy(update={"verdict": "incomplete"})
    sender = notices.Sender(run, run.config, "m")
    assert sender.cautions([])[0] == "Before you send: the audit of the model 'm' is incomplete."


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
def test_the_sender_hears_when_the_approval_is_gone(approvals, tmp_path, monkeypatch):
    run = shutil.copytree(approvals, tmp_path / "run")
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    sign = ["sign", run, "--key", key, "--role", "validator", "--decision"]
    today = datetime.now(UTC)
    assert cli(*sign, "approve", "--expires", f"{today + timedelta(5):%F}").exit_code == 0
    assert "Before you" not in notify(run, tmp_path, "adverse=no").stdout

    class NextYear(datetime):
        @classmethod
        def now(cls, tz=None):
            return today + timedelta(365)

    monkeypatch.setattr(notices, "datetime", NextYear)
    assert "The approval by validator ended" in notify(run, tmp_path, "adverse=no").stdout

    assert cli(*sign, "reject").exit_code == 0
    notified = notify(run, tmp_path, "adverse=no")
    assert "rejected by validator" in notified.stdout
    assert "rejected by validator" in notified.pages["explanation"]
