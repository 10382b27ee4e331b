"""The same command given again, a feed that is late, and what a scheduler reads of the outcome."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, config_file, mixed, process, saved
from tests.operations.surroundings import loans, periods_of, subjects
from xaudit.core.store import run_folder, user_folders


class Killed(BaseException):
    """Stands for the end of the process, which no handler of errors sees."""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def monitoring(audit, tmp_path, settings=None, **options):
    """Return the arguments that monitor a month in which the risk has tripled."""
    rows = saved(loans(12, times=3, **options), tmp_path, "rows.csv")
    email = ["--set", f"email={json.dumps(settings)}"] if settings else []
    return ["monitor", audit, "--data", rows, "--out", tmp_path / "runs/january", *email]


def test_a_retry_gives_the_outcome_again_and_mails_nothing(audit, mail, tmp_path):
    mailbox, settings = mail
    command = [*monitoring(audit, tmp_path, settings), "--fail-on", "fail"]
    first = cli(*command)
    before = contents(tmp_path / "runs")
    second = cli(*command)
    assert (first.exit_code, second.exit_code) == (3, 3)
    assert "already holds this run" in second.stdout and "already" not in first.stdout
    assert contents(tmp_path / "runs") == before and len(mailbox.received) == 1


def test_a_retry_sends_what_was_not_delivered(audit, mail, tmp_path):
    mailbox, settings = mail
    settings |= {"to": ["risk@example.org", "busy@example.org"], "retries": 0}
    mailbox.busy_for = 1
    command = monitoring(audit, tmp_path, settings)
    assert [cli(*command).exit_code for _ in range(3)] == [5, 0, 0]
    recipients = [envelope.rcpt_tos for envelope in mailbox.received]
    assert recipients == [["risk@example.org"], ["busy@example.org"]]


def test_a_kill_before_the_run_is_written_does_not_double_its_mail(
    audit, mail, tmp_path, monkeypatch
):
    mailbox, settings = mail
    command = monitoring(audit, tmp_path, settings)

    def die(*arguments):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(run_folder, "write", die)
        cli(*command)
    assert cli(*command).exit_code == 0 and len(mailbox.received) == 1


def test_other_rows_settings_or_damage_are_refused_without_mail(audit, mail, tmp_path):
    mailbox, settings = mail
    command = monitoring(audit, tmp_path, settings)
    cli(*command)
    refused = [cli(*command, "--set", "checks.limits.drift=0.5")]
    refused.append(cli(*monitoring(audit, tmp_path, settings, seed=1)))
    (tmp_path / "runs/january/m.html").write_text("edited")
    refused.append(cli(*monitoring(audit, tmp_path, settings)))
    assert [(done.exit_code, "never overwritten" in done.stderr) for done in refused] == [
        (2, True)
    ] * 3
    assert len(mailbox.received) == 1


def test_an_audit_is_retried_only_for_the_same_request(tmp_path):
    config = config_file(tmp_path, mixed())
    first = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER)
    again = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER)
    assert (first.is_retry, again.is_retry) == (False, True)
    assert (again.verdict, again.reports, again.news) == (first.verdict, first.reports, first.news)
    for other in ({"only": ["shap"]}, {"overrides": ["seed=1"]}, {"force": True}):
        with pytest.raises(xaudit.ConfigError, match="never overwritten"):
            xaudit.run(config, out=tmp_path / "run", **{"only": NO_EXPLAINER} | other)


def test_a_retry_that_overlaps_the_first_attempt_waits_for_it(audit, mail, tmp_path):
    mailbox, settings = mail
    command = monitoring(audit, tmp_path, settings)
    with ThreadPoolExecutor(2) as pool:
        attempts = list(pool.map(lambda _: process(*command, "--json"), range(2)))
    assert sorted(json.loads(done.stdout)["is_retry"] for done in attempts) == [False, True]
    assert len(mailbox.received) == 1


def test_a_late_feed_has_its_own_exit_code_and_is_mailed_once(audit, mail, tmp_path):
    mailbox, settings = mail
    command = monitoring(audit, tmp_path, settings)
    (tmp_path / "rows.csv").rename(tmp_path / "on-its-way.csv")
    assert [cli(*command).exit_code for _ in range(3)] == [7, 7, 7]
    (tmp_path / "on-its-way.csv").rename(tmp_path / "rows.csv")
    assert cli(*command).exit_code == 0
    assert [subject.split()[0] for subject in subjects(mailbox)] == ["[incomplete]", "[fail]"]
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["january"]


def test_rows_that_have_arrived_and_are_unusable_are_not_waited_for(audit, tmp_path):
    rows = saved(loans(12).assign(booked="9999-12-31"), tmp_path, "rows.csv")
    assert cli("monitor", audit, "--data", rows, "--out", tmp_path / "run").exit_code == 2


def test_json_has_the_outcome_or_the_error(audit, tmp_path):
    done = cli(*monitoring(audit, tmp_path), "--json", "--fail-on", "warn")
    outcome = json.loads(done.stdout)
    assert outcome["exit_code"] == done.exit_code == 3 and outcome["verdict"] == "fail"
    assert Path(outcome["reports"]["m"]).is_file() and outcome["earlier_runs"] == 0
    changes = {finding["id"]: finding["change"] for finding in outcome["models"]["m"]["findings"]}
    assert any(key.startswith("calibration") and change == "new" for key, change in changes.items())

    done = cli("monitor", audit, "--data", tmp_path / "absent.csv", "--json")
    outcome = json.loads(done.stdout)
    assert (outcome["exit_code"], outcome["verdict"], outcome["folder"]) == (7, "incomplete", None)
    assert "absent.csv" in outcome["error"]


def test_what_a_model_prints_does_not_spoil_the_json(tmp_path):
    code = "import os\ndef f(rows):\n    print('hi'); os.write(1, b'ho')\n    return rows.a * 2\n"
    saved(code, tmp_path, "noisy.py")
    frame = loans(0).assign(a=lambda rows: rows.age, y=lambda rows: rows.age * 2.0 + rows.income)
    config = config_file(tmp_path, frame[["a", "y"]], models={"m": {"function": "noisy.py:f"}})
    done = process("run", config, "--out", tmp_path / "run", "--only", NO_EXPLAINER[0], "--json")
    assert json.loads(done.stdout)["job"] == "audit" and "ho" in done.stderr


def test_the_history_may_lie_elsewhere_and_its_absence_is_said(audit, tmp_path):
    first = xaudit.monitor(audit, loans(12), out=tmp_path / "days/01/loans")
    alone = xaudit.monitor(audit, loans(13), out=tmp_path / "other/loans")
    joined = xaudit.monitor(
        audit, loans(13), out=tmp_path / "days/02/loans", history=tmp_path / "days"
    )
    said = ["No earlier monitoring run" in run.summary for run in (first, alone, joined)]
    assert said == [True, True, False]
    assert list(periods_of(joined)) == ["2021-01-01", "2021-02-01"]
    assert xaudit.monitor(audit, loans(14), history=tmp_path / "days").folder.parent.name == "days"
    with pytest.raises(xaudit.ConfigError, match="--history: there is no folder"):
        xaudit.monitor(audit, loans(13), out=tmp_path / "new", history=tmp_path / "dyas")


def without_home(tmp_path):
    """Return an environment whose home folder cannot be written, even by root."""
    (tmp_path / "home").write_text("")
    (tmp_path / "temporary").mkdir()
    own = {"XAUDIT_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"}
    kept = {name: value for name, value in os.environ.items() if name not in own}
    return kept | {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary")}


@pytest.mark.slow
def test_a_read_only_home_needs_no_flags(tmp_path):
    environment = without_home(tmp_path)
    config = config_file(tmp_path, mixed())
    runs = [process("run", config, "--out", tmp_path / out, env=environment) for out in "ab"]
    assert [done.returncode for done in runs] == [0, 0], runs[0].stderr
    assert "matplotlib" not in runs[0].stderr.lower() and "; 0 of" not in runs[1].stdout
    assert [path.name for path in (tmp_path / "temporary").iterdir()] == [
        f"xaudit-cache-{os.getuid()}"
    ]


def test_a_stand_in_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", without_home(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    usual = user_folders.cache_home()
    assert usual == user_folders.cache_home() and usual.stat().st_mode & 0o777 == 0o700
    usual.chmod(0o777)
    assert user_folders.cache_home() != usual
    shutil.rmtree(usual)
    usual.symlink_to(tmp_path)
    assert user_folders.cache_home() != usual
