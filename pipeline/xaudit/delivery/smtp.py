"""Hands a message to an SMTP server."""

import logging
import os
import smtplib
import ssl
import time
from contextlib import closing, suppress
from email import utils
from email.message import EmailMessage

from xaudit.errors import DeliveryError
from xaudit.schema.publishing import Email

log = logging.getLogger("xaudit")
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS = 60


def deliver(message: EmailMessage, settings: Email) -> None:
    """Retries temporary errors, and never sends twice to a recipient who was accepted."""
    password = os.environ.get(settings.password_env, "")
    if settings.user and not password:
        raise DeliveryError(f"The email was not sent: set the password in {settings.password_env}.")
    waiting = [utils.parseaddr(address)[1] for address in settings.to]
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
        reasons = reasons.replace(password, "***") if password else reasons
        raise DeliveryError(f"The email was not delivered to {reasons}.")


def _attempt(
    message: EmailMessage, settings: Email, password: str, recipients: list[str]
) -> dict[str, tuple[bool, str]]:
    """For each recipient who did not get it: whether the error is temporary, and what it was."""
    try:
        refused = _send(message, settings, password, recipients)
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
        server: smtplib.SMTP = smtplib.SMTP_SSL(
            host, port, timeout=_TIMEOUT_SECONDS, context=context
        )
    else:
        server = smtplib.SMTP(host, port, timeout=_TIMEOUT_SECONDS)
    with closing(server):
        if settings.security == "starttls":
            server.starttls(context=context)
        if settings.user:
            server.login(settings.user, password)
        refused = server.send_message(message, to_addrs=recipients)
        with suppress(OSError):  # it is delivered, however the goodbye goes
            server.quit()
        return refused
