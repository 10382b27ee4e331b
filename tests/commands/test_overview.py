"""Which runs share a row of the overview, and which files it may replace."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, mixed, saved
from xaudit.commands.overview import grouping
from xaudit.runs.folder import RunFolder


@pytest.fixture
def audit(tmp_path):
    def run(frame=None, file="data.csv", target="y", depth=3, **config):
        path = saved(mixed(rows=300) if frame is None else frame, tmp_path, file)
        models = {"m": {"type": "tree", "params": {"max_depth": depth}}}
        config |= {"data": {"path": path, "target": target}, "models": models, "resamples": 20}
        out = tmp_path / f"runs/{len(list(tmp_path.glob('runs/*')))}"
        return xaudit.run(config, out=out, only=NO_EXPLAINER, jobs=1)

    return run


def rows_of_overview(folder):
    """For each row, by its name: the folders of the runs in its trend."""
    assert cli("overview", folder / "runs", "--out", folder / "all.html").exit_code == 0
    table = (folder / "all.html").read_text().split("<tbody>")[1].split("</tbody>")[0]
    return {
        re.search(r'html">([^<]*: m)<', row)[1]: sorted(set(re.findall(r"runs/(\w+)/", row)))
        for row in table.split("<tr>")[1:]
    }


OTHER_FEATURES = mixed(rows=300).set_axis([*"abcde", "y"], axis=1)
LOANS = {"name": "Loans"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"file": "south.csv", "frame": mixed(rows=300, seed=1)}),
        ({}, {"depth": 2}),
        (LOANS, LOANS | {"target": "owner"}),
        (LOANS, LOANS | {"frame": OTHER_FEATURES}),
    ],
    ids=["other rows", "other settings", "another target", "other features"],
)
def test_different_models_have_a_row_each(audit, tmp_path, first, second):
    name = audit(**first).results["name"]
    audit(**second)
    assert rows_of_overview(tmp_path) == {f"{name} (0): m": ["0"], f"{name} (1): m": ["1"]}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"frame": mixed(rows=400)}),
        (LOANS, LOANS | {"file": "next.csv", "frame": mixed(rows=400).drop(columns="age")}),
    ],
    ids=["the same config", "the same name"],
)
def test_a_later_audit_takes_over_the_row(audit, tmp_path, first, second):
    name = audit(**first).results["name"]
    audit(**second)
    assert rows_of_overview(tmp_path) == {f"{name}: m": ["0", "1"]}


def test_each_of_two_loaded_models_keeps_its_own_history(tmp_path):
    frame = mixed(rows=300).assign(
        old=lambda rows: 1 - rows.age / 100, new=lambda rows: rows.age / 100
    )
    models = {name: {"scores": name} for name in ("old", "new")}
    config = {"data": {"path": saved(frame, tmp_path), "target": "y"}, "models": models}
    for year in ("first", "second"):
        xaudit.run(config | {"resamples": 20}, out=tmp_path / "runs" / year, only=NO_EXPLAINER)
        time.sleep(1)  # A manifest has its start to the second.
    runs = [RunFolder(folder) for folder in sorted((tmp_path / "runs").iterdir())]
    runs_by_model = {history.model: history.runs for history in grouping.histories(runs)}
    assert runs_by_model == {"old": runs, "new": runs}


def test_a_baseline_ties_two_audits_without_a_name(audit, tmp_path):
    audit(file="next.csv", depth=2, baseline=audit().folder)
    assert rows_of_overview(tmp_path) == {"Model audit: m": ["0", "1"]}


def test_a_model_that_is_still_monitored_keeps_its_row(audit, tmp_path):
    running = audit(**LOANS)
    audit(**LOANS, depth=2)
    time.sleep(1)
    xaudit.monitor(running, mixed(seed=2), out=tmp_path / "runs/later")
    assert rows_of_overview(tmp_path) == {"Loans (0): m": ["0", "later"], "Loans (1): m": ["1"]}


def test_it_replaces_an_earlier_overview_and_nothing_else(small_run, tmp_path):
    run = shutil.copytree(small_run.folder, tmp_path / "run")
    (tmp_path / "link.html").symlink_to(saved(mixed(), tmp_path))
    others = [tmp_path / "data.csv", tmp_path / "link.html", shutil.copy(run / "m.html", tmp_path)]
    others.append(saved("<!doctype html><title>Model overview</title>", tmp_path, "own.html"))
    for path in map(tmp_path.joinpath, others):
        before = path.read_bytes()
        done = cli("overview", tmp_path, "--out", path)
        assert done.exit_code == 2 and "not an earlier overview" in done.stderr
        assert path.read_bytes() == before
    codes = [cli("overview", tmp_path, "--out", tmp_path / "all.html").exit_code for _ in range(2)]
    assert codes == [0, 0]


def test_a_folder_that_is_closed_to_the_user_is_named(small_run, tmp_path, monkeypatch):
    """Root may enter any folder, so the system's answer is stood in for."""
    run = shutil.copytree(small_run.folder, tmp_path / "runs/audit")
    closed = "theirs", "lost+found"
    for name in closed:
        (tmp_path / "runs" / name).mkdir()
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, how: Path(path).name not in closed and access(path, how)
    )
    assert "1 damaged run" in cli("overview", tmp_path, "--out", tmp_path / "all.html").stdout
    later = xaudit.monitor(run, mixed(seed=1), out=tmp_path / "runs/later")
    (sentence,) = later.results["monitoring"]["not_tested"]
    assert sentence.endswith("closed to this user: theirs.")
