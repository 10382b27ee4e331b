"""Delivery to a real SMTP server on loopback."""

import email
import email.policy
import socket
import ssl
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.helpers import cli, config_file, mixed

PASSWORD = "correct horse battery"


class Mailbox:
    def __init__(self):
        self.received, self.busy_for = [], 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 no such user"
        if address.startswith("busy") and self.busy_for:
            self.busy_for -= 1
            return "451 try later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append(envelope)
        return "250 OK"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(folder, security="starttls"):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    secure = {"tls_context": context, "require_starttls": True, "auth_required": True}
    controller = Controller(
        Mailbox(),
        "127.0.0.1",
        free_port(),
        ready_timeout=30,
        authenticator=lambda *given: AuthResult(
            success=given[-1].password == PASSWORD.encode(), handled=False
        ),
        **secure if security == "starttls" else {"ssl_context": context, "auth_require_tls": False},
    )
    controller.start()
    try:
        yield (
            controller.handler,
            {
                "host": "127.0.0.1",
                "port": controller.port,
                "security": security,
                "user": "audit",
                "ca_file": str(folder / "ca.pem"),
                "sender": "Audit <audit@example.org>",
                "to": "risk@example.org",
                "retry_seconds": 0,
            },
        )
    finally:
        controller.stop()


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", PASSWORD)


def send(run, settings):
    return cli("send", run, *(f"--set=email.{key}={value}" for key, value in settings.items()))


def parsed(content):
    return email.message_from_bytes(content, policy=email.policy.default)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_report_arrives_whole(small_run, tmp_path, security):
    with server(tmp_path, security) as (mailbox, settings):
        assert send(small_run.folder, settings).exit_code == 0
    (attachment,) = parsed(mailbox.received[0].content).iter_attachments()
    assert attachment.get_payload(decode=True) == small_run.reports["m"].read_bytes()


def test_an_unknown_certificate_and_a_wrong_password_send_nothing(small_run, tmp_path, monkeypatch):
    with server(tmp_path) as (mailbox, settings):
        result = send(
            small_run.folder, {key: value for key, value in settings.items() if key != "ca_file"}
        )
        assert result.exit_code == 5 and "CERTIFICATE_VERIFY_FAILED" in result.stderr
        monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", "wrong horse")
        result = send(small_run.folder, settings)
        assert result.exit_code == 5 and "535" in result.stderr and "horse" not in result.output
    assert not mailbox.received


@pytest.mark.parametrize(("busy_for", "reached"), [(3, ["risk", "busy"]), (4, ["risk"])])
def test_a_refusal_is_named_and_a_temporary_one_is_retried_a_few_times(
    small_run, tmp_path, busy_for, reached
):
    with server(tmp_path) as (mailbox, settings):
        mailbox.busy_for = busy_for
        result = send(
            small_run.folder,
            settings | {"to": "[risk@example.org, nobody@example.org, busy@example.org]"},
        )
    assert result.exit_code == 5 and "nobody@example.org (550" in result.stderr
    assert [to.split("@")[0] for mail in mailbox.received for to in mail.rcpt_tos] == reached


def test_a_run_sends_on_its_verdict_and_loses_nothing_when_the_server_is_down(tmp_path):
    def run(name, settings):
        config = config_file(
            tmp_path,
            mixed().assign(k=1),
            email=settings,
            name="Crédit\r\nBcc: x@y.z",
            checks={"counts": ["data_quality"]},
        )
        return cli("run", config, "--out", tmp_path / name, "--only", "permutation", "--verbose")

    with server(tmp_path) as (mailbox, settings):
        assert run("quiet", settings | {"when": "fail"}).exit_code == 0 and not mailbox.received
        sent = run("sent", settings | {"when": ["warn", "fail"]})
        down = run("down", settings | {"port": free_port()})
        assert (sent.exit_code, down.exit_code) == (0, 5) and "xaudit send" in down.stderr
        assert send(tmp_path / "down", {"port": settings["port"]}).exit_code == 0
    assert [mail.rcpt_tos for mail in mailbox.received] == [["risk@example.org"]] * 2
    assert parsed(mailbox.received[0].content)["Subject"] == "[warn] Crédit  Bcc: x@y.z"
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert PASSWORD not in sent.output + down.output and PASSWORD.encode() not in stored


def test_the_credit_email_is_small_and_plain(credit):
    content = (credit.folder / "report.eml").read_bytes()
    text, html = (parsed(content).get_body([kind]).get_content() for kind in ("plain", "html"))
    assert len(content) < 10e6 and len(text) + len(html) < 80e3
    assert f"Automated result: {credit.verdict}" in text
    assert not any(part in html for part in ("<svg", "<img", "<style", "var(", "flex"))
