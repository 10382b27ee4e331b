"""Runs a peer's monitoring in the peer's own environment: `python peer_monitors.py PEER FOLDER`.

The folder holds reference.parquet and current.parquet. Each peer measures the drift of every input
and of the score, and the performance, and writes a page into the folder.
"""

import sys
from pathlib import Path

import pandas as pd

_TARGET = "is_canceled"


def run_evidently(reference: pd.DataFrame, current: pd.DataFrame, page: Path) -> None:
    """Write evidently's page. It takes the year as a whole, and not month by month."""
    import evidently
    from evidently import presets

    numbers = list(reference.drop(columns=_TARGET).select_dtypes("number"))
    definition = evidently.DataDefinition(
        numerical_columns=numbers,
        categorical_columns=[name for name in reference if name not in (*numbers, "day")],
        classification=[evidently.BinaryClassification(target=_TARGET, prediction_probas="score")],
    )

    def dataset(rows: pd.DataFrame) -> evidently.Dataset:
        return evidently.Dataset.from_pandas(rows.drop(columns="day"), data_definition=definition)

    report = evidently.Report(
        [presets.DataDriftPreset(method="psi"), presets.ClassificationPreset()]
    )
    report.run(dataset(current), dataset(reference)).save_html(str(page))


def run_nannyml(reference: pd.DataFrame, current: pd.DataFrame, page: Path) -> None:
    """Write NannyML's page, month by month."""
    import nannyml

    inputs = [name for name in reference if name not in (_TARGET, "day")]
    reference = reference.assign(decided=(reference.score >= 0.5).astype(int))
    current = current.assign(decided=(current.score >= 0.5).astype(int))
    by_month = {"timestamp_column_name": "day", "chunk_period": "M"}
    drift = nannyml.UnivariateDriftCalculator(inputs, **by_month).fit(reference).calculate(current)
    calculator = nannyml.PerformanceCalculator(
        ["roc_auc", "average_precision", "accuracy", "precision", "recall", "f1"],
        _TARGET,
        "classification_binary",
        y_pred="decided",
        y_pred_proba="score",
        **by_month,
    )
    performance = calculator.fit(reference).calculate(current)
    figure = performance.filter(metrics=["roc_auc"]).plot()
    page.write_text(figure.to_html() + drift.to_df().to_html())


def main() -> None:
    """Run the peer that the arguments name."""
    peer = sys.argv[1]
    folder = Path(sys.argv[2])
    run_peer = {"evidently": run_evidently, "nannyml": run_nannyml}[peer]
    reference = pd.read_parquet(folder / "reference.parquet")
    current = pd.read_parquet(folder / "current.parquet")
    run_peer(reference, current, folder / f"{peer}.html")


if __name__ == "__main__":
    main()
