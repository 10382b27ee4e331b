"""The user's own checks and metrics in an audit."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import ROOT, cli, config_file, load, mixed, process, read_json, saved
from tests.runs.plugins.rules import LINEAR, audit_with_plugin, findings_of, saved_plugin
from xaudit import ConfigError

SQUARED_ERROR = """
import numpy as np

@metric(better="lower")
def Squared(y, predictions, weights):
    outcomes = np.eye(3)[y.astype(int)] if predictions.ndim == 2 else y
    squared = ((outcomes - predictions) ** 2).reshape(len(y), -1).sum(axis=1)
    predictions[:] = 0  # This must do no harm.
    return np.average(squared, weights=weights) ** {power}
"""
RULE_THAT_INSPECTS_ITS_ARGUMENT = """
import numpy as np

@check
def rule(audit):
    rows = audit.rows
    assert set(rows.flag) == {0, 1}
    assert set(rows.owner) == {"yes", "no"}
    assert rows.region.isna().any()
    assert rows.joined.dt.year.min() == 2020
    assert set(audit.y) == {0, 1}
    assert np.array_equal(audit.predict(rows.iloc[:, ::-1]), audit.predictions)
    assert (audit.predict(rows.assign(income=90)) < audit.predict(rows.assign(income=10))).all()
    yield audit.finding("fail", "<b>No.</b>", features="AGE")
