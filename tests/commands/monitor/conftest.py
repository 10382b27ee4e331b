import pytest

from tests.commands.monitor.months import audited, opened


@pytest.fixture(scope="session")
def audit(tmp_path_factory, _own_cache):
    return opened(audited(tmp_path_factory.mktemp("audited")))
