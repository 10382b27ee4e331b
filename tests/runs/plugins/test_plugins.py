"""The user's own checks, metrics and estimators."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import (
    NO_EXPLAINER,
    ROOT,
    cli,
    compute,
    config_file,
    load,
    mixed,
    process,
    read_json,
    saved,
)
from xaudit import ConfigError

PAGE = (ROOT / "docs/plugins.md").read_text()
RULES, CONFIG = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("python", "yaml"))
IMPORTS = "from xaudit.extend import check, metric\n"
LINEAR = {"m": {"type": "linear"}}


def with_plugin(folder, text, frame=None, **config):
    plugin = saved(IMPORTS + text, folder, "rules.py")
    frame, config = mixed() if frame is None else frame, {"models": LINEAR} | config
    return compute(frame, NO_EXPLAINER, plugins=[plugin], **config)


def own(results, check):
    return [f for f in results.models["m"].findings if f.check == check]


def test_the_manuals_plug_in_runs_and_its_run_needs_it_no_more(tmp_path):
    credit = pd.read_csv(shutil.copy(ROOT / "configs/data/credit.csv", tmp_path / "loans.csv"))
    plugin = saved(RULES, tmp_path, "house_rules.py")
    run = xaudit.run(saved(CONFIG, tmp_path, "c.yaml"), out=tmp_path / "run", only=["ice"])
    model, scores = run.results["models"]["linear"], np.load(run.folder / "models/linear.test.npz")
    test = load(tmp_path / "loans.csv", target="Status")[1].of("test")
    rows, predictions = credit.iloc[test.lines - 2], scores["predictions"][:, 0]
    cost = (
        5 * (rows.Status == "bad") * (1 - predictions) + (rows.Status == "good") * predictions
    ).mean()
    found = model["metrics"]["expected_cost"]
    assert found["low"] < found["value"] == pytest.approx(cost) and cost < found["high"]
    held_out = {
        n: m["selection"]["candidates"][0]["score"] for n, m in run.results["models"].items()
    }
    assert run.champion == min(held_out, key=held_out.get)
    (finding,) = (f for f in model["findings"] if f["check"] == "young_applicants")
    assert (finding["status"], finding["features"]) == ("warn", ["Age"])
    assert f"{predictions[rows.Age < 25].mean():.0%}" in finding["summary"]
    page = run.reports["linear"].read_text()
    assert "Young applicants" in page and "Expected cost" in page and "lower is better" in page
    inputs = read_json(run.folder / "manifest.json")["inputs"]
    assert "plugins.house_rules.py" in inputs and cli("reproduce", run.folder).exit_code == 0
    plugin.write_text(RULES + "# edited\n")
    assert "house_rules.py: the file is not the one" in cli("reproduce", run.folder).stdout
    plugin.unlink()
    for command in (["verify"], ["compare", run.folder], ["render", "--out", tmp_path / "again"]):
        assert process(command[0], run.folder, *command[1:]).returncode == 0
    assert (tmp_path / "again/linear.html").read_text() == page


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_metric_gets_the_values_and_intervals_of_ours(tmp_path, task):
    text = """
import numpy as np
@metric(better="lower")
def Squared(y, p, w):
    errors = (np.eye(3)[y.astype(int)] if p.ndim == 2 else y) - p
    p[:] = 0
    return np.average((errors**2).reshape(len(y), -1).sum(axis=1), weights=w) ** POWER
