import pytest

from tests.operations.surroundings import keyed_audit, webhook_server
from tests.report.mail.servers import PASSWORD, server


@pytest.fixture(scope="session")
def audit(tmp_path_factory, _own_cache):
    return keyed_audit(tmp_path_factory.mktemp("keyed"))


@pytest.fixture
def hook(monkeypatch):
    with webhook_server() as hook:
        monkeypatch.setenv("ALERT_URL", hook.url)
        yield hook


@pytest.fixture
def mail(tmp_path_factory, monkeypatch):
    """Yield a mailbox, and the `email` settings that reach it."""
    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", PASSWORD)
    with server(tmp_path_factory.mktemp("smtp")) as mailbox_and_settings:
        yield mailbox_and_settings
