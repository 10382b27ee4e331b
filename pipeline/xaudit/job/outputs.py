"""The files of a run besides its reports: models, predictions, rows, reasons and branding."""

import csv
import io
from collections.abc import Iterator

from xaudit.config.schema import Config
from xaudit.job import concluding
from xaudit.job.graph import Graph
from xaudit.job.workspace import Fitted
from xaudit.results.data import Value
from xaudit.results.explanations import MOST_REASONS, ReasonCase
from xaudit.results.run import Results
from xaudit.store.run_folder import CONFIG, MODEL_SUFFIXES, ROWS, npz_bytes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def stored_files(config: Config, graph: Graph, results: Results) -> Iterator[tuple[str, bytes]]:
    yield CONFIG, config.model_dump_json(indent=1).encode()
    for name, scores in concluding.scores(graph).items():
        model, audited = results.models[name], graph.tracks[name].audited
        assert audited is not None
        yield _model_file(model.file, audited.fitted)
        yield f"models/{model.file}.test.npz", npz_bytes(scores)
        reasons = model.explanations.reasons
        if reasons and reasons.every_row is not None:
            yield (
                f"{model.file}.reasons.csv",
                reasons_csv(reasons.every_row, config.report.mask, config.data.id),
            )
    if graph.deployment:
        yield _model_file("deployment", graph.deployment)
    if config.store_rows:
        yield ROWS, npz_bytes(graph.space.part("train", "validation").arrays())


def branding(config: Config) -> dict[str, bytes]:
    """Kept in the run, so that its reports can be rebuilt anywhere."""
    logo, folder = config.report.logo, config.report.templates
    files = {f"branding/logo{logo.suffix.lower()}": logo.read_bytes()} if logo else {}
    if folder:
        for path in sorted([*folder.glob("*.j2"), *folder.glob("*.css")]):
            files[f"branding/{path.name}"] = path.read_bytes()
    return files


def _model_file(stem: str, fitted: Fitted) -> tuple[str, bytes]:
    return f"models/{stem}.{MODEL_SUFFIXES[fitted.fit.card.library]}", fitted.content


def reasons_csv(cases: list[ReasonCase], masked: list[str], id_column: str | None) -> bytes:
    text = io.StringIO()
    writer, parts = csv.writer(text), ("reason", "value", "contribution")
    writer.writerow(
        ["row", "id", "probability", *(f"{p}_{n + 1}" for n in range(MOST_REASONS) for p in parts)]
    )
    for case in cases:
        cells: list[Value] = [case.row, "" if id_column in masked else case.id, case.prediction]
        for reason in case.reasons:
            cells += [
                reason.feature,
                "" if reason.feature in masked else reason.value,
                reason.contribution,
            ]
        cells += [""] * (3 * (MOST_REASONS - len(case.reasons)))
        writer.writerow(map(_inert, cells))
    return text.getvalue().encode("utf-8-sig")  # the mark makes Excel read UTF-8


def _inert(cell: Value) -> Value:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
