"""Whole runs: the cache, repeatability, odd data and failing stages."""

import json
import re
import subprocess

import jsonschema
import pandas as pd
import pytest

import xaudit
from tests.helpers import XAUDIT, cli, compute, config_file, mixed, process, read_json, saved
from xaudit.explainers.lime import compute as lime

MODELS = {
    "boosted": {"type": "lightgbm", "params": {"n_estimators": 15, "subsample": 0.8}},
    "forest": {"type": "random_forest", "params": {"n_estimators": 4, "max_depth": 5, "n_jobs": 2}},
    "linear": {"type": "linear"},
}
FEW_FIGURES = {"rows": {"worst_errors": 0, "nearest_threshold": 0, "most_typical": 0}}


def computed(folder):
    return {
        stage["name"]
        for stage in read_json(folder / "manifest.json")["stages"]
        if not stage["cached"]
    }


@pytest.mark.slow
def test_one_config_gives_one_results_file_and_the_cache_recomputes_only_what_changed(tmp_path):
    frame = mixed(rows=6000)[["income", "region", "y"]]
    config = config_file(tmp_path, frame, models=MODELS, explain=FEW_FIGURES)

    def run(name, cache="cache", **options):
        return xaudit.run(config, out=tmp_path / name, cache=tmp_path / cache, **options).folder

    first, cached = run("first", jobs=1), run("cached")
    assert (
        process(
            "run", config, "--out", tmp_path / "two", "--cache", tmp_path / "new", "--jobs", 2
        ).returncode
        == 0
    )
    assert len({(f / "results.json").read_bytes() for f in (first, cached, tmp_path / "two")}) == 1
    assert computed(cached) == set()
    assert computed(run("lime", overrides=["explain.lime.samples=900"])) == {"lime"}
    assert computed(run("title", overrides=["name=Other", "checks.limits.overfit=0.5"])) == set()
    forced = computed(run("forced", force=True, only=["ale"]))
    assert {"data", "ale"} <= forced and "pdp" not in forced
    saved(frame[:-1], tmp_path)
    assert computed(run("changed", only=["ale"])) == forced


def test_results_and_manifest_are_strict_json_that_fits_their_schemas(credit):
    for name in ("results", "manifest"):
        content = read_json(credit.folder / f"{name}.json")
        assert content["format"] == 2
        jsonschema.validate(content, json.loads(cli("schema", name).stdout))
    results = credit.results
    model = results["models"]["boosted"]
    assert results["data"]["rows"] == 4454 and results["champion"] in results["models"]
    assert results["data"]["features"]["Job"]["levels"] == [
        "fixed",
        "freelance",
        "others",
        "partime",
    ]
    assert set(model["importance"]) == {"shap", "permutation", "pdp", "ale"}
    assert {"row", "original", "changes", "prediction", "status"} <= set(
        model["counterfactuals"][0]
    )


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize(
    "columns", [["income", "age"], ["region", "owner"], ["region"], ["joined"]]
)
def test_all_numeric_all_category_and_one_feature_data(task, columns):
    results = compute(mixed(task, 200)[[*columns, "y"]], resamples=20, explain=FEW_FIGURES)
    assert {name: model.failures for name, model in results.models.items() if model.failures} == {}
    assert all(list(model.importance["shap"]) == columns for model in results.models.values())


@pytest.mark.parametrize(
    ("task", "columns"), [("regression", ["region"]), ("multiclass", ["joined", "owner"])]
)
def test_a_data_frame_keeps_its_index_as_row_ids(tmp_path, task, columns):
    frame = (
        mixed(task, 200)[[*columns, "y"]].sample(frac=1, random_state=0).rename(index="r{}".format)
    )
    config = {
        "data": {"target": "y"},
        "explain": FEW_FIGURES,
        "models": {"m": {"type": "tree", "params": {"max_depth": 2}}},
    }
    run = xaudit.run(config, data=frame, out=tmp_path / "run", jobs=1)
    (case,) = run.results["models"]["m"]["explanations"]["cases"]["cases"]
    assert run.exit_code == 0 and case["actual"] == frame.y[case["id"]]
    assert f"from line {case['line']} of the data" in run.reports["m"].read_text()


