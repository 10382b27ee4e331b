"""The fixtures that the tests of several packages share."""

import os

import pytest
from hypothesis import HealthCheck, settings

import xaudit
from tests.helpers import ROOT, config_file, mixed

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    os.environ["XAUDIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def credit(tmp_path_factory, _own_cache):
    """Return the run of the bundled credit audit. It is for slow tests only."""
    return xaudit.run(ROOT / "configs/credit.yaml", out=tmp_path_factory.mktemp("credit") / "run")


@pytest.fixture(scope="session")
def small_run(tmp_path_factory, _own_cache):
    """Return the run of one small model. Tests share it, so copy it before changing it."""
    folder = tmp_path_factory.mktemp("small")
    config = config_file(folder, mixed(), adverse="bad", explain={"reasons": {"csv": True}})
    return xaudit.run(config, out=folder / "run", jobs=1)
