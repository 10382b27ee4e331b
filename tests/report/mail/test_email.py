"""Delivery to a real SMTP server on loopback, with all that the standards allow it to do."""

import asyncio
import json
import re
import shutil

import pytest

from tests.helpers import cli, config_file, mixed
from tests.report.canary import decoded
from tests.report.mail.servers import PASSWORD, Mailbox, free_port, parsed, server
from tests.report.stored import RELEASED
from xaudit.report.mail import smtp

pytestmark = pytest.mark.slow

NOT_DELIVERED = 5  # The exit code.


def send(folder, settings, **changes):
    """Run `xaudit send` with these keys of `email`."""
    assignments = []
    for key, value in (settings | changes).items():
        # `--set` takes a path as it is written, and any other value as YAML.
        text = value if key == "ca_file" else json.dumps(value, ensure_ascii=False)
        assignments.append(f"--set=email.{key}={text}")
    return cli("send", folder, *assignments)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_report_arrives_whole(small_run, tmp_path, security):
    with server(tmp_path, security) as (mailbox, settings):
        assert send(small_run.folder, settings).exit_code == 0
    (attachment,) = parsed(mailbox.received[0].content).iter_attachments()
    assert attachment.get_payload(decode=True) == small_run.reports["m"].read_bytes()


def test_a_report_that_was_stored_with_ids_is_mailed_without(tmp_path):
    run = shutil.copytree(RELEASED / "format-1-two-months/audit", tmp_path / "audit")
    loan_id = r"\bL0\d{5}\b"
    assert re.search(loan_id, decoded((run / "boosted.html").read_bytes(), "boosted.html"))
    with server(tmp_path) as (mailbox, settings):
        assert send(run, settings).exit_code == 0
    mail = decoded(mailbox.received[0].content, "report.eml")
    assert "Single cases" in mail
    assert not re.search(loan_id, mail)


def test_an_unknown_certificate_sends_nothing(small_run, tmp_path):
    with server(tmp_path) as (mailbox, settings):
        del settings["ca_file"]
        result = send(small_run.folder, settings)
    assert result.exit_code == NOT_DELIVERED
    assert "CERTIFICATE_VERIFY_FAILED" in result.stderr
    assert not mailbox.received


def test_a_wrong_password_sends_nothing_and_is_not_shown(small_run, tmp_path, monkeypatch):
    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", "wrong horse")
    with server(tmp_path) as (mailbox, settings):
        result = send(small_run.folder, settings)
    assert result.exit_code == NOT_DELIVERED
    assert "535" in result.stderr
    assert "horse" not in result.output
    assert not mailbox.received


def test_a_password_beyond_ascii_works_and_is_never_shown(small_run, tmp_path, monkeypatch):
    with server(tmp_path, password="pässwörd") as (mailbox, settings):
        for password, exit_code in (("pässwörd", 0), ("fälsch", NOT_DELIVERED)):
            monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", password)
            result = send(small_run.folder, settings)
            assert result.exit_code == exit_code
            assert not {"ä", "\\"} & set(result.stderr)
    assert len(mailbox.received) == 1


@pytest.mark.parametrize(("busy_for", "reached"), [(3, ["risk", "busy"]), (4, ["risk"])])
def test_a_refusal_is_named_and_a_temporary_one_is_retried_a_few_times(
    small_run, tmp_path, busy_for, reached
):
    recipients = ["risk@example.org", "nobody@example.org", "busy@example.org"]
    with server(tmp_path) as (mailbox, settings):
        mailbox.busy_for = busy_for
        result = send(small_run.folder, settings, to=recipients)
    assert result.exit_code == NOT_DELIVERED
    assert "nobody@example.org (550" in result.stderr
    delivered = [address for envelope in mailbox.received for address in envelope.rcpt_tos]
    assert delivered == [f"{user}@example.org" for user in reached]


@pytest.mark.parametrize(("patience", "exit_code"), [(30, 0), (0.2, NOT_DELIVERED)])
def test_a_server_that_is_slow_to_confirm_gets_it_once(
    small_run, tmp_path, monkeypatch, patience, exit_code
):
    async def confirm_slowly(self, server, session, envelope):
        self.received.append(envelope)
        await asyncio.sleep(4)
        return "250 OK"

    monkeypatch.setattr(Mailbox, "handle_DATA", confirm_slowly)
    monkeypatch.setattr(smtp, "_TIMEOUT_SECONDS", 3)
    monkeypatch.setattr(smtp, "_CONFIRMING_SECONDS", patience)
    with server(tmp_path) as (mailbox, settings):
        result = send(small_run.folder, settings)
    assert result.exit_code == exit_code
    assert len(mailbox.received) == 1
    assert ("may have arrived" in result.stderr) == (exit_code == NOT_DELIVERED)


def test_names_may_have_commas_and_addresses_other_letters(small_run, tmp_path):
    named = ['"Doe, Jane" <jane@example.org>', "Müller, Jörg <risk@bücher.example>"]
    with server(tmp_path) as (mailbox, settings):
        settings["sender"] = "Risk, Model <a@bücher.example>"
        assert send(small_run.folder, settings, to=named).exit_code == 0
        assert send(small_run.folder, settings, to=["jörg@example.org"]).exit_code == 0
    first, second = mailbox.received
    assert first.mail_from == "a@xn--bcher-kva.example"
    assert first.rcpt_tos == ["jane@example.org", "risk@xn--bcher-kva.example"]
    assert second.rcpt_tos == ["jörg@example.org"]
    names = [address.display_name for address in parsed(first.content)["To"].addresses]
    assert names == ["Doe, Jane", "Müller, Jörg"]


def test_a_run_sends_on_its_verdict_and_loses_nothing_when_the_server_is_down(tmp_path):
    def audit_with_a_warning(name, settings):
        config = config_file(
            tmp_path,
            mixed().assign(constant=1),
            email=settings,
            name="Crédit\r\nBcc: x@y.z",
            checks={"counts": ["data_quality"]},
        )
        return cli("run", config, "--out", tmp_path / name, "--only", "permutation", "--verbose")

    with server(tmp_path) as (mailbox, settings):
        assert audit_with_a_warning("quiet", settings | {"when": "fail"}).exit_code == 0
        assert not mailbox.received
        sent = audit_with_a_warning("sent", settings | {"when": ["warn", "fail"]})
        assert sent.exit_code == 0
        down = audit_with_a_warning("down", settings | {"port": free_port()})
        assert down.exit_code == NOT_DELIVERED
        assert "xaudit send" in down.stderr
        assert send(tmp_path / "down", {"port": settings["port"]}).exit_code == 0

    assert [envelope.rcpt_tos for envelope in mailbox.received] == [["risk@example.org"]] * 2
    assert parsed(mailbox.received[0].content)["Subject"] == "[warn] Crédit  Bcc: x@y.z"
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in stored
    assert PASSWORD not in sent.output + down.output


def test_the_credit_email_is_small_and_has_nothing_that_mail_programs_drop(credit):
    content = (credit.folder / "report.eml").read_bytes()
    text = parsed(content).get_body(["plain"]).get_content()
    html = parsed(content).get_body(["html"]).get_content()
    assert len(content) < 10e6
    assert len(text) + len(html) < 80e3
    assert f"Automated result: {credit.verdict}" in text
    assert not any(part in html for part in ("<svg", "<img", "<style", "var(", "flex"))
