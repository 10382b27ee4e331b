"""Runs are found in one way, and their shared rows are paired in one way."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.helpers import ROOT, rows_of
from xaudit.metrics.catalog import METRICS
from xaudit.runs import formats, row_keys
from xaudit.runs.folder import RunFolder
from xaudit.runs.pairing import ScoredRows, metric_changes

CONFIG = formats.Config(data={"path": "loans.csv", "target": "y"}, resamples=50)


def test_runs_are_found_whole_or_damaged_and_nothing_else_is(tmp_path):
    released = ROOT / "tests/released/format-1/run"
    contents = {
        "whole": ["manifest.json", "results.json", "report.eml"],
        "no-manifest": ["results.json", "report.eml"],
        "only-manifest": ["manifest.json"],
        "only-results": ["results.json"],
        "team/deeper": ["manifest.json", "results.json"],
        ".unfinished": ["manifest.json", "results.json"],
        ".hidden/inside": ["manifest.json", "results.json"],
        "website": [],
    }
    for folder, names in contents.items():
        (tmp_path / folder).mkdir(parents=True)
        for name in names:
            shutil.copy(released / name, tmp_path / folder)
    (tmp_path / "website/manifest.json").write_text('{"name": "An app"}')
    beside = ["no-manifest", "only-manifest", "whole"]
    assert [run.path.name for run in RunFolder.find(tmp_path)] == beside
    anywhere = RunFolder.find(tmp_path, at_any_depth=True)
    assert {run.path.name for run in anywhere} == {*beside, "deeper"}


def two_models(rows=200):
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=rows)
    keys = generator.integers(2**62, size=rows).astype(np.uint64)
    weak = (y + 3 * generator.random(rows)) / 4
    strong = (y + 1.5 * generator.random(rows)) / 2.5
    return keys, rows_of(np.empty((rows, 0)), y), weak[:, None], strong[:, None]


def test_a_change_is_the_same_however_the_rows_are_ordered_or_their_keys_disguised():
    keys, outcomes, weak, strong = two_models()
    after = ScoredRows(keys, strong, 0.5, outcomes)
    pairs = [
        (ScoredRows(keys, weak, 0.5, None), after),
        (ScoredRows(keys[::-1], weak[::-1], 0.5, None), after),
        (
            ScoredRows(keys, weak, 0.5, outcomes),
            ScoredRows(row_keys.disguised(keys), strong, 0.5, None),
        ),
    ]
    first, *others = (metric_changes([METRICS["roc_auc"]], *pair, CONFIG) for pair in pairs)
    expected = roc_auc_score(outcomes.y, strong) - roc_auc_score(outcomes.y, weak)
    assert first["roc_auc"].value == pytest.approx(expected) and first["roc_auc"].low > 0
    assert others == [first, first]


@pytest.mark.parametrize(("rows", "shared"), [(200, 99), (29, 29)])
def test_too_few_shared_rows_are_not_paired(rows, shared):
    keys, outcomes, weak, strong = two_models(rows)
    before = ScoredRows(keys[:shared], weak[:shared], 0.5, None)
    after = ScoredRows(keys, strong, 0.5, outcomes)
    assert metric_changes([METRICS["roc_auc"]], before, after, CONFIG) == {}
