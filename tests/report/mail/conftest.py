import pytest

from tests.report.mail.servers import PASSWORD


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("XAUDIT_SMTP_PASSWORD", PASSWORD)
