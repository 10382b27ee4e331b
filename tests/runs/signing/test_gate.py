"""`xaudit verify --require`, and what a signature says."""

import json
import os
import pty
import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, ROOT, XAUDIT, cli, config_file, mixed, process, saved
from tests.runs.signing.keys import needs_ssh, new_key
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import gate, verify

pytestmark = needs_ssh

ROLES = {"vera": "validator", "omar": "owner", "both": "validator,owner"}


@pytest.fixture(scope="module")
def made(tmp_path_factory, _own_cache):
    """The model m passes, and `deep` fails."""
    folder = tmp_path_factory.mktemp("gate")
    models = {"m": {"type": "linear"}, "deep": {"type": "tree"}}
    config = config_file(
        folder, mixed(rows=3000), models=models, checks={"floors": {"roc_auc": 0.74}}
    )
    run = xaudit.run(config, out=folder / "run", only=NO_EXPLAINER)
    assert [one["verdict"] for one in run.results["models"].values()] == ["pass", "fail"]
    lines = [f"{roles},{new_key(folder / name).read_text()}" for name, roles in ROLES.items()]
    saved("".join(lines), folder, "allowed")
    return folder


@pytest.fixture
def run(made, tmp_path):
    return shutil.copytree(made / "run", tmp_path / "run")


def sign(run, made, who, role, decision="approve", *more):
    assert not cli(
        "sign", run, "--key", made / who, "--role", role, "--decision", decision, *more
    ).exit_code


def gated(run, made, *more, roles=("validator",)):
    required = [part for role in roles for part in ("--require", role)]
    done = cli("verify", run, "--allowed-signers", made / "allowed", *required, "--json", *more)
    said = json.loads(done.stdout)
    assert said["exit_code"] == done.exit_code and said["approved"] == (done.exit_code == 0)
    return done.exit_code, " ".join(said["reasons"])


