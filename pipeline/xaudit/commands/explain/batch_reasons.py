"""Writes the score, the decision and the reasons of every row of a file: `explain --reasons`.

The rows need no labels. Parquet is read and written in batches, so memory does not grow with it.
"""

import codecs
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from xaudit.analysis.display import masks
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.commands.explain import settings, training_rows
from xaudit.commands.explain.audited_model import AuditedModel
from xaudit.core.engine.workers import single_threaded
from xaudit.core.errors import ConfigError
from xaudit.core.process import workers
from xaudit.core.store import run_folder
from xaudit.core.wording import count, listing
from xaudit.data.later import new_rows
from xaudit.explainers.catalog import REASONS
from xaudit.explainers.reasons import compute, csv_file
from xaudit.explainers.reasons.records import MAX_REASONS, ReasonSettings
from xaudit.runs import saved_model
from xaudit.runs.folder import RunFolder

_TYPES_OF_A_REASON = [pa.string(), pa.string(), pa.float64()]
_TYPES = [pa.int64(), pa.string(), pa.float64(), *_TYPES_OF_A_REASON * MAX_REASONS]
_SCHEMA = pa.schema([*zip(csv_file.HEADER, _TYPES, strict=True), ("decision", pa.string())])


def write(
    run: RunFolder, rows_file: Path, model: str | None, out: Path, overrides: Sequence[str] = ()
) -> list[str]:
    """Write the file `out`, as CSV or Parquet by its name, and return lines for the terminal."""
    is_csv = out.suffix.lower() == ".csv"
    if not is_csv and out.suffix.lower() != ".parquet":
        raise ConfigError(f"--reasons: {out.name} must end in .csv or .parquet.")
    if out.exists():
        raise ConfigError(f"--reasons: {out} exists, and is never overwritten.")
    run.check_outside(out)
    model = saved_model.choose_model(run, model)
    training_rows.check_stored(run)
    config = settings.site_with_overrides(run, model, overrides, with_notices=False).config
    data = run.results.data
    adverse = ModelSetup.resolve(config, data, model).adverse
    if not data.classes:
        raise ConfigError("--reasons explains decisions, and a regression makes none.")
    if adverse is None:
        raise ConfigError(
            "--reasons must know which decision is against the person. Add --set adverse=CLASS, "
            f"with {listing(data.classes, 'or')}."
        )
    training = training_rows.read(run)
    notes = [training_rows.NOTE_ON_SHUFFLED_ROWS] if training.is_shuffled else []
    audited = AuditedModel(run, model, training.rows, workers(None))
    mask = masks.mask_of(config, data)
    lines = _Lines(REASONS.settings_in(config), adverse, mask, csv_file.as_text if is_csv else str)

    with single_threaded(), run_folder.replacing(out, is_private=True) as file:
        if is_csv:
            file.write(codecs.BOM_UTF8)  # This makes Excel read it as UTF-8.
        with (csv.CSVWriter if is_csv else parquet.ParquetWriter)(file, _SCHEMA) as writer:
            for batch in new_rows.in_batches(rows_file, config.data, data, set(mask.columns)):
                writer.write_table(lines.of(audited.on_test(batch.data, batch.rows)))
                notes += batch.notes
    summary = f"{lines.adverse_rows:,} of {count(lines.rows, 'row')} get {data.classes[adverse]!r}."
    return [*dict.fromkeys(notes), summary, str(out)]


class _Lines:
    """Makes the file's lines for one batch after another, and counts them."""

    def __init__(
        self, settings: ReasonSettings, adverse: int, mask: Mask, as_text: Callable[[str], str]
    ) -> None:
        """Take as `as_text` what keeps a user's text from being read as anything else."""
        self._settings = settings
        self._adverse = adverse
        self._mask = mask
        self._as_text = as_text
        self.rows = 0
        self.adverse_rows = 0

    def of(self, subject: ModelUnderAudit) -> pa.Table:
        """Return a line for each test row. Only one with the adverse decision has reasons."""
        test = subject.test
        ids = np.full(len(test), "") if self._mask.hides_ids else test.ids
        labels = [
            self._as_text(text) if text else f"line {line}"
            for text, line in zip(ids.tolist(), test.lines.tolist())
        ]
        decisions = pa.array(map(self._as_text, subject.data.classes)).take(subject.decisions)
        columns = [
            self.rows + np.arange(len(test)),
            labels,
            compute.adverse_predictions(subject, self._adverse),
            *self._reason_columns(subject),
            decisions,
        ]
        self.rows += len(test)
        self.adverse_rows += int(np.sum(subject.decisions == self._adverse))
        return pa.table(columns, schema=_SCHEMA)

    def _reason_columns(self, subject: ModelUnderAudit) -> Iterator[pa.Array]:
        """Yield for each rank the features, their values and their contributions."""
        rows = np.flatnonzero(subject.decisions == self._adverse)
        columns = np.full((len(subject.test), MAX_REASONS), compute.NO_REASON)
        contributions = np.zeros(columns.shape)
        if len(rows):
            ranked = compute.rank(subject, self._settings, self._adverse, rows)
            columns[rows] = ranked.columns
            contributions[rows] = ranked.contributions
        names = pa.array(map(self._as_text, subject.data.names))
        for of_rank, sizes in zip(columns.T, contributions.T):
            is_absent = of_rank == compute.NO_REASON
            yield names.take(pa.array(of_rank, mask=is_absent))
            yield pa.array(self._values(subject, of_rank), pa.string())
            yield pa.array(sizes, mask=is_absent)

    def _values(self, subject: ModelUnderAudit, columns: np.ndarray) -> np.ndarray:
        """Return as text the value that each row has in its column, unless that is masked."""
        texts = np.full(len(columns), None)
        for column in np.unique(columns[columns != compute.NO_REASON]):
            feature = subject.data.columns[column]
            if feature.name not in self._mask.columns:
                is_cited = columns == column
                codes, positions = np.unique(subject.test.X[is_cited, column], return_inverse=True)
                values = map(feature.value, codes.tolist())
                as_text = self._as_text if feature.has_levels else str
                distinct = [None if value is None else as_text(str(value)) for value in values]
                texts[is_cited] = np.array(distinct, object)[positions]
        return texts
