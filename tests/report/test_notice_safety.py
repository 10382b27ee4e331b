"""A notice says nothing that was guessed, and its sender hears of every doubt."""

import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, config_file, mixed, saved
from xaudit.commands.explain import notices
from xaudit.core import wording
from xaudit.runs.folder import RunFolder

LINEAR = {"m": {"type": "linear"}}
APPLICANTS = pd.DataFrame(
    {"ratio": [2.8963414634146342, -1.2345678912345], "age": [20, 70], "sex": ["f", "m"]}
)


def audited(folder, frame, **config):
    path = config_file(folder, frame, models=LINEAR, **config)
    return xaudit.run(path, out=folder / "run", only=NO_EXPLAINER, jobs=1).folder


def applications(rows=1500):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"ratio": generator.normal(size=rows)})
    frame["age"] = generator.integers(18, 80, rows)
    frame["sex"] = generator.choice(["f", "m"], rows)
    signal = 2 * frame.ratio - (frame.age - 50) / 20 + (frame.sex == "f") - 0.5
    return frame.assign(y=np.where(signal + generator.logistic(size=rows) > 0, "no", "yes"))


@pytest.fixture(scope="module")
def approvals(tmp_path_factory):
    """A model that passes, whose positive class is the good one, without `adverse`."""
    return audited(tmp_path_factory.mktemp("approvals"), applications())


def notify(run, folder, *settings, rows=APPLICANTS):
    flags = [flag for setting in settings for flag in ("--set", setting)]
    out = folder / f"letters-{len(list(folder.iterdir()))}"
    done = cli("explain", run, "--rows", saved(rows, folder), "--notice", "--out", out, *flags)
    pages = {path.stem: path.read_text().partition("</style>")[2] for path in out.glob("*.html")}
    return done, pages


def test_without_adverse_there_is_no_notice(approvals, tmp_path):
    done, pages = notify(approvals, tmp_path)
    assert done.exit_code == 2 and not pages
    assert "--set adverse=no or --set adverse=yes" in " ".join(done.stderr.split())


def test_the_decision_and_the_numbers_are_right_as_printed(approvals, tmp_path):
    done, pages = notify(approvals, tmp_path, "adverse=no", "notice.decisions={1: Welcome.}")
    assert "not in your favour" in pages["notice-1"] and "Welcome." in pages["notice-2"]
    assert "ratio (on record: 2.896)" in pages["notice-1"] and "Before you" not in done.stdout
    assert not re.search(r"\d\.\d{6}", pages["notice-1"])
    options = pages["notice-1"].split("<ul>")[1:]
    changed = [
        APPLICANTS.iloc[0].to_dict() | dict(re.findall(r"<li>(\w+): (\S+) instead", option))
        for option in options
    ]
    done, _ = notify(approvals, tmp_path, "adverse=no", rows=pd.DataFrame(changed))
    assert done.stdout.count(": yes") == len(options) > 0


def test_words_for_a_class_that_does_not_exist_are_refused(approvals, tmp_path):
    done, _ = notify(approvals, tmp_path, "adverse=no", "notice.decisions={declined: Sorry.}")
    assert done.exit_code == 2 and "no class 'declined'" in done.stderr


def test_of_three_classes_none_is_called_favourable(tmp_path):
    run = audited(tmp_path, frame := mixed("multiclass"), adverse="top")
    done, pages = notify(run, tmp_path, rows=frame[:12])
    assert all(f": {name} " in done.stdout for name in ("low", "mid", "top"))
    letters = "".join(page for name, page in pages.items() if name != "explanation")
    assert "The decision is: mid." in letters and not re.search("(is|be) in your favour", letters)


def test_the_sender_hears_of_protected_traits_and_a_failed_audit(tmp_path):
    data = {"derived": {"youth": "100 / age"}}
    run = audited(tmp_path, applications(), data=data, checks={"protected": ["sex", "age"]})
    free = "explain.counterfactuals={change_protected: true, immutable: [ratio]}"
    rows = APPLICANTS.assign(ratio=[0.1, -2])
    done, pages = notify(run, tmp_path, "adverse=no", "checks.protected=[]", free, rows=rows)
    for told in (done.stdout, pages["explanation"]):
        assert "failed its audit, on fairness" in told
        assert "sex, which is a protected trait, is given as a reason in notice-1.html." in told
        assert "a change of age, which is a protected trait, is suggested in notice-1" in told
    assert "protected" not in pages["notice-1"]


def test_what_comes_of_a_trait_or_goes_into_it_counts_too(tmp_path):
    def born(frame):
        return frame.assign(year=2020 - frame.age, month=1, day=1).drop(columns="age")

    parts = ["year", "month", "day"]
    data = {"dates": {"born": parts}, "drop": parts, "derived": {"risk": "2 * ratio"}}
    checks = {"protected": ["year", "risk"]}
    run = audited(tmp_path, born(applications()), data=data, checks=checks)
    told = notify(run, tmp_path, "adverse=no", rows=born(APPLICANTS))[0].stdout
    assert "born, which is derived from the protected trait year, is given" in told
    assert "ratio, which goes into the protected trait risk, is given" in told


def test_the_sender_hears_of_an_incomplete_audit(approvals):
    run = RunFolder(approvals)
    run.results.models["m"] = run.results.models["m"].model_copy(update={"verdict": "incomplete"})
    sender = notices.Sender(run, run.config, "m")
    assert sender.cautions([]) == ["Before you send: the audit of the model 'm' is incomplete."]


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
def test_the_sender_hears_when_the_approval_is_gone(approvals, tmp_path, monkeypatch):
    run = shutil.copytree(approvals, tmp_path / "run")
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "k"], check=True
    )
    signing = "sign", run, "--key", tmp_path / "k", "--role", "validator", "--decision"
    today = datetime.now(UTC)
    assert cli(*signing, "approve", "--expires", f"{today + timedelta(5):%F}").exit_code == 0
    assert "Before you" not in notify(run, tmp_path, "adverse=no")[0].stdout

    class NextYear(datetime):
        @classmethod
        def now(cls, tz=None):
            return today + timedelta(365)

    monkeypatch.setattr(notices, "datetime", NextYear)
    assert "The approval by validator ended" in notify(run, tmp_path, "adverse=no")[0].stdout
    assert cli(*signing, "reject").exit_code == 0
    done, pages = notify(run, tmp_path, "adverse=no")
    assert all("rejected by validator" in told for told in (done.stdout, pages["explanation"]))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.8963414634146342, "1.896"),
        (123456.789, "123,456.79"),
        (2019.0, "2019"),
        (0.000012345678, "0.00001235"),
        (0.1 + 0.2, "0.3"),
        (-1e-17, "0"),
        (3e16, "30,000,000,000,000,000"),
    ],
)
def test_a_letters_numbers(value, text):
    assert wording.in_full(round(value, wording.letter_decimals(value))) == text