POWER = """ + ("0.5" if task == "regression" else "1")
    frame = mixed(task).assign(w=lambda f: 0.3 + f.index % 3)
    settings = {"data": {"weight": "w"}, "split": {"method": "group", "column": "age"}}
    model = with_plugin(tmp_path, text, frame, selection={"metric": "squared"}, **settings).models[
        "m"
    ]
    ours = "rmse" if task == "regression" else "brier"
    for scores in (model.metrics, model.performance.baseline):
        assert dict(scores["Squared"]) == pytest.approx(dict(scores[ours]))
    twin = with_plugin(tmp_path, text, frame, selection={"metric": ours}, **settings).models["m"]
    assert model.selection.winner.score == pytest.approx(twin.selection.winner.score)
    assert dict(model.retraining.difference) == pytest.approx(dict(twin.retraining.difference))


@pytest.mark.parametrize(("better", "depth"), [("lower", 3), ("higher", 1)])
def test_a_metric_that_ignores_weights_has_an_interval_and_selects_its_way(tmp_path, better, depth):
    text = f"@metric(better={better!r})\ndef miss(y, p, w): return abs(y - p).mean()"
    models = {"m": {"type": "tree", "grid": {"max_depth": [1, 3]}}}
    model = with_plugin(tmp_path, text, models=models, selection={"metric": "miss"}).models["m"]
    assert model.selection.winner.params == {"max_depth": depth}
    assert model.metrics["miss"].high - model.metrics["miss"].low > 0.01


def test_a_check_sees_the_users_values_and_can_ask_the_model(tmp_path):
    text = """
import numpy as np
@check
def rule(audit):
    rows = audit.rows
    assert set(rows.flag) == {0, 1} and set(rows.owner) == {"yes", "no"}
    assert rows.region.isna().any()
    assert rows.joined.dt.year.min() == 2020 and set(audit.y) == {0, 1}
    assert np.array_equal(audit.predict(rows.iloc[:, ::-1]), audit.predictions)
    assert (audit.predict(rows.assign(income=90)) < audit.predict(rows.assign(income=10))).all()
    yield audit.finding("fail", "<b>No.</b>", features="AGE")
