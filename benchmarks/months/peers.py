"""Hands a world's months, with the audited model's predictions, to evidently and NannyML."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

import xaudit
from benchmarks.months import trials
from benchmarks.months import world as worlds
from benchmarks.months.trials import Outcome
from benchmarks.months.world import Setting, World
from benchmarks.verdicts.cases import Alarm
from benchmarks.verdicts.peers import NO_NETWORK
from xaudit.commands.monitor.reading.batch import STORED_ROWS
from xaudit.runs.folder import RunFolder

PEERS = ("evidently", "nannyml")
# For each kind of a peer's tests, the checks of ours that it stands for.
_OUR_CHECKS = {
    "drift": ["drift"],
    "quality": ["data_quality"],
    "performance": ["decay", "calibration", "weak_segment"],
}


def ask(peer: str, peers: Path, data_folder: Path, faults: int, setting: Setting) -> list[Outcome]:
    """Return what a peer says about the trials that xaudit is given.

    `peers` holds the peers' environments. An answer that is kept there is used again.
    """
    world = worlds.make(setting, data_folder)
    development = world.labelled(world.development)
    all_trials = list(trials.trials_of(world, faults))
    folder = peers / "months" / f"{setting.seed}-{faults}"
    answer = folder / f"{peer}.json"
    if not answer.exists():
        if not (folder / "world.json").exists():
            _export(world, development, [trial.frame for trial in all_trials], folder)
        script = Path(__file__).with_name("peer_suites.py")
        variables = os.environ | NO_NETWORK | {"OMP_NUM_THREADS": "1"}
        python = peers / peer / "bin/python"
        subprocess.run([python, script, peer, folder], check=True, env=variables)

    outcomes: list[Outcome] = []
    for trial, by_period in zip(all_trials, json.loads(answer.read_text()), strict=True):
        alarms = [
            [Alarm(check, "warn", kind) for kind in kinds for check in _OUR_CHECKS[kind]]
            for kinds in by_period
        ]
        outcomes += trials.outcomes_of(world, trial, alarms)
    return outcomes


def _export(
    world: World, development: pd.DataFrame, frames: list[pd.DataFrame], folder: Path
) -> None:
    """Write the files that `peer_suites.py` reads: the reference and each trial, with scores."""
    audit = trials.audit(world, development, folder)
    # The peers' reference is all of development, so that they too see its seasons.
    for name, frame in [("reference", development), *enumerate(frames)]:
        scored = _with_scores(audit, frame.reset_index(drop=True), folder / f"scored-{name}")
        scored.to_parquet(folder / f"{name}.parquet")
    features = audit.results["data"]["features"]
    description = {
        "trials": len(frames),
        "classes": len(audit.results["data"]["classes"]),
        "every": world.setting.table.every[0].upper(),
        "numbers": [name for name in features if development[name].dtype.kind in "if"],
        "levels": [name for name in features if development[name].dtype.kind not in "if"],
    }
    (folder / "world.json").write_text(json.dumps(description))


def _with_scores(audit: xaudit.Run, frame: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Return the rows with the model's predictions: `score`, or `score_0` and so on by class."""
    parts = []
    for start in range(0, len(frame), STORED_ROWS):
        rows = frame.iloc[start : start + STORED_ROWS].reset_index(drop=True)
        run = xaudit.monitor(audit, rows, out=folder / str(start) / "run", jobs=1)
        parts.append(RunFolder(run.folder).scores()["m"]["predictions"])
    predictions = np.concatenate(parts)
    classes = audit.results["data"]["classes"]
    if not classes:
        return frame.assign(score=predictions[:, 0])
    if len(classes) == 2:
        predictions = np.column_stack([1 - predictions, predictions])
    return frame.assign(**{f"score_{name}": scores for name, scores in zip(classes, predictions.T)})
