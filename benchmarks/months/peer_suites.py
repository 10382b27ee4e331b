"""Runs a peer on a world's trials, in the peer's environment: `python peer_suites.py PEER FOLDER`.

The folder is as `peers.py` wrote it. It gets the file PEER.json, which has for each trial and
period the kinds of test that raised an alarm: "drift", "quality" or "performance". Every setting
of the peer is its default.
"""

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

_Monitor = Callable[[pd.DataFrame], list[list[str]]]  # from a trial's rows to each period's alarms


class World(NamedTuple):
    """The content of world.json. The target is the column `y`, and the date is `when`."""

    trials: int
    classes: int  # 0 for a regression
    every: str  # the length of a period, as pandas spells it
    numbers: list[str]
    levels: list[str]

    @property
    def scores(self) -> list[str]:
        """Return the columns of the predictions, by class."""
        return [f"score_{code}" for code in range(self.classes)]


def _read(path: Path, world: World) -> pd.DataFrame:
    """Return a file's rows, with a classifier's decision in the column `decided`."""
    frame = pd.read_parquet(path).astype(dict.fromkeys(world.levels, object))
    if world.classes:
        frame["decided"] = frame[world.scores].to_numpy().argmax(axis=1)
    return frame.sort_values("when", kind="stable", ignore_index=True)


def evidently_monitor(reference: pd.DataFrame, world: World) -> _Monitor:
    """Return a monitor that holds each period against development, by evidently's default tests.

    Drift counts if evidently finds the data set to have drifted, which takes half of its columns.
    """
    import evidently
    from evidently import metrics

    task: dict[str, Any]
    if world.classes == 2:
        binary = evidently.BinaryClassification(target="y", prediction_probas="score_1")
        task = {"classification": [binary]}
        performance = [metrics.RocAuc(), metrics.Accuracy()]
    elif world.classes:
        multiclass = evidently.MulticlassClassification(target="y", prediction_labels="decided")
        task = {"classification": [multiclass]}
        performance = [metrics.F1Score(), metrics.Accuracy()]
    else:
        task = {"regression": [evidently.Regression(target="y", prediction="score")]}
        performance = [metrics.R2Score(), metrics.RMSE()]
    definition = evidently.DataDefinition(
        numerical_columns=world.numbers, categorical_columns=world.levels, **task
    )
    tests = {
        "drift": [metrics.DriftedColumnsCount(columns=[*world.numbers, *world.levels])],
        "quality": [metrics.EmptyColumnsCount(), metrics.ConstantColumnsCount()],
        "performance": performance,
    }
    earlier = evidently.Dataset.from_pandas(reference, data_definition=definition)

    def alarms_in(period: pd.DataFrame) -> list[str]:
        later = evidently.Dataset.from_pandas(period, data_definition=definition)
        alarms = []
        for kind, measures in tests.items():
            try:
                report = evidently.Report(measures, include_tests=True).run(later, earlier)
            except ValueError:  # It refuses an empty column, which its user would notice too.
                alarms.append(kind)
                continue
            if any(test["status"] == "FAIL" for test in report.dict()["tests"]):
                alarms.append(kind)
        return alarms

    return lambda rows: [
        alarms_in(period.reset_index(drop=True))
        for _, period in rows.groupby(rows.when.dt.to_period(world.every))
    ]


def nannyml_monitor(reference: pd.DataFrame, world: World) -> _Monitor:
    """Return a monitor with NannyML's default alerts, whose limits come from development."""
    import nannyml

    inputs = [*world.numbers, *world.levels]
    by_period = {"timestamp_column_name": "when", "chunk_period": world.every}
    task: dict[str, Any]
    if world.classes == 2:
        task = {"problem_type": "classification_binary", "y_pred_proba": "score_1"}
    elif world.classes:
        task = {
            "problem_type": "classification_multiclass",
            "y_pred_proba": dict(enumerate(world.scores)),
        }
    else:
        task = {"problem_type": "regression"}
    calculators = {
        "drift": nannyml.UnivariateDriftCalculator(inputs, **by_period),
        "quality": nannyml.MissingValuesCalculator(inputs, **by_period),
        "performance": nannyml.PerformanceCalculator(
            metrics=["roc_auc", "accuracy"] if world.classes else ["rmse"],
            y_true="y",
            y_pred="decided" if world.classes else "score",
            **task,
            **by_period,
        ),
    }
    for calculator in calculators.values():
        calculator.fit(reference)

    def monitor(rows: pd.DataFrame) -> list[list[str]]:
        periods = rows.when.dt.to_period(world.every).nunique()
        alarms: list[list[str]] = [[] for _ in range(periods)]
        for kind, calculator in calculators.items():
            # A calculator keeps the results of all its calls, and this call's come last.
            results = calculator.calculate(rows).to_df().tail(periods)
            alerts = results.loc[:, results.columns.get_level_values(-1) == "alert"]
            for in_period, has_alert in zip(alarms, alerts.eq(True).any(axis=1)):
                if has_alert:
                    in_period.append(kind)
        return alarms

    return monitor


def main() -> None:
    """Run the peer that the arguments name, on every trial in the folder."""
    warnings.simplefilter("ignore")
    peer = sys.argv[1]
    folder = Path(sys.argv[2])
    world = World(**json.loads((folder / "world.json").read_text()))
    make_monitor = {"evidently": evidently_monitor, "nannyml": nannyml_monitor}[peer]
    monitor = make_monitor(_read(folder / "reference.parquet", world), world)
    alarms = [monitor(_read(folder / f"{trial}.parquet", world)) for trial in range(world.trials)]
    (folder / f"{peer}.json").write_text(json.dumps(alarms))


if __name__ == "__main__":
    main()
