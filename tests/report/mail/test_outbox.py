"""Retries and the outbox, with a stand-in for the connection to the server."""

from email.message import EmailMessage

import pytest

from xaudit.analysis.schema.publishing import Email
from xaudit.core.errors import DeliveryError
from xaudit.report.mail import smtp
from xaudit.report.outbox import Outbox, WaitingMessage

ANN = "ann@example.org"
BOB = "bob@example.org"
SETTINGS = Email(to=[ANN, BOB], sender=ANN, host="127.0.0.1", retries=2, retry_seconds=0)
TRY_LATER = (451, b"try later")
NO_SUCH_USER = (550, b"no such user")


class FakeServer:
    """It gives the next of its `refusals` to each attempt, and then accepts everyone."""

    def __init__(self):
        self.refusals = []
        self.attempts = []

    def send(self, message, settings, password, recipients):
        self.attempts.append(recipients)
        return self.refusals.pop(0) if self.refusals else {}


@pytest.fixture
def server(monkeypatch):
    server = FakeServer()
    monkeypatch.setattr(smtp, "_send", server.send)
    return server


def test_only_those_who_were_put_off_are_tried_again(server):
    server.refusals = [{BOB: TRY_LATER}]
    smtp.deliver(EmailMessage(), SETTINGS)
    assert server.attempts == [[ANN, BOB], [BOB]]


@pytest.mark.parametrize(("refusal", "attempts"), [(NO_SUCH_USER, 1), (TRY_LATER, 3)])
def test_a_failure_says_who_has_the_message(server, refusal, attempts):
    server.refusals = [{BOB: refusal}] * 5
    with pytest.raises(DeliveryError, match=BOB) as raised:
        smtp.deliver(EmailMessage(), SETTINGS)
    assert list(raised.value.delivered_to) == [ANN]
    assert len(server.attempts) == attempts


def test_a_kept_message_goes_later_to_those_who_lack_it_and_only_on_its_topic(server, tmp_path):
    outbox = Outbox(tmp_path)
    outbox.keep(WaitingMessage(topic="loans", message=""))
    server.refusals = [{BOB: NO_SUCH_USER}]
    with pytest.raises(DeliveryError):
        outbox.send(["loans"], SETTINGS)
    assert outbox.send(["cards"], SETTINGS) == 0
    assert outbox.send(["loans"], SETTINGS) == 1
    assert server.attempts == [[ANN, BOB], [BOB]]
    assert not list(tmp_path.iterdir())