"""
    frame = mixed().assign(flag=lambda f: f.index % 2)
    results = with_plugin(tmp_path, text, frame)
    assert [(f.status, f.features) for f in own(results, "rule")] == [("fail", ["age"])]
    assert results.verdict == "fail"
    waiver = {"check": "Rule", "owner": "Risk", "reason": "Known.", "expires": "2030-01-01"}
    results = with_plugin(tmp_path, text, frame, checks={"waivers": [waiver]})
    assert own(results, "rule")[0].waiver.active and results.verdict != "fail"


def test_a_check_that_says_nothing_passes(tmp_path):
    results = with_plugin(tmp_path, "@check\ndef rule(audit): yield from ()")
    assert [f.status for f in own(results, "rule")] == ["pass"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@check\ndef rule(audit): yield 1 / 0", "ZeroDivision"),
        ("@check\ndef rule(audit): raise SystemExit(0)", "SystemExit"),
        ("@check\ndef rule(audit): audit.finding('fail', 'Never yielded.')", "must yield"),
        ("@check\ndef rule(audit): yield 'fail'", "must yield"),
        ("@check\ndef rule(audit): yield audit.finding('bad', '')", "not 'bad'"),
        ("@check\ndef rule(audit): yield audit.finding('warn', '', ['agee'])", "mean 'age'"),
        ("@check\ndef rule(a): a.predict(a.rows.assign(region='mars'))", "no level 'mars'"),
        ("@metric(better='lower')\ndef rule(y, p, w): return None", "TypeError"),
    ],
)
def test_one_that_goes_wrong_makes_the_run_incomplete(tmp_path, text, cause):
    results = with_plugin(tmp_path, text)
    ((stage, error),) = results.models["m"].failures.items()
    assert results.verdict == "incomplete" and stage.endswith(" rule") and cause in error
    assert "roc_auc" in results.models["m"].metrics
    assert all(f.status == "not_applicable" for f in own(results, "rule"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nimport no_such_module", "rules.py, line 3: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("", "marks no function"),
        ("@check\ndef drift(audit): ...", "there is a check 'drift' already"),
        ("@metric(better='up')\ndef m(y, p, w): ...", 'must be "higher" or "lower"'),
    ],
)
def test_one_that_cannot_be_loaded_is_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=f"plugins.0: .*{message}"):
        with_plugin(tmp_path, text)


def test_an_installed_package_registers_itself(tmp_path, monkeypatch):
    (info := tmp_path / "bank_rules-2.5.dist-info").mkdir()
    saved("Name: bank-rules\nVersion: 2.5\n", info, "METADATA")
    saved("[xaudit.plugins]\nbank = bank_rules\n", info, "entry_points.txt")
    saved(
        IMPORTS + "@check\ndef never(a): yield a.finding('fail', 'No.')", tmp_path, "bank_rules.py"
    )
    monkeypatch.syspath_prepend(tmp_path)
    run = xaudit.run(
        config_file(tmp_path, mixed(), models=LINEAR), out=tmp_path / "run", only=["ice"]
    )
    manifest = read_json(run.folder / "manifest.json")
    assert run.verdict == "fail" and "plugins.bank" in manifest["inputs"]
    assert manifest["versions"]["bank-rules"] == "2.5"


ESTIMATOR = """
from sklearn.base import BaseEstimator, RegressorMixin
from own_factor import FACTOR
class Scaled(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self
    def predict(self, X):
        return FACTOR * X[:, 0]
"""


def test_an_edit_to_anything_that_the_users_code_imports_is_not_served_from_the_cache(
    tmp_path, monkeypatch
):
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    saved(ESTIMATOR, site, "own_model.py")
    rules = "from own_limit import LIMIT\n@metric(better='lower')\ndef limit(y, p, w): return LIMIT"
    saved(IMPORTS + rules, tmp_path, "rules.py")
    models = {"m": {"type": "own_model.Scaled"}}
    config = config_file(tmp_path, mixed("regression"), models=models, plugins="rules.py")
    spreads, fresh = [], []
    for at, (factor, limit) in enumerate([(1, 1), (1, 1), (1, 2), (7, 2)]):
        saved(f"FACTOR = {factor}", site, "own_factor.py")
        saved(f"LIMIT = {limit}", tmp_path, "own_limit.py")
        run = xaudit.run(config, out=tmp_path / f"run-{at}", cache=tmp_path / "cache", only=["ice"])
        assert run.results["models"]["m"]["metrics"]["limit"]["value"] == limit
        spreads.append(np.load(run.folder / "models/m.test.npz")["predictions"].std())
        manifest = read_json(run.folder / "manifest.json")
        fresh.append([stage["name"] for stage in manifest["stages"] if not stage["cached"]])
    assert spreads[3] == pytest.approx(7 * spreads[0]) and "models.m.code" in manifest["inputs"]
    assert "ice" not in fresh[1] + fresh[2] and "ice" in fresh[3]


READS_A_FILE = """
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
RULES_THAT_READ_IT = """
from file_reader import setting
@metric(better='lower')
def limit(y, p, w): return setting()
@check
def rule(audit): yield audit.finding("warn", f"It is {setting()}.")
"""


def test_a_change_to_a_file_that_the_users_code_reads_is_not_served_from_the_cache(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    saved(READS_A_FILE, tmp_path, "file_reader.py")
    saved(IMPORTS + RULES_THAT_READ_IT, tmp_path, "rules.py")
    models = {"own": {"type": "file_reader.Scaled"}, "linear": {"type": "linear"}}
    settings = {"models": models, "plugins": "rules.py", "selection": {"metric": "limit"}}
    config, spreads = config_file(tmp_path, mixed("regression"), **settings), []
    for value in (1.0, 3.0):
        saved(str(value), tmp_path, "setting.txt")
        run = xaudit.run(config, out=tmp_path / f"run-{value}", only=["ice"])
        linear = run.results["models"]["linear"]
        assert linear["metrics"]["limit"]["value"] == value
        assert linear["selection"]["candidates"][0]["score"] == value
        assert f"It is {value}." in [finding["summary"] for finding in linear["findings"]]
        spreads.append(np.load(run.folder / "models/own.test.npz")["predictions"].std())
    assert spreads[1] == pytest.approx(3 * spreads[0])
    later = xaudit.monitor(run, mixed("regression"), model="linear", out=tmp_path / "later")
    assert later.results["monitoring"]["not_tested"] == [
        "Plug-ins run in audits only, so these were not tested: rule."
    ]
