"""`extends` and `${NAME}`."""

import pytest

from tests.helpers import cli, mixed, saved
from xaudit.core.config.source import Source
from xaudit.core.errors import ConfigError
from xaudit.runs.validation import validate

BASE = """\
data: {path: loans.csv, target: y}
seed: 3
models:
  boosted: {type: lightgbm, params: {n_estimators: 5, num_leaves: 4}}
  linear: {type: linear}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "common").mkdir()
    saved(mixed(), tmp_path / "common", "loans.csv")
    saved(BASE, tmp_path / "common", "base.yaml")
    return tmp_path


def config_of(folder, text):
    return validate(Source.open(saved(text, folder, "own.yaml")))[0]


def test_keys_merge_and_paths_stay_with_their_file(folder):
    own = "extends: common/base.yaml\nmodels: {boosted: {params: {num_leaves: 8}}, linear: null}"
    config = config_of(folder, own)
    assert (config.seed, config.data.path) == (3, folder / "common/loans.csv")
    assert {name: one.params for name, one in config.models.items()} == {
        "boosted": {"n_estimators": 5, "num_leaves": 8}
    }


def test_a_problem_names_the_file_that_has_it(folder):
    saved(BASE.replace("seed: 3", "seed: x"), folder / "common", "base.yaml")
    said = cli(
        "validate", saved("extends: common/base.yaml\nresamples: 1", folder, "own.yaml")
    ).stderr
    assert "base.yaml:2: seed" in said and "own.yaml:2: resamples" in said


def test_a_circle(folder):
    with pytest.raises(ConfigError, match="in a circle"):
        config_of(folder, "extends: own.yaml")


def test_the_environment(folder, monkeypatch):
    monkeypatch.setenv("HOUSE", "common")
    monkeypatch.setenv("SEED", "7")
    config = config_of(
        folder, "extends: ${HOUSE}/base.yaml\nseed: ${SEED}\nname: $${SEED} ${NO_SUCH}"
    )
    assert (config.seed, config.name) == (7, "${SEED} ${NO_SUCH}")
    with pytest.raises(
        ConfigError, match="own.yaml:2: seed: the environment variable NO_SUCH is not"
    ):
        config_of(folder, "extends: common/base.yaml\nseed: ${NO_SUCH}")
