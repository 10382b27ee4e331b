"""The cache never hides a change to the user's own code, or to what that code reads."""

import numpy as np
import pytest

import xaudit
from tests.helpers import config_file, mixed, read_json, saved
from tests.runs.plugins.rules import saved_plugin

pytestmark = pytest.mark.slow

ESTIMATOR_THAT_IMPORTS = """
from sklearn.base import BaseEstimator, RegressorMixin
from own_factor import FACTOR

class Scaled(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return FACTOR * X[:, 0]
"""
METRIC_THAT_IMPORTS = """
from own_limit import LIMIT

@metric(better="lower")
def limit(y, predictions, weights):
    return LIMIT
"""
ESTIMATOR_THAT_READS = """
from pathlib import Path
from sklearn.base import BaseEstimator, RegressorMixin

def setting():
    return float(Path(__file__).with_name("setting.txt").read_text())

class Scaled(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.factor_ = setting()
        return self

    def predict(self, X):
        return self.factor_ * X[:, 0]
"""
RULES_THAT_READ = """
from file_reader import setting

@metric(better="lower")
def limit(y, predictions, weights):
    return setting()

@check
def rule(audit):
    yield audit.finding("warn", f"It is {setting()}.")
"""


def spread_of_predictions(run, model):
    """Return the standard deviation of a model's predictions for the external test."""
    return np.load(run.folder / f"models/{model}.test.npz")["predictions"].std()


def computed_stages(run):
    """Return the names of the stages that did not come from the cache."""
    stages = read_json(run.folder / "manifest.json")["stages"]
    return [stage["name"] for stage in stages if not stage["cached"]]


def test_an_edit_to_a_module_that_the_users_code_imports_takes_effect(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    saved(ESTIMATOR_THAT_IMPORTS, site, "own_model.py")
    saved_plugin(METRIC_THAT_IMPORTS, tmp_path)
    models = {"m": {"type": "own_model.Scaled"}}
    config = config_file(tmp_path, mixed("regression"), models=models, plugins="rules.py")

    def run_with(name, factor, limit):
        saved(f"FACTOR = {factor}", site, "own_factor.py")
        saved(f"LIMIT = {limit}", tmp_path, "own_limit.py")
        run = xaudit.run(config, out=tmp_path / name, cache=tmp_path / "cache", only=["ice"])
        assert run.results["models"]["m"]["metrics"]["limit"]["value"] == limit
        return run

    first = run_with("first", factor=1, limit=1)
    assert "models.m.code" in read_json(first.folder / "manifest.json")["inputs"]
    assert "ice" not in computed_stages(run_with("unchanged", factor=1, limit=1))
    assert "ice" not in computed_stages(run_with("new-metric", factor=1, limit=2))
    rescaled = run_with("new-model", factor=7, limit=2)
    assert "ice" in computed_stages(rescaled)
    expected_spread = 7 * spread_of_predictions(first, "m")
    assert spread_of_predictions(rescaled, "m") == pytest.approx(expected_spread)


def test_a_change_to_a_file_that_the_users_code_reads_takes_effect(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    saved(ESTIMATOR_THAT_READS, tmp_path, "file_reader.py")
    saved_plugin(RULES_THAT_READ, tmp_path)
    config = config_file(
        tmp_path,
        mixed("regression"),
        models={"scaled": {"type": "file_reader.Scaled"}, "linear": {"type": "linear"}},
        plugins="rules.py",
        selection={"metric": "limit"},
    )
    spreads = {}
    for setting in (1.0, 3.0):
        saved(str(setting), tmp_path, "setting.txt")
        run = xaudit.run(config, out=tmp_path / f"run-{setting}", only=["ice"])
        linear = run.results["models"]["linear"]
        assert linear["metrics"]["limit"]["value"] == setting
        assert linear["selection"]["candidates"][0]["score"] == setting
        assert f"It is {setting}." in [finding["summary"] for finding in linear["findings"]]
        spreads[setting] = spread_of_predictions(run, "scaled")
    assert spreads[3.0] == pytest.approx(3 * spreads[1.0])
