"""explain, compare, render and reproduce."""

import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import cli, config_file, mixed, read_json, saved


def test_new_rows_get_the_explanations_that_the_run_gave_them(small_run, tmp_path):
    stored = small_run.results["models"]["m"]["explanations"]
    case = stored["cases"]["cases"][0]
    rows = pd.DataFrame([case["values"], case["values"] | {"region": "mars"}]).iloc[:, ::-1]
    path = saved(rows.rename(columns=str.upper).to_csv(sep=";", index=False), tmp_path)
    result = cli(
        "explain",
        small_run.folder,
        "--rows",
        path,
        "--out",
        tmp_path / "why",
        "--set-feature",
        "income=12.5",
    )
    assert result.exit_code == 0 and "never seen 'mars'" in result.stdout
    answer = read_json(tmp_path / "why/explanation.json")
    found = answer["explanations"]
    assert found["cases"]["cases"][0]["prediction"] == case["prediction"]
    for method, key in (("shap", "contributions"), ("lime", "conditions")):
        assert found[method]["cases"][0][key] == stored[method]["cases"][0][key]
    assert (
        found["counterfactuals"]["items"][0]["changes"]
        == stored["counterfactuals"]["items"][0]["changes"]
    )
    values = case["values"]
    x = [
        12.5,
        values["age"],
        ["east", "north", "south", "west"].index(values["region"]),
        values["owner"] == "yes",
        (pd.Timestamp(values["joined"]) - pd.Timestamp(0)).days,
    ]
    booster = lightgbm.Booster(model_file=small_run.folder / "models/m.txt")
    assert answer["what_ifs"][0]["prediction"] == pytest.approx(booster.predict([x]))
    assert "With income set to 12.5" in (tmp_path / "why/explanation.html").read_text()


def test_explain_names_what_is_wrong_with_its_input(small_run, tmp_path):
    for frame, more, message in (
        (mixed()[:2].drop(columns="age"), [], "no column 'age'"),
        (mixed(), [], "takes 1 to 100"),
        (mixed()[:2], ["--set-feature", "incom=3"], "Did you mean 'income'"),
        (mixed()[:2], ["--model", "x"], "no fitted model"),
    ):
        result = cli(
            "explain",
            small_run.folder,
            "--rows",
            saved(frame, tmp_path),
            "--out",
            tmp_path / "o",
            *more,
        )
        assert result.exit_code == 2 and message in result.stderr


def test_render_needs_neither_data_nor_models(small_run, tmp_path):
    moved = shutil.copytree(small_run.folder, tmp_path / "moved")
    shutil.rmtree(moved / "models")
    assert cli("render", moved, "--out", tmp_path / "again").exit_code == 0
    assert (tmp_path / "again/m.html").read_bytes() == small_run.reports["m"].read_bytes()


def test_reproduce_agrees_and_notices_other_data_and_other_results(
    small_run, tmp_path, monkeypatch
):
    assert cli("reproduce", small_run.folder).exit_code == 0
    result = cli(
        "reproduce", small_run.folder, "--set", f"data.path={saved(mixed(seed=1), tmp_path)}"
    )
    assert result.exit_code == 1 and "not the one that was audited" in result.stdout
    monkeypatch.setattr("xaudit.explainers.permutation.compute._RESAMPLES", 50)
    result = cli("reproduce", small_run.folder)
    assert result.exit_code == 1 and "explanations.permutation" in result.stdout


def test_what_changed_since_the_baseline(tmp_path):
    frame = mixed(rows=1500).assign(key=lambda f: "k" + f.index.astype(str))
    settings = {"data": {"id": "key", "positive": "bad"}, "explain": {"pdp": {"pairs": 0}}}
    first = xaudit.run(
        config_file(tmp_path, frame.assign(k=1), **settings), out=tmp_path / "a", only=["pdp"]
    )
    config = config_file(
        tmp_path,
        frame.assign(income=frame.income.mask(frame.index % 2 == 0) * -1),
        baseline="a",
        **settings,
    )
    second = xaudit.run(config, out=tmp_path / "b", only=["pdp"])
    comparison = second.results["comparison"]
    change = comparison["models"]["m"]
    before, after = (
        np.load(run.folder / "models/m.test.npz")["predictions"] for run in (first, second)
    )
    assert change["shared_rows"] == len(before)
    assert change["flipped_rows"] == ((before >= 0.5) != (after >= 0.5)).sum() > 0
    assert change["mean_shift"] == pytest.approx(np.abs(before - after).mean())
    assert "Features removed: k." in comparison["data"] and "income" in change["curve_shifts"]
    assert "missing" in [f["after"]["kind"] for f in change["findings"] if f["state"] == "new"]
    resolved = [f["before"] for f in change["findings"] if f["state"] == "resolved"]
    assert "constant" in [f["kind"] for f in resolved]
    use = read_json(second.folder / "manifest.json")["external_test"]
    assert (use["runs"], len(use["models"])) == (2, 2)
    assert "Since the baseline run" in second.reports["m"].read_text()
    result = cli("compare", first.folder, second.folder, "--out", tmp_path / "c")
    assert f"changes for {change['flipped_rows']} of" in result.stdout
    assert read_json(tmp_path / "c/comparison.json") == comparison
    assert cli("reproduce", second.folder).exit_code == 0
