"""Hands a message to an SMTP server."""

import base64
import logging
import os
import smtplib
import ssl
import time
from contextlib import closing, suppress
from email.message import EmailMessage
from typing import Any

from xaudit.analysis.schema.publishing import Email, mailbox
from xaudit.core.errors import DeliveryError

log = logging.getLogger("xaudit")
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS, _CONFIRMING_SECONDS = 300, 600  # RFC 5321, section 4.5.3.2


class _Unconfirmed(Exception):
    """The whole message went out, and no answer came."""


class _Plain(smtplib.SMTP):
    _handed_over = False

    def send(self, s: Any) -> None:
        super().send(s)
        if self.sock and isinstance(s, bytes) and s.endswith(b"\r\n.\r\n"):
            self._handed_over = True
            self.sock.settimeout(_CONFIRMING_SECONDS)

    def data(self, msg: Any) -> tuple[int, bytes]:
        try:
            return super().data(msg)
        except smtplib.SMTPServerDisconnected:
            if self._handed_over:
                raise _Unconfirmed from None
            raise

    def log_in(self, user: str, password: str) -> None:
        """`login` takes only ASCII, though PLAIN is in UTF-8 (RFC 4616)."""
        if (user + password).isascii():
            self.login(user, password)
            return
        self.ehlo_or_helo_if_needed()
        code, said = self.docmd("AUTH", f"PLAIN {_token(user, password)}")
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, said)


class _Secure(_Plain, smtplib.SMTP_SSL):
    pass


def _token(user: str, password: str) -> str:
    return base64.b64encode(os.fsencode(f"\0{user}\0{password}")).decode()


def deliver(message: EmailMessage, settings: Email) -> None:
    """Retries temporary errors, and never sends twice to a recipient who was accepted."""
    password = os.environ.get(settings.password_env, "")
    if settings.user and not password:
        raise DeliveryError(f"The email was not sent: set the password in {settings.password_env}.")
    recipients = [mailbox(address).addr_spec for address in settings.to]
    waiting = recipients
    failed: dict[str, str] = {}
    for attempt in range(settings.retries + 1):
        if attempt:
            log.warning("the mail server gave a temporary error; trying again")
            time.sleep(settings.retry_seconds * 2 ** (attempt - 1))
        errors = _attempt(message, settings, password, waiting)
        failed = {to: why for to, why in failed.items() if to not in waiting}
        failed |= {to: why for to, (_, why) in errors.items()}
        waiting = [to for to, (temporary, _) in errors.items() if temporary]
        if not waiting:
            break
    if failed:
        reasons = "; ".join(f"{to} ({why})" for to, why in failed.items())
        # A server may echo what it was sent.
        for secret in (_token(settings.user or "", password), password) if password else ():
            reasons = reasons.replace(secret, "***")
        delivered_to = [to for to in recipients if to not in failed]
        raise DeliveryError(f"The email was not delivered to {reasons}.", delivered_to)


def _attempt(
    message: EmailMessage, settings: Email, password: str, recipients: list[str]
) -> dict[str, tuple[bool, str]]:
    """For each recipient who did not get it: whether the error is temporary, and what it was."""
    try:
        refused = _send(message, settings, password, recipients)
    except _Unconfirmed:
        why = "the server took it but did not confirm, so it may have arrived and was not repeated"
        return dict.fromkeys(recipients, (False, why))
    except smtplib.SMTPRecipientsRefused as error:
        # If the server hung up midway, it has not answered for the later recipients.
        refused = {to: error.recipients.get(to, (421, b"not reached")) for to in recipients}
    except smtplib.SMTPResponseException as error:
        refused = dict.fromkeys(recipients, (error.smtp_code, error.smtp_error))  # type: ignore[arg-type]
    except (OSError, UnicodeError) as error:
        lasting = isinstance(
            error, ssl.SSLError | smtplib.SMTPException | UnicodeError | FileNotFoundError
        )
        temporary = isinstance(error, smtplib.SMTPServerDisconnected) or not lasting
        return dict.fromkeys(recipients, (temporary, f"{settings.host}: {error}"))
    return {
        to: (
            400 <= code < 500,
            f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}",
        )
        for to, (code, text) in refused.items()
    }


def _send(
    message: EmailMessage, settings: Email, password: str, recipients: list[str]
) -> dict[str, tuple[int, bytes]]:
    host, port = settings.host, settings.port or _PORTS[settings.security]
    context = ssl.create_default_context(cafile=settings.ca_file)
    if settings.security == "tls":
        server: _Plain = _Secure(host, port, timeout=_TIMEOUT_SECONDS, context=context)
    else:
        server = _Plain(host, port, timeout=_TIMEOUT_SECONDS)
    with closing(server):
        if settings.security == "starttls":
            server.starttls(context=context)
        if settings.user:
            server.log_in(settings.user, password)
        refused = server.send_message(message, mailbox(settings.sender).addr_spec, recipients)
        with suppress(OSError):  # it is delivered, however the goodbye goes
            server.quit()
        return refused
