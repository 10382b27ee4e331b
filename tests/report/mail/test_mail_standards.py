"""What the RFCs allow of servers, addresses and passwords."""

import asyncio
import email
import email.policy
import json

import pytest

from tests.helpers import cli
from tests.report.mail import test_email
from tests.report.mail.servers import PASSWORD, server
from xaudit.report.mail import smtp


def send(run, settings, **more):
    return cli(
        "send", run.folder, "--set", f"email={json.dumps(settings | more, ensure_ascii=False)}"
    )


@pytest.mark.parametrize(("patience", "code"), [(30, 0), (0.2, 5)])
def test_a_server_that_is_slow_to_confirm_gets_it_once(
    small_run, tmp_path, monkeypatch, patience, code
):
    async def slowly(self, server, session, envelope):
        self.received.append(envelope)
        await asyncio.sleep(4)
        return "250 OK"

    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", PASSWORD)
    monkeypatch.setattr(test_email.Mailbox, "handle_DATA", slowly)
    monkeypatch.setattr(smtp, "_TIMEOUT_SECONDS", 3)
    monkeypatch.setattr(smtp, "_CONFIRMING_SECONDS", patience)
    with server(tmp_path) as (mailbox, settings):
        done = send(small_run, settings)
    assert (done.exit_code, len(mailbox.received)) == (code, 1)
    assert ("may have arrived" in done.stderr) == bool(code)


def test_names_with_commas_and_domains_with_other_letters(small_run, tmp_path, monkeypatch):
    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", PASSWORD)
    to = [
        '"Doe, Jane" <jane@example.org>',
        "Müller, Jörg <risk@bücher.example>",
        "jörg@example.org",
    ]
    with server(tmp_path) as (mailbox, settings):
        for own in (to[:2], to[2:]):
            assert (
                send(small_run, settings, to=own, sender="Risk, Model <a@bücher.example>").exit_code
                == 0
            )
    first, second = mailbox.received
    assert first.rcpt_tos == ["jane@example.org", "risk@xn--bcher-kva.example"]
    assert (first.mail_from, second.rcpt_tos) == ("a@xn--bcher-kva.example", to[2:])
    message = email.message_from_bytes(first.content, policy=email.policy.default)
    assert [one.display_name for one in message["To"].addresses] == ["Doe, Jane", "Müller, Jörg"]


def test_a_password_beyond_ascii_works_and_is_never_shown(small_run, tmp_path, monkeypatch):
    monkeypatch.setattr(test_email, "PASSWORD", "pässwörd")
    with server(tmp_path) as (mailbox, settings):
        for password, code in (("pässwörd", 0), ("fälsch", 5)):
            monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", password)
            done = send(small_run, settings)
            assert done.exit_code == code and not {"ä", "\\"} & set(done.stderr)
    assert len(mailbox.received) == 1
