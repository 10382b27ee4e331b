"""A model in an MLflow registry: the audit pins its version, and monitoring watches its alias."""

import shutil

import pytest
from scipy.special import expit

import xaudit
from tests.helpers import cli, config_file, process, saved
from tests.operations.registries import INPUTS, Registry
from tests.operations.surroundings import SECRET, keyed_audit, loans, periods_of
from xaudit.runs.folder import RunFolder


@pytest.fixture
def registry(tmp_path, monkeypatch):
    return Registry(tmp_path, monkeypatch)


def on_approval(run):
    return {
        finding["id"]: finding
        for finding in run.news["models"]["live"]["findings"]
        if finding["check"] == "approval"
    }


def test_monitoring_scores_with_the_audited_version_and_fails_for_a_moved_alias(
    registry, tmp_path, monkeypatch
):
    audited = registry.register("first")
    audit = keyed_audit(tmp_path, models={"live": {"path": "models:/pd@champion"}})
    assert "models:/pd/1" in (audit / "live.html").read_text()

    def monitor(number):
        run = xaudit.monitor(audit, loans(number), out=tmp_path / f"runs/{number}")
        predicted = list(periods_of(run).values())[-1]["predicted"]
        assert predicted == pytest.approx(audited.predict_proba(loans(number)[INPUTS])[:, 0].mean())
        return run

    assert on_approval(monitor(12)) == {}
    registry.register("first")  # Version 2 has the audited files.
    assert on_approval(monitor(13)) == {}
    registry.register("other", strength=1e-6)
    moved = monitor(14)
    assert moved.verdict == "fail"
    assert "points to models:/pd/3" in on_approval(moved)["approval.alias"]["summary"]
    assert cli("reproduce", audit).exit_code == 0
    registry.point_at(1)
    assert on_approval(monitor(15)) == {}

    shutil.rmtree(tmp_path / "first")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"nothing://me:{SECRET}@registry")
    unreachable = monitor(16)
    assert on_approval(unreachable)["approval.registry"]["status"] == "warn"
    assert SECRET not in str(unreachable.results)


def test_a_model_that_is_not_there_is_named(registry, tmp_path, monkeypatch):
    registry.register("first")

    def validate(address):
        config = config_file(tmp_path, loans(0), models={"live": {"path": address}})
        return cli("validate", config, "--set", "data.drop=[id, booked]")

    assert validate("models:/pd/1").exit_code == 0
    for address in ("models:/pd/9", "models:/pd@challenger", "models:/lgd@champion"):
        assert f"the registry has no {address}" in validate(address).stderr
    assert "models:/NAME@ALIAS" in validate("models:/pd/Production").stderr
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert "set MLFLOW_TRACKING_URI" in validate("models:/pd/1").stderr


@pytest.mark.slow
def test_the_audit_keeps_a_model_of_code_with_its_files(registry, tmp_path):
    registry.register_function("code")
    live = {"path": "models:/pd/1", "classes": ["good", "bad"], "columns": ["income"]}
    audit = keyed_audit(tmp_path, models={"live": live})
    shutil.rmtree(tmp_path / "code")
    rows = loans(12)
    out = tmp_path / "january"
    done = process("monitor", audit, "--data", saved(rows, tmp_path), "--out", out)
    assert done.returncode == 0, done.stderr
    scores = RunFolder(out).scores()["live"]["predictions"][:, 0]
    assert scores == pytest.approx(expit(-0.05 * rows.income.to_numpy()))
