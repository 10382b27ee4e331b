"""Hands a message to an SMTP server, so that each recipient gets it at most once.

A server may accept some recipients and refuse others, for now (a code from 400 to 499) or for
good. Only those who were refused for now are tried again. If the whole message went out and the
server never answered, it may have arrived, so it is reported as failed and not sent again.
"""

import base64
import logging
import os
import smtplib
import ssl
import time
from contextlib import closing, suppress
from email.message import EmailMessage
from typing import Any, NamedTuple

from xaudit.analysis.schema.publishing import Email, mailbox
from xaudit.core.errors import DeliveryError

log = logging.getLogger("xaudit")

_DEFAULT_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# RFC 5321, section 4.5.3.2, says how long to wait for most replies, and for the reply that confirms
# a whole message.
_TIMEOUT_SECONDS = 300
_CONFIRMING_SECONDS = 600
_END_OF_MESSAGE = b"\r\n.\r\n"

# The server's reply codes.
_LOGGED_IN = 235
_SERVICE_UNAVAILABLE = 421
_TEMPORARY_CODES = range(400, 500)

# Trying again does not help against a bad certificate, address or `ca_file`, or a missing feature.
_PERMANENT_ERRORS = (ssl.SSLError, smtplib.SMTPException, UnicodeError, FileNotFoundError)


class _Failure(NamedTuple):
    """Why a recipient did not get the message."""

    reason: str
    is_temporary: bool


class _Unconfirmed(Exception):
    """The whole message went out, and no answer came."""


class _Client(smtplib.SMTP):
    """An SMTP client that notices when a message has gone out whole, and logs in with UTF-8."""

    _has_sent_message = False

    def send(self, s: Any) -> None:
        """Send bytes or a command. After the end of a message, wait longer for the answer."""
        super().send(s)
        if self.sock and isinstance(s, bytes) and s.endswith(_END_OF_MESSAGE):
            self._has_sent_message = True
            self.sock.settimeout(_CONFIRMING_SECONDS)

    def data(self, msg: Any) -> tuple[int, bytes]:
        """Send the message, and return the server's reply. Raises _Unconfirmed if none comes."""
        try:
            return super().data(msg)
        except smtplib.SMTPServerDisconnected:
            if self._has_sent_message:
                raise _Unconfirmed from None
            raise

    def log_in(self, user: str, password: str) -> None:
        """Log in, also with letters beyond ASCII, which RFC 4616 allows and `login` refuses."""
        if (user + password).isascii():
            self.login(user, password)
            return
        self.ehlo_or_helo_if_needed()
        code, reply = self.docmd("AUTH", f"PLAIN {_login_token(user, password)}")
        if code != _LOGGED_IN:
            raise smtplib.SMTPAuthenticationError(code, reply)


class _TlsClient(_Client, smtplib.SMTP_SSL):
    """The same client, for a connection that is encrypted from its start."""


def deliver(message: EmailMessage, settings: Email) -> None:
    """Send a message to all recipients, and retry after temporary errors.

    Raises a DeliveryError if anyone did not get it. The error also lists those who did.
    """
    password = os.environ.get(settings.password_env, "")
    if settings.user and not password:
        raise DeliveryError(f"The email was not sent: set the password in {settings.password_env}.")

    recipients = [mailbox(address).addr_spec for address in settings.to]
    failures = _attempt(message, settings, password, recipients)
    for retry in range(settings.retries):
        waiting = [address for address, failure in failures.items() if failure.is_temporary]
        if not waiting:
            break
        log.warning("the mail server gave a temporary error; trying again")
        time.sleep(settings.retry_seconds * 2**retry)
        for address in waiting:
            del failures[address]
        failures |= _attempt(message, settings, password, waiting)

    if failures:
        reasons = "; ".join(f"{address} ({fault.reason})" for address, fault in failures.items())
        reasons = _without_password(reasons, settings.user or "", password)
        delivered_to = [address for address in recipients if address not in failures]
        raise DeliveryError(f"The email was not delivered to {reasons}.", delivered_to)


def _attempt(
    message: EmailMessage, settings: Email, password: str, recipients: list[str]
) -> dict[str, _Failure]:
    """Try once to send the message, and return a failure for each recipient who did not get it."""
    try:
        refused = _send(message, settings, password, recipients)
    except _Unconfirmed:
        reason = (
            "the server took it but did not confirm, so it may have arrived and was not repeated"
        )
        return dict.fromkeys(recipients, _Failure(reason, is_temporary=False))
    except smtplib.SMTPRecipientsRefused as error:
        # If the server hung up midway, it has not answered for the later recipients.
        no_answer = (_SERVICE_UNAVAILABLE, b"not reached")
        refused = {address: error.recipients.get(address, no_answer) for address in recipients}
    except smtplib.SMTPResponseException as error:
        return dict.fromkeys(recipients, _refusal(error.smtp_code, error.smtp_error))
    except (OSError, UnicodeError) as error:
        has_hung_up = isinstance(error, smtplib.SMTPServerDisconnected)
        is_temporary = has_hung_up or not isinstance(error, _PERMANENT_ERRORS)
        return dict.fromkeys(recipients, _Failure(f"{settings.host}: {error}", is_temporary))
    return {address: _refusal(code, reply) for address, (code, reply) in refused.items()}


def _refusal(code: int, reply: bytes | str) -> _Failure:
    """Return the failure that a server's reply stands for."""
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return _Failure(f"{code} {text}", is_temporary=code in _TEMPORARY_CODES)


def _send(
    message: EmailMessage, settings: Email, password: str, recipients: list[str]
) -> dict[str, tuple[int, bytes]]:
    """Connect and send, and return the server's code and reply for each refused recipient."""
    port = settings.port or _DEFAULT_PORTS[settings.security]
    context = ssl.create_default_context(cafile=settings.ca_file)
    client: _Client
    if settings.security == "tls":
        client = _TlsClient(settings.host, port, timeout=_TIMEOUT_SECONDS, context=context)
    else:
        client = _Client(settings.host, port, timeout=_TIMEOUT_SECONDS)
    with closing(client):
        if settings.security == "starttls":
            client.starttls(context=context)
        if settings.user:
            client.log_in(settings.user, password)
        refused = client.send_message(message, mailbox(settings.sender).addr_spec, recipients)
        with suppress(OSError):  # The message is delivered, however the connection ends.
            client.quit()
        return refused


def _login_token(user: str, password: str) -> str:
    """Return a user and a password as the PLAIN mechanism sends them."""
    return base64.b64encode(os.fsencode(f"\0{user}\0{password}")).decode()


def _without_password(text: str, user: str, password: str) -> str:
    """Return a server's words without the password, since a server may echo what it was sent."""
    if not password:
        return text
    return text.replace(_login_token(user, password), "***").replace(password, "***")
