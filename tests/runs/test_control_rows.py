"""A model that is opened again must repeat its audited predictions, or nothing is scored."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, ROOT, cli, mixed, saved
from xaudit.core.errors import ModelChanged
from xaudit.runs import saved_model
from xaudit.runs.folder import RunFolder

SCORER = """
import json
from pathlib import Path

import numpy as np

import scorer_parts


def risk(rows):
    points = json.loads(Path(__file__).with_name("points.json").read_text())
    by_region = rows.region.map(points).astype(float).fillna(points["missing"])
    return 1 / (1 + np.exp(-scorer_parts.SLOPE * (50 - rows.income.fillna(50)) - by_region))
"""
POINTS = {"north": 0, "south": 1, "east": 0, "west": 0, "island": 0.2, "missing": 0}


def applicants():
    """One row alone is from the island."""
    frame = mixed(rows=900)[["income", "region", "y"]]
    frame.loc[450, "region"] = "island"
    return frame


def audit_function(folder, source=SCORER, **config):
    saved(source, folder, "scorer.py")
    saved("SLOPE = 0.08\n", folder, "scorer_parts.py")
    saved(json.dumps(POINTS), folder, "points.json")
    config |= {
        "data": {"path": saved(applicants(), folder), "target": "y", "positive": "bad"},
        "models": {"m": {"function": f"{folder / 'scorer.py'}:risk"}},
        "resamples": 20,
    }
    out = folder / f"run-{len(list(folder.glob('run-*')))}"
    return xaudit.run(config, out=out, only=NO_EXPLAINER, jobs=1)


CHANGES = {
    "a helper module": ("scorer_parts.py", "SLOPE = 0.0801\n"),
    "a rare level": ("points.json", json.dumps(POINTS | {"island": 0.3})),
    "the missing value": ("points.json", json.dumps(POINTS | {"missing": 0.1})),
    "a file that is spoilt": ("points.json", "{"),
    "a module that is spoilt": ("scorer_parts.py", "raise SystemExit"),
}


@pytest.mark.parametrize("store_rows", [True, False])
def test_monitoring_stops_at_any_change_to_what_the_model_reads(tmp_path, store_rows):
    run = audit_function(tmp_path, store_rows=store_rows)
    for change, (file, content) in CHANGES.items():
        before = (tmp_path / file).read_text()
        saved(content, tmp_path, file)
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
        with pytest.raises(ModelChanged, match="has changed since it was audited"):
            xaudit.monitor(run, tmp_path / "data.csv", out=tmp_path / "later", jobs=1)
        assert not (tmp_path / "later").exists(), change
        saved(before, tmp_path, file)
    saved("SLOPE = 0.08  # A comment changes no prediction.\n", tmp_path, "scorer_parts.py")
    assert xaudit.monitor(run, tmp_path / "data.csv", out=tmp_path / "later").exit_code == 0


def test_explain_and_remedy_stop_at_a_changed_model(tmp_path):
    run = audit_function(tmp_path, checks={"floors": {"roc_auc": 0.99}})
    saved(json.dumps(POINTS | {"south": 2}), tmp_path, "points.json")
    rows = saved(applicants()[:2], tmp_path, "new.csv")
    for command in (("explain", run.folder, "--rows", rows), ("remedy", run.folder)):
        result = cli(*command, "--out", tmp_path / "out")
        assert result.exit_code == 2 and "The model has changed" in result.stderr


def test_made_up_rows_hold_every_level_and_are_not_the_real_ones(tmp_path):
    frame = mixed(rows=900).assign(balance=np.arange(900) ** 2 / 4)
    config = {"data": {"target": "y"}, "models": {"m": {"type": "tree"}}, "store_rows": False}
    run = RunFolder(xaudit.run(config, data=frame, out=tmp_path / "run", only=NO_EXPLAINER).folder)
    stored = pd.DataFrame(saved_model.control_rows(run, "m").X, columns=run.results.data.names)
    assert stored.region.nunique(dropna=False) == 5
    assert stored.merge(frame, on=["balance", "income", "age"]).empty


@pytest.mark.parametrize(
    "score",
    [
        "(np.random.random(len(rows)) + (rows.income < 50)) / 2",
        "(-rows.income.fillna(50)).rank(pct=True)",
    ],
    ids=["chance", "the other rows"],
)
def test_a_model_that_does_not_repeat_itself_is_refused(tmp_path, score):
    source = f"import numpy as np\n\ndef risk(rows):\n    return {score}\n"
    with pytest.raises(xaudit.ConfigError, match="must depend on that row alone"):
        audit_function(tmp_path, source, split={"test": 1})


def test_a_run_of_format_1_is_held_to_its_explained_rows():
    run = RunFolder(ROOT / "tests/released/format-1/run")
    cases = run.results.models["boosted"].explanations.cases.cases
    control = saved_model.control_rows(run, "boosted")
    assert control.X[:, 0].tolist() == [case.values["income"] for case in cases]
    assert control.predictions.tolist() == [case.prediction.tolist() for case in cases]
