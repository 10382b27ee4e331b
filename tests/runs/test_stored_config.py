"""A run keeps what was stated, and later commands start from that."""

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, ROOT, cli, config_file, mixed, read_json
from xaudit.runs import formats, stored_config
from xaudit.runs.folder import RunFolder
from xaudit.runs.validation import validate_stored

RELEASED = sorted(path.parent for path in ROOT.glob("tests/released/*/*/manifest.json"))
DATA = {"path": "loans.csv", "target": "y"}


def test_a_key_that_is_stated_at_its_default_stays_stated(tmp_path):
    config = config_file(tmp_path, mixed(rows=300), seed=0, threshold=0.5)
    run = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER, overrides=["name=Loans"])
    assert read_json(run.folder / "stated.json") == {
        "name": "Loans",
        "seed": 0,
        "data": {"path": str(tmp_path / "data.csv"), "target": "y"},
        "models": {"m": {"type": "lightgbm", "params": {"n_estimators": 15}}},
        "threshold": 0.5,
        "resamples": 50,
    }
    assert run.results["models"]["m"]["threshold_source"] == "config"
    assert RunFolder(run.folder).source(()).tree["threshold"] == 0.5
    assert run.summary.startswith(f"Loans: {run.verdict}")


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_run_of_format_1_arrives_at_its_own_config_again(path):
    run = RunFolder(path)
    assert validate_stored(run.source(())).model_dump() == run.config.model_dump()
    assert "cache" not in run.source(()).tree


def test_a_default_that_has_changed_since_the_run_keeps_its_old_value():
    resolved = formats.Config(data=DATA, checks={"limits": {"drift": 0.123}})
    tree = stored_config.starting_point({"data": DATA}, resolved)
    assert tree["checks"] == {"limits": {"drift": 0.123}}


def test_the_default_models_are_named_so_that_an_override_keeps_the_rest():
    tree = stored_config.starting_point({"data": DATA}, formats.Config(data=DATA))
    assert list(tree["models"]) == ["lightgbm", "linear", "tree"]


def test_only_temporary_files_are_named_as_they_lie_in_the_run(tmp_path):
    frame = tmp_path / "dataframe.parquet"
    models = {"a": {"path": tmp_path / "model-0.joblib"}, "b": {"path": "/models/b.joblib"}}
    config = formats.Config(name=str(frame), data=DATA | {"path": frame}, models=models)
    stated = stored_config.stated_keys(stored_config.relative_to_run(config, tmp_path))
    assert stated == {
        "name": str(frame),
        "data": DATA | {"path": "dataframe.parquet"},
        "models": {"a": {"path": "model-0.joblib"}, "b": {"path": "/models/b.joblib"}},
    }


def test_reproduce_sends_a_run_of_format_1_to_the_version_that_made_it():
    result = cli("reproduce", ROOT / "tests/released/format-1/run")
    assert result.exit_code == 2 and "the version of xaudit that made it" in result.stderr