VERA, OMAR, NO = ("vera", "validator"), ("omar", "owner"), "reject"
ONE, TWO = ["validator"], ["validator", "owner"]
TABLE = {
    "unsigned": ([], ONE, "No one has approved"),
    "approved": ([VERA], ONE, ""),
    "in another letter case": ([("vera", "Validator")], ONE, ""),
    "rejected": ([(*VERA, NO)], ONE, "A rejection by validator"),
    "approved, and rejected by another": ([(*OMAR, NO), VERA], ONE, "A rejection by owner"),
    "approved, then rejected": ([VERA, (*VERA, NO)], ONE, "A rejection by validator"),
    "rejected, then approved": ([(*VERA, NO), VERA], ONE, ""),
    "rejected, and a colleague approves": ([(*VERA, NO), ("both", "validator")], ONE, "rejection"),
    "a role that the key lacks": ([("omar", "validator")], ONE, "may not act as validator"),
    "another role": ([OMAR], ONE, "No one has approved"),
    "two roles": ([VERA, OMAR], TWO, ""),
    "one of two roles": ([VERA], TWO, "as owner"),
    "one key for two roles": ([("both", "validator"), ("both", "owner")], TWO, "a key each"),
    "a second key for one of them": ([("both", "validator"), ("both", "owner"), VERA], TWO, ""),
    "two models": ([VERA, (*OMAR, "approve", "--model", "deep", "--reason", "x")], TWO, "as owner"),
    "a failing model": ([(*VERA, "approve", "--model", "deep")], ONE, "gives no --reason"),
    "with a reason": ([(*VERA, "approve", "--model", "deep", "--reason", "For now")], ONE, ""),
    "a rejection of the whole run stays when its signer rejects one model as well": (
        [VERA, (*OMAR, NO), (*OMAR, NO, "--model", "deep")], ONE, "A rejection by owner"
    ),
    "a rejection of the whole run stays when its signer approves another model": (
        [VERA, (*OMAR, NO), (*OMAR, "approve", "--model", "deep", "--reason", "x")],
        ONE,
        "A rejection by owner",
    ),
    "a rejection of the whole run stays when one model is approved by another": (
        [(*OMAR, NO), (*VERA, "approve", "--model", "deep", "--reason", "x")], ONE, "rejection"
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", TABLE)
def test_the_gate(run, made, case):
    signoffs, roles, reason = TABLE[case]
    for given in signoffs:
        sign(run, made, *given)
    code, reasons = gated(run, made, roles=roles)
    assert code == (6 if reason else 0) and reason in reasons
    assert cli("verify", run).exit_code == 0


def test_the_hidden_files_that_macos_adds_are_no_signoffs(run, made):
    sign(run, made, *VERA)
    for path in list(run.with_name("run.signoffs").iterdir()):
        path.with_name(f"._{path.name}").write_bytes(b"\x00\x05\x16\x07")
    assert gated(run, made) == (0, "")


def test_an_approval_holds_through_its_last_day(run, made):
    sign(run, made, *VERA, "approve", "--expires", "2999-01-01")
    found = verify.verify(folder := RunFolder(run), made / "allowed")
    on = [gate.decide(folder, found, ONE, None, date(2999, 1, day)) for day in (1, 2)]
    assert on[0].approved and on[1].reasons == ["The approval by validator ended on 2999-01-01."]


def test_the_file_must_be_the_approved_model(run, made, tmp_path):
    sign(run, made, *VERA)
    assert gated(run, made, shutil.copy(run / "models/m.joblib", tmp_path / "live"))[0] == 0
    assert gated(run, made, run / "models/deep.joblib") == (
        6,
        "No one has approved “deep” as validator.",
    )
    assert "is no model of this run" in gated(run, made, run / "results.json")[1]


def test_removing_an_earlier_signoff_shows(run, made):
    sign(run, made, *OMAR, NO)
    sign(run, made, *VERA)
    for path in run.with_name("run.signoffs").glob("*owner*"):
        path.unlink()
    code, reasons = gated(run, made)
    assert code == 1 and "missing, though" in reasons


def test_a_signature_says_what_it_approves_and_render_shows_it(run, made, tmp_path):
    sign(run, made, *VERA, "approve", "--model", "deep", "--reason", "<b>Until June</b>")
    (said,) = json.loads(cli("verify", run, "--json").stdout)["signoffs"]
    assert said["model_hash"] == RunFolder(run).manifest.hashes["models/deep.joblib"]
    assert said["findings"]["floors.roc_auc"] == "fail"
    cli("render", run, "--out", tmp_path / "copy", "--allowed-signers", made / "allowed")
    page = (tmp_path / "copy/deep.html").read_text()
    assert "vera@example.org, a trusted signer" in page and "&lt;b&gt;Until June" in page


def test_a_key_is_judged_when_it_signed_and_may_be_listed_twice(run, made, tmp_path, monkeypatch):
    class LastMonth(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - timedelta(days=30)

    monkeypatch.setattr("xaudit.runs.signing.signoff.datetime", LastMonth)
    sign(run, made, *VERA)
    key, yesterday = (
        (made / "vera.pub").read_text(),
        f"{datetime.now(UTC) - timedelta(days=1):%Y%m%d}",
    )
    for option, code in (("valid-before", 0), ("valid-after", 1)):
        lines = f'vera@example.org namespaces="git" {key}validator {option}="{yesterday}" {key}'
        saved(lines, tmp_path, "allowed")
        assert gated(run, tmp_path)[0] == code


@pytest.mark.slow
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Sydney", "America/New_York"])
def test_a_keys_validity_is_judged_alike_in_every_zone(run, made, tmp_path, zone):
    """Berlin or Sydney is always in summer time, which ssh-keygen overlooks in a local time."""
    sign(run, made, *VERA)
    key = (made / "vera.pub").read_text()
    soon = f"{datetime.now(UTC) + timedelta(minutes=20):%Y%m%d%H%M%S}Z"
    for option, code in (("valid-before", 0), ("valid-after", 1)):
        allowed = saved(f'validator {option}="{soon}" {key}', tmp_path, "allowed")
        done = process("verify", run, "--allowed-signers", allowed, env=os.environ | {"TZ": zone})
        assert done.returncode == code


def test_a_passphrase_is_asked_for_on_the_terminal(run, tmp_path):
    key = tmp_path / "locked"
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "open sesame", "-f", key], check=True
    )
    ours, theirs = pty.openpty()
    command = ["setsid", "-cw", *XAUDIT, "sign", run, "--key", key, "--role", "r", "--decision", NO]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as signing:
        os.close(theirs)
        shown = b""
        while b"passphrase" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, b"open sesame\n")
    os.close(ours)
    assert signing.returncode == 0 and "reject as 'r'" in cli("verify", run).stdout


def test_what_a_file_manager_leaves_is_only_mentioned(run):
    for name in (".DS_Store", "models/Thumbs.db"):
        (run / name).touch()
    done = cli("verify", run)
    assert done.exit_code == 0 and ".DS_Store" in done.stdout and "Thumbs.db" in done.stdout


def test_a_signoff_of_format_1_at_the_gate(tmp_path):
    old = ROOT / "tests/released/format-1"
    key = (old / "allowed_signers").read_text().split(maxsplit=1)[1]
    saved(f'"Test fixture" {key}', tmp_path, "allowed")
    verdict = RunFolder(old / "run").results.verdict
    assert gated(old / "run", tmp_path, roles=["Test fixture"])[0] == 6 * (verdict == "fail")
