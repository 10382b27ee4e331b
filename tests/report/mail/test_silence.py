"""Where only new or worse findings are mailed, silence must mean that all is well."""

import json
import shutil

import pytest

import xaudit
from tests.commands.monitor.months import audited, month
from tests.helpers import NO_EXPLAINER, cli, config_file, mixed, read_json, saved
from tests.report.mail.servers import free_port, parsed, server
from tests.runs.signing.keys import needs_ssh, new_key

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stored_audit(tmp_path_factory):
    return audited(tmp_path_factory.mktemp("audited"))


@pytest.fixture
def audit(stored_audit, tmp_path):
    """Return a copy of the audit, in a folder where its monitoring runs go too."""
    return shutil.copytree(stored_audit, tmp_path / "runs/audit")


@pytest.fixture
def mail(tmp_path):
    """Yield a server's mailbox, and settings that mail it only new or worse findings."""
    with server(tmp_path) as (mailbox, settings):
        yield mailbox, settings | {"when": ["new", "worse"], "retries": 0}


def monitor(audit, rows, settings=None, folder=None):
    """Monitor the rows into a new subfolder of `folder`, with these settings of `email`."""
    folder = folder or audit.parent
    out = folder / f"month-{len(list(folder.glob('month-*')))}"
    overrides = [f"email={json.dumps(settings)}"] if settings else []
    return xaudit.monitor(audit, rows, out=out, overrides=overrides, jobs=1)


def subjects(mailbox):
    return [parsed(envelope.content)["Subject"] for envelope in mailbox.received]


def raised(run):
    """Return the ids of a run's warnings and failures."""
    findings = run.results["models"]["m"]["findings"]
    return [finding["id"] for finding in findings if finding["status"] in ("warn", "fail")]


def test_the_next_run_sends_what_was_not_delivered_once(audit, mail):
    mailbox, settings = mail
    down = settings | {"port": free_port()}
    broken = monitor(audit, month(12).assign(debt=0), down)
    still_down = monitor(audit, month(13), down)
    assert broken.exit_code == still_down.exit_code == 5
    assert still_down.verdict == "pass"
    assert monitor(audit, month(14), settings).exit_code == 0
    assert monitor(audit, month(15), settings).exit_code == 0
    (subject,) = subjects(mailbox)
    assert "new: drift (debt)" in subject
    (report,) = parsed(mailbox.received[0].content).iter_attachments()
    assert report.get_payload(decode=True) == broken.reports["m"].read_bytes()
    assert not list(audit.parent.glob("undelivered*"))


def test_only_those_who_missed_it_get_it_later(audit, mail):
    mailbox, settings = mail
    mailbox.busy_for = 1
    settings |= {"to": ["risk@example.org", "busy@example.org"]}
    runs = [monitor(audit, month(number, times=3), settings) for number in (12, 13)]
    assert [run.exit_code for run in runs] == [5, 0]
    assert [envelope.rcpt_tos for envelope in mailbox.received] == [[to] for to in settings["to"]]


def test_what_was_sent_by_hand_is_not_sent_again(audit, mail):
    mailbox, settings = mail
    run = monitor(audit, month(12, times=3), settings | {"port": free_port()})
    assert cli("send", run.folder, "--set", f"email.port={settings['port']}").exit_code == 0
    monitor(audit, month(13, times=3), settings)
    assert len(mailbox.received) == 1


def test_an_audits_mail_is_sent_by_its_own_config_and_by_no_other(tmp_path, mail):
    mailbox, settings = mail
    settings |= {"when": "pass"}

    def run(config, name, port):
        overrides = [f"email.port={port}"]
        return xaudit.run(config, out=tmp_path / name, overrides=overrides, only=NO_EXPLAINER)

    ours = config_file(tmp_path, mixed(), email=settings | {"when": ["pass", "warn", "fail"]})
    theirs = shutil.copy(ours, tmp_path / "theirs.yaml")
    assert run(ours, "first", free_port()).exit_code == 5
    run(theirs, "other", settings["port"])
    assert len(mailbox.received) == 1
    run(ours, "second", settings["port"])
    assert len(mailbox.received) == 3


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "is missing, or has no rows"),
        ("", "is missing, or has no rows"),
        (month(12)[:0], "is missing, or has no rows"),
        (month(12).astype({"age": str}).replace({"30": "Ann Other"}), "cannot be read"),
    ],
    ids=["no file", "no bytes", "no rows", "a name among numbers"],
)
def test_a_month_that_cannot_be_tested_is_mailed(audit, mail, tmp_path, content, reason):
    mailbox, settings = mail
    rows = tmp_path / "data.csv" if content is None else saved(content, tmp_path)
    with_mail = f"--set=email={json.dumps(settings)}"
    result = cli("monitor", audit, "--data", rows, "--out", audit.parent / "month", with_mail)
    assert result.exit_code == (7 if "missing" in reason else 2)
    assert subjects(mailbox) == ["[incomplete] Model audit, monitoring: nothing was tested"]
    body = parsed(mailbox.received[0].content).get_content()
    assert reason in body
    assert "Ann Other" not in body


