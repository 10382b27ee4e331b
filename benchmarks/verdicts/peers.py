"""Hands a case's rows and predictions to evidently and deepchecks, and reads what they say."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.verdicts.cases import Alarm, Case, Outcome, compute_stages
from xaudit.analysis.model_under_audit import subject_of
from xaudit.data.frames import to_frame

# For each of a peer's tests, the checks of ours that it stands for. Neither suite tests fairness or
# declared directions.
_OUR_CHECKS = {
    "evidently": {
        "DataDriftPreset": "drift",
        "DataSummaryPreset": "data_quality drift",
        "ClassificationPreset": "calibration overfit baseline",
        "RegressionPreset": "calibration overfit baseline",
    },
    "deepchecks": {
        "FeatureLabelCorrelation": "leakage",
        "FeatureLabelCorrelationChange": "leakage",
        "IdentifierLabelCorrelation": "leakage",
        "TrainTestSamplesMix": "overlap",
        "DataDuplicates": "overlap",
        "FeatureDrift": "drift",
        "MultivariateDrift": "drift",
        "PredictionDrift": "drift",
        "LabelDrift": "calibration",
        "CalibrationScore": "calibration",
        "RegressionErrorDistribution": "calibration",
        "TrainTestPerformance": "overfit",
        "SimpleModelComparison": "baseline",
        "RocReport": "baseline",
        "WeakSegmentsPerformance": "weak_segment",
        "NewCategoryTrainTest": "data_quality",
        "IsSingleValue": "data_quality",
        "MixedNulls": "data_quality",
        "PercentOfNulls": "data_quality",
        "OutlierSampleDetection": "data_quality",
    },
}
PEERS = tuple(_OUR_CHECKS)
NO_NETWORK = {"DO_NOT_TRACK": "1", "DISABLE_LATEST_VERSION_CHECK": "1"}


def export(case: Case, folder: Path) -> None:
    """Write the files that `peer_suites.py` reads: a case's rows, with the model's predictions."""
    plan = compute_stages(case, explain=False)
    audited = plan.audited.get("m") or plan.audited[str(plan.champion)]
    subject = subject_of(plan.space, audited, None)
    data = subject.data
    score_columns = [str(code) for code in range(len(data.classes))] or ["predicted"]
    categorical = [feature.name for feature in data.columns if feature.has_levels]
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in zip(("test", "train"), subject.scored):
        frame = to_frame(data.columns, part.rows.X).astype(dict.fromkeys(categorical, object))
        frame["y"] = part.rows.y.astype(int if data.classes else float)
        scores = part.predictions
        if len(data.classes) == 2:
            scores = np.column_stack([1 - scores, scores])
        frame[score_columns] = scores
        frame.to_parquet(folder / f"{name}.parquet")
    columns = {"scores": score_columns, "categorical": categorical}
    (folder / "case.json").write_text(json.dumps(columns))


def ask(peer: str, environment: Path, case: Case, folder: Path) -> Outcome:
    """Return what a peer says about a case. An answer that is in `folder` already is used again."""
    answer = folder / f"{peer}.json"
    if not answer.exists():
        export(case, folder)
        script = Path(__file__).with_name("peer_suites.py")
        command: list[Path | str] = [environment / "bin/python", script, peer, folder]
        variables = os.environ | NO_NETWORK | {"OMP_NUM_THREADS": "1"}
        process = subprocess.run(command, capture_output=True, text=True, env=variables)
        if process.returncode:
            return Outcome(
                case, "incomplete", [Alarm("suite", "incomplete", process.stderr[-300:])]
            )
    failed_tests, _ = json.loads(answer.read_text())
    alarms = [
        Alarm(check, "warn", test)
        for test in failed_tests
        for check in _OUR_CHECKS[peer].get(test, "other").split()
    ]
    return Outcome(case, "warn" if alarms else "pass", alarms)