def test_a_stage_that_fails_is_named_and_the_others_finish(tmp_path, monkeypatch):
    monkeypatch.setattr(lime, "_fit", lambda *_: 1 / 0)
    config = config_file(tmp_path, mixed(rows=201))
    result = cli("run", config, "--out", tmp_path / "run", "--only", "lime,permutation")
    model = read_json(tmp_path / "run/results.json")["models"]["m"]
    assert result.exit_code == 4 and "stage lime failed" in result.stdout
    assert model["verdict"] == "incomplete" and model["importance"]["permutation"]
    assert "The stage lime failed: ZeroDivisionError" in (tmp_path / "run/m.html").read_text()


def test_a_model_that_cannot_be_fitted_does_not_stop_the_others(tmp_path):
    models = {"bad": {"type": "lightgbm", "params": {"num_leaves": 1}}, "good": {"type": "linear"}}
    run = xaudit.run(
        config_file(tmp_path, mixed(), models=models), out=tmp_path / "run", only=["permutation"]
    )
    assert (run.exit_code, run.champion, run.verdict) == (4, "good", "incomplete")
    assert "num_leaves" in run.reports["bad"].read_text()


def test_many_configs_and_the_exit_codes(tmp_path):
    good = config_file(tmp_path, mixed().assign(k=1), checks={"counts": ["data_quality"]})
    bad, quick = (
        saved("data: {path: data.csv, target: z}", tmp_path, "bad.yaml"),
        ("--only", "permutation"),
    )
    result = cli("run", bad, good, "--out", tmp_path / "both", *quick)
    assert result.exit_code == 2 and "no column 'z'" in result.stderr
    assert (tmp_path / "both/config/m.html").is_file()
    other_seed = cli("run", good, "--out", tmp_path / "both/config", *quick, "--set", "seed=1")
    assert other_seed.exit_code == 2 and "never overwritten" in other_seed.stderr
    assert cli("run", good, "--out", tmp_path / "a", "--fail-on", "warn", *quick).exit_code == 3
    assert cli("run", good, "--out", tmp_path / "b", "--fail-on", "fail", *quick).exit_code == 0


@pytest.mark.slow
def test_plain_lines_under_cron_and_a_bar_on_a_terminal(tmp_path):
    pty = pytest.importorskip("pty")
    command = ["run", config_file(tmp_path, mixed()), "--only", "permutation"]
    cron = process(*command, cwd=tmp_path)
    assert all(
        re.match(r"\d{4}-\d\d-\d\dT[\d:+-]+ [ -~]+$", line) for line in cron.stderr.splitlines()
    )
    assert (tmp_path / cron.stdout.split()[-1]).is_file() and "m: permutation" in cron.stderr
    screen, terminal = pty.openpty()
    environment = pty.os.environ | {"TERM": "xterm"}
    subprocess.run(
        [*XAUDIT, *command], cwd=tmp_path, stderr=terminal, env=environment, check=True, timeout=120
    )
    assert b"\x1b[" in pty.os.read(screen, 4096)
    assert len(list(tmp_path.glob("reports/*/index.html"))) == 2


def test_init_writes_a_config_that_validates(tmp_path):
    data = saved(mixed().rename(columns={"y": "no: #1", "age": "a\nb: c"}), tmp_path, "my data.csv")
    config = tmp_path / "x.yaml"
    assert cli("init", data, "--target", "NO: #1", "--out", config).exit_code == 0
    text = config.read_text()
    assert '\n# adverse: CLASS  # "good" or "bad"' in text
    assert "binary, 600 rows, 5 features, 3 models" in cli("validate", config).stdout
    assert cli("init", data, "--target", "no: #1", "--out", config).exit_code == 2


def test_the_reasons_file_has_every_adverse_row(small_run):
    model = small_run.results["models"]["m"]
    table = pd.read_csv(small_run.folder / "m.reasons.csv")
    assert len(table) == sum(row[1] for row in model["performance"]["confusion"])
    assert (table.probability >= 0.5).all() and (table.contribution_1 > 0).all()