def test_a_missing_month_is_mailed_late_if_the_server_was_down_too(audit, mail):
    mailbox, settings = mail
    with pytest.raises(xaudit.DataError):
        monitor(audit, audit.parent / "absent.csv", settings | {"port": free_port()})
    assert monitor(audit, month(13), settings).verdict == "pass"
    assert [subject[:12] for subject in subjects(mailbox)] == ["[incomplete]"]


def test_a_damaged_audit_is_mailed_and_a_slip_in_the_arguments_is_not(audit, mail):
    mailbox, settings = mail
    with pytest.raises(xaudit.ConfigError, match="no fitted model"):
        xaudit.monitor(audit, month(12), model="n", overrides=[f"email={json.dumps(settings)}"])
    assert not mailbox.received
    (audit / "results.json").write_text("{}")
    with pytest.raises(xaudit.ConfigError, match="has changed"):
        monitor(audit, month(12), settings)
    assert len(mailbox.received) == 1


def test_an_audit_whose_data_has_not_arrived_is_mailed(tmp_path, mail):
    mailbox, settings = mail
    config = config_file(tmp_path, mixed(), email=settings, name="Loans")
    (tmp_path / "data.csv").unlink()
    assert cli("run", config, "--out", tmp_path / "run").exit_code == 2
    assert subjects(mailbox) == ["[incomplete] Loans, audit: nothing was tested"]


@pytest.mark.parametrize(
    "damage",
    [
        {"results.json": "{"},
        {"manifest.json": ""},
        {"manifest.json": None},
        {"manifest.json": "", "results.json": ""},
        {"m.html": "All is well."},
    ],
    ids=str,
)
def test_a_damaged_earlier_run_is_never_a_pass(audit, tmp_path, damage):
    earlier = monitor(audit, month(12, times=3)).folder
    for name, content in damage.items():
        (earlier / name).unlink()
        if content is not None:
            saved(content, earlier, name)
    assert raised(monitor(audit, month(13))) == ["data_quality.history"]
    cli("overview", audit.parent, "--out", tmp_path / "overview.html")
    assert "Of 1 model, 1 is incomplete" in (tmp_path / "overview.html").read_text()
    shutil.move(earlier, tmp_path / "set aside")
    assert xaudit.monitor(audit, month(14), out=audit.parent / "later").verdict == "pass"


def test_another_models_damage_and_other_programs_files_raise_nothing(audit, small_run):
    other = shutil.copytree(small_run.folder, audit.parent / "other")
    (other / "results.json").write_text("{")
    (audit.parent / "site").mkdir()
    saved('{"name": "site"}', audit.parent / "site", "manifest.json")
    assert monitor(audit, month(12)).verdict == "pass"


@needs_ssh
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_deleted_rejection_is_noticed_until_it_is_restored(audit, tmp_path, elsewhere):
    folder = tmp_path / "months" if elsewhere else audit.parent
    folder.mkdir(exist_ok=True)
    key = tmp_path / "key"
    new_key(key)
    signers = saved(f"validator {(tmp_path / 'key.pub').read_text()}", tmp_path, "signers")
    for decision in ("approve", "reject"):
        cli("sign", audit, "--key", key, "--role", "validator", "--decision", decision)
    first = monitor(audit, month(12), folder=folder)
    signoffs = audit.with_name("audit.signoffs")
    backup = shutil.copytree(signoffs, tmp_path / "backup")
    for path in sorted(signoffs.iterdir())[-2:]:  # These are the rejection and its signature.
        path.unlink()
    assert raised(monitor(audit, month(13), folder=folder)) == ["approval.altered"]
    shutil.rmtree(first.folder)  # Each run carries forward what the earlier ones saw.
    assert "approval.altered" in raised(xaudit.monitor(audit, month(14), out=folder / "third"))
    if not elsewhere:
        gate = cli("verify", audit, "--allowed-signers", signers, "--require", "validator")
        assert gate.exit_code == 1
        assert "missing, though the run" in gate.stdout
    shutil.copytree(backup, signoffs, dirs_exist_ok=True)
    assert raised(xaudit.monitor(audit, month(15), out=folder / "fourth")) == ["approval.rejected"]


@needs_ssh
def test_a_rejection_that_a_run_of_format_1_saw_is_noticed_too(audit):
    manifest = monitor(audit, month(12)).folder / "manifest.json"
    old = read_json(manifest) | {
        "baseline_decision": "The audit was rejected by risk on 2026-12-30."
    }
    old |= {"format": 1}
    del old["signoffs"]
    manifest.write_text(json.dumps(old))
    assert raised(monitor(audit, month(13))) == ["approval.altered"]
