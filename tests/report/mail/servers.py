"""A real SMTP server on loopback, with a certificate and a login, for the tests that send mail."""

import email
import email.policy
import socket
import ssl
from contextlib import contextmanager

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

PASSWORD = "correct horse battery"


class Mailbox:
    """The server's handler, which keeps the envelopes that it accepts in `received`.

    It always refuses an address that starts with "nobody". It asks one that starts with "busy" to
    try later, `busy_for` times.
    """

    def __init__(self):
        self.received = []
        self.busy_for = 0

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
    """Return a port on loopback on which nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(folder, security="starttls", password=PASSWORD):
    """Run a server, and yield its mailbox and the `email` settings that reach it."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if security == "starttls":
        encryption = {"tls_context": context, "require_starttls": True, "auth_required": True}
    else:
        encryption = {"ssl_context": context, "auth_require_tls": False}

    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == password.encode(), handled=False)

    mailbox = Mailbox()
    port = free_port()
    controller = Controller(
        mailbox, "127.0.0.1", port, ready_timeout=30, authenticator=authenticate, **encryption
    )
    settings = {
        "host": "127.0.0.1",
        "port": port,
        "security": security,
        "user": "audit",
        "ca_file": str(folder / "ca.pem"),
        "sender": "Audit <audit@example.org>",
        "to": "risk@example.org",
        "retry_seconds": 0,
    }
    controller.start()
    try:
        yield mailbox, settings
    finally:
        controller.stop()


def parsed(content):
    """Return the message that these bytes hold."""
    return email.message_from_bytes(content, policy=email.policy.default)
