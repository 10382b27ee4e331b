"""Runs a peer's test suite in the peer's own environment: `python peer_suites.py PEER FOLDER...`.

Each folder holds one case, as `peers.export` wrote it: train.parquet, test.parquet and case.json.
It gets the file PEER.json, with the tests that raised an alarm and those that could not run.
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd


class Columns(NamedTuple):
    """The content of case.json. The target is always the column `y`."""

    scores: list[str]  # The model's predictions: one column for each class, or one for a number.
    categorical: list[str]

    @property
    def task(self) -> str:
        """Return "regression", "binary" or "multiclass"."""
        return {1: "regression", 2: "binary"}.get(len(self.scores), "multiclass")


class Answer(NamedTuple):
    """The names of the tests that raised an alarm, and of those that could not run."""

    alarms: list[str]
    broken: list[str]


def run_evidently(train: pd.DataFrame, test: pd.DataFrame, columns: Columns) -> Answer:
    """Return what the default tests of evidently's drift, quality and performance presets say."""
    import evidently
    from evidently import presets

    train = _frame_for_evidently(train, columns)
    test = _frame_for_evidently(test, columns)
    categorical = list(columns.categorical)
    if columns.task == "regression":
        performance = presets.RegressionPreset()
    else:
        performance = presets.ClassificationPreset()
        categorical.append("y")
    definition = evidently.DataDefinition(
        numerical_columns=[name for name in train if name not in (*categorical, "decided")],
        categorical_columns=categorical,
        **_task_for_evidently(columns),
    )
    reference = evidently.Dataset.from_pandas(train, data_definition=definition)
    current = evidently.Dataset.from_pandas(test, data_definition=definition)

    answer = Answer([], [])
    for preset in (presets.DataDriftPreset(), presets.DataSummaryPreset(), performance):
        name = type(preset).__name__
        try:
            report = evidently.Report([preset], include_tests=True).run(current, reference)
        except Exception as error:
            answer.broken.append(f"{name}: {error!r}"[:200])
            continue
        if any(result.status.value in ("FAIL", "WARNING") for result in report.tests_results):
            answer.alarms.append(name)
    return answer


def _frame_for_evidently(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Return the rows with one score for two classes, or with the decided class for more."""
    if columns.task == "binary":
        return frame.drop(columns=columns.scores[0])
    if columns.task == "multiclass":
        return frame.assign(y=frame.y.astype(str), decided=frame[columns.scores].idxmax(axis=1))
    return frame


def _task_for_evidently(columns: Columns) -> dict[str, Any]:
    """Return the arguments that tell evidently's data definition the target and the predictions."""
    import evidently

    if columns.task == "regression":
        return {"regression": [evidently.Regression(target="y", prediction=columns.scores[0])]}
    if columns.task == "binary":
        task = evidently.BinaryClassification(target="y", prediction_probas=columns.scores[1])
    else:
        task = evidently.MulticlassClassification(
            target="y", prediction_labels="decided", prediction_probas=columns.scores
        )
    return {"classification": [task]}


def run_deepchecks(train: pd.DataFrame, test: pd.DataFrame, columns: Columns) -> Answer:
    """Return what the full suite of deepchecks says about the audited model's predictions."""
    from deepchecks.core import CheckFailure
    from deepchecks.tabular import Dataset
    from deepchecks.tabular.suites import full_suite

    arguments = {}
    for part, frame in (("train", train), ("test", test)):
        arguments[f"{part}_dataset"] = Dataset(
            frame.drop(columns=columns.scores),
            "y",
            cat_features=columns.categorical,
            label_type=columns.task,
        )
        predictions = frame[columns.scores].to_numpy()
        if columns.task == "regression":
            arguments[f"y_pred_{part}"] = predictions[:, 0]
        else:
            arguments[f"y_pred_{part}"] = predictions.argmax(axis=1)
            arguments[f"y_proba_{part}"] = predictions

    answer = Answer([], [])
    for result in full_suite().run(**arguments, with_display=False).results:
        name = type(result.check).__name__
        if isinstance(result, CheckFailure):
            answer.broken.append(name)
        elif not result.passed_conditions():
            answer.alarms.append(name)
    return answer


def main() -> None:
    """Run the peer that the arguments name on each of their folders."""
    warnings.simplefilter("ignore")
    peer, *folders = sys.argv[1:]
    run_suite = {"evidently": run_evidently, "deepchecks": run_deepchecks}[peer]
    for folder in map(Path, folders):
        train = pd.read_parquet(folder / "train.parquet")
        test = pd.read_parquet(folder / "test.parquet")
        test.index += len(train)  # deepchecks wants the two indexes to differ.
        columns = Columns(**json.loads((folder / "case.json").read_text()))
        (folder / f"{peer}.json").write_text(json.dumps(run_suite(train, test, columns)))


if __name__ == "__main__":
    main()