"""


def manuals_example(language):
    """Return the first block of code in this language in docs/plugins.md."""
    page = (ROOT / "docs/plugins.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", page, re.S)[1]


@pytest.mark.slow
def test_the_manuals_plug_in_runs_and_its_run_can_be_read_without_it(tmp_path):
    loans = pd.read_csv(shutil.copy(ROOT / "configs/data/credit.csv", tmp_path / "loans.csv"))
    plugin = saved(manuals_example("python"), tmp_path, "house_rules.py")
    config = saved(manuals_example("yaml"), tmp_path, "config.yaml")
    run = xaudit.run(config, out=tmp_path / "run", only=["ice"])
    models = run.results["models"]
    predictions = np.load(run.folder / "models/linear.test.npz")["predictions"][:, 0]
    _, all_rows = load(tmp_path / "loans.csv", target="Status")
    tested = loans.iloc[all_rows.of("test").lines - 2]  # The first row is on line 2.

    cost = np.where(tested.Status == "bad", 5 * (1 - predictions), predictions).mean()
    estimate = models["linear"]["metrics"]["expected_cost"]
    assert estimate["value"] == pytest.approx(cost)
    assert estimate["low"] < cost < estimate["high"]
    held_out = {
        name: model["selection"]["candidates"][0]["score"] for name, model in models.items()
    }
    assert run.champion == min(held_out, key=held_out.get)

    findings = {finding["check"]: finding for finding in models["linear"]["findings"]}
    young = findings["young_applicants"]
    assert (young["status"], young["features"]) == ("warn", ["Age"])
    assert f"{predictions[tested.Age < 25].mean():.0%}" in young["summary"]
    page = run.reports["linear"].read_text()
    for text in ("Young applicants", "Expected cost", "lower is better"):
        assert text in page

    assert "plugins.house_rules.py" in read_json(run.folder / "manifest.json")["inputs"]
    assert cli("reproduce", run.folder).exit_code == 0
    plugin.write_text(manuals_example("python") + "# edited\n")
    assert "house_rules.py: the file is not the one" in cli("reproduce", run.folder).stdout

    plugin.unlink()
    assert process("verify", run.folder).returncode == 0
    assert process("compare", run.folder, run.folder).returncode == 0
    assert process("render", run.folder, "--out", tmp_path / "again").returncode == 0
    assert (tmp_path / "again/linear.html").read_text() == page


@pytest.mark.parametrize(
    ("task", "built_in", "power"),
    [
        ("binary", "brier", 1),
        pytest.param("regression", "rmse", 0.5, marks=pytest.mark.slow),
        pytest.param("multiclass", "brier", 1, marks=pytest.mark.slow),
    ],
)
def test_a_metric_gets_the_values_and_intervals_of_a_built_in_one(tmp_path, task, built_in, power):
    frame = mixed(task)
    frame["w"] = 0.3 + frame.index % 3

    def selected_by(metric):
        results = audit_with_plugin(
            tmp_path,
            SQUARED_ERROR.format(power=power),
            frame,
            selection={"metric": metric},
            data={"weight": "w"},
            split={"method": "group", "column": "age"},
        )
        return results.models["m"]

    model = selected_by("squared")
    for scores in (model.metrics, model.performance.baseline):
        assert dict(scores["Squared"]) == pytest.approx(dict(scores[built_in]))
    twin = selected_by(built_in)
    assert model.selection.winner.score == pytest.approx(twin.selection.winner.score)
    assert dict(model.retraining.difference) == pytest.approx(dict(twin.retraining.difference))


@pytest.mark.slow
@pytest.mark.parametrize(("better", "depth"), [("lower", 3), ("higher", 1)])
def test_a_metric_that_ignores_weights_has_an_interval_and_selects_its_way(tmp_path, better, depth):
    source = f"@metric(better={better!r})\ndef miss(y, p, w): return abs(y - p).mean()"
    models = {"m": {"type": "tree", "grid": {"max_depth": [1, 3]}}}
    results = audit_with_plugin(tmp_path, source, models=models, selection={"metric": "miss"})
    model = results.models["m"]
    assert model.selection.winner.params == {"max_depth": depth}
    assert model.metrics["miss"].high - model.metrics["miss"].low > 0.01


def test_a_check_sees_the_users_values_and_can_ask_the_model(tmp_path):
    frame = mixed()
    frame["flag"] = frame.index % 2
    results = audit_with_plugin(tmp_path, RULE_THAT_INSPECTS_ITS_ARGUMENT, frame)
    (finding,) = findings_of(results, "rule")
    assert (finding.status, finding.features) == ("fail", ["age"])
    assert results.verdict == "fail"


def test_a_checks_finding_can_be_waived(tmp_path):
    source = "@check\ndef rule(audit): return audit.finding('fail', 'No.')"
    waiver = {"check": "Rule", "owner": "Risk", "reason": "Known.", "expires": "2030-01-01"}
    results = audit_with_plugin(tmp_path, source, checks={"waivers": [waiver]})
    (finding,) = findings_of(results, "rule")
    assert (finding.status, finding.waived) == ("fail", True)
    assert results.verdict != "fail"


def test_a_check_that_says_nothing_passes(tmp_path):
    results = audit_with_plugin(tmp_path, "@check\ndef rule(audit): yield from ()")
    assert [finding.status for finding in findings_of(results, "rule")] == ["pass"]


# Each has the body of a check, and a part of the error that it must give.
BROKEN_CHECKS = {
    "divides": ("yield 1 / 0", "ZeroDivision"),
    "exits": ("raise SystemExit(0)", "SystemExit"),
    "forgets": ("audit.finding('fail', 'Never yielded.')", "must yield"),
    "yields_text": ("yield 'fail'", "must yield"),
    "wrong_status": ("yield audit.finding('bad', '')", "not 'bad'"),
    "wrong_column": ("yield audit.finding('warn', '', ['agee'])", "mean 'age'"),
    "wrong_level": ("audit.predict(audit.rows.assign(region='mars'))", "no level 'mars'"),
}


@pytest.mark.parametrize("name", BROKEN_CHECKS)
def test_a_check_that_goes_wrong_makes_the_run_incomplete_and_does_not_pass(tmp_path, name):
    body, cause = BROKEN_CHECKS[name]
    results = audit_with_plugin(tmp_path, f"@check\ndef {name}(audit): {body}")
    model = results.models["m"]
    assert results.verdict == "incomplete"
    assert list(model.failures) == [f"check {name}"]
    assert cause in model.failures[f"check {name}"]
    assert [finding.status for finding in findings_of(results, name)] == ["not_applicable"]
    assert "roc_auc" in model.metrics


def test_a_metric_that_goes_wrong_makes_the_run_incomplete_and_spares_the_others(tmp_path):
    results = audit_with_plugin(tmp_path, "@metric(better='lower')\ndef rule(y, p, w): return None")
    model = results.models["m"]
    assert results.verdict == "incomplete"
    assert list(model.failures) == ["metric rule"]
    assert "TypeError" in model.failures["metric rule"]
    assert "rule" not in model.metrics
    assert "roc_auc" in model.metrics


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nimport no_such_module", "rules.py, line 3: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("", "marks no function"),
        ("@check\ndef drift(audit): ...", "there is a check 'drift' already"),
        ("@metric(better='up')\ndef m(y, p, w): ...", 'must be "higher" or "lower"'),
    ],
)
def test_a_plug_in_that_cannot_be_loaded_is_named(tmp_path, source, message):
    with pytest.raises(ConfigError, match=f"plugins.0: .*{message}"):
        audit_with_plugin(tmp_path, source)


@pytest.mark.slow
def test_an_installed_package_registers_itself_for_audits_and_monitoring(tmp_path, monkeypatch):
    metadata = tmp_path / "bank_rules-2.5.dist-info"
    metadata.mkdir()
    saved("Name: bank-rules\nVersion: 2.5\n", metadata, "METADATA")
    saved("[xaudit.plugins]\nbank = bank_rules\n", metadata, "entry_points.txt")
    source = "@check\ndef never(audit): yield audit.finding('fail', 'No.')"
    saved_plugin(source, tmp_path, "bank_rules.py")
    monkeypatch.syspath_prepend(tmp_path)
    config = config_file(tmp_path, mixed(), models=LINEAR)
    run = xaudit.run(config, out=tmp_path / "run", only=["ice"])
    manifest = read_json(run.folder / "manifest.json")
    assert run.verdict == "fail"
    assert "plugins.bank" in manifest["inputs"]
    assert manifest["versions"]["bank-rules"] == "2.5"
    monitored = xaudit.monitor(run, mixed(seed=1), out=tmp_path / "later")
    assert monitored.results["models"]["m"]["findings"][0]["id"] == "never"
