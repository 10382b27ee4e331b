"""Gets hold of a finished audit's training rows, against which new rows are explained.

A run usually stores these rows. If it masks a column, it stores them with that column's values
shuffled among the rows, so that no value can be tied to a person. The true rows are then read from
the audited files again, for as long as those are there unchanged.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xaudit.analysis.display import masks
from xaudit.commands.run import opening, reading
from xaudit.commands.run.stored_rows import SHUFFLED_ROWS
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, XauditError
from xaudit.data.reading import files
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.runs.folder import QUERY, ROWS, RunFolder
from xaudit.runs.overrides import PUBLISHING_KEYS

NOTE_ON_SHUFFLED_ROWS = (
    "The audited data cannot be read again, and the run keeps its masked columns shuffled among "
    "the rows. So no similar rows are shown, and reasons are measured against training rows in "
    "which those columns are independent of the others. Predictions are exact."
)


class TrainingRows(NamedTuple):
    """A run's training rows: the true ones if they can be had, or else the shuffled ones."""

    rows: Rows
    is_shuffled: bool  # If so, the masked columns' values do not belong to the rows they are in.


def check_stored(run: RunFolder) -> None:
    """Raise a ConfigError if the run keeps no training rows, either true or shuffled."""
    if ROWS not in run.manifest.hashes and SHUFFLED_ROWS not in run.manifest.hashes:
        raise ConfigError(
            "The run was made with `store_rows: false`, so it has no rows to compare with."
        )


def read(run: RunFolder) -> TrainingRows:
    """Return the run's true training rows if they can be had, and otherwise the shuffled ones."""
    if ROWS in run.manifest.hashes:
        return TrainingRows(Rows.from_arrays(run.arrays(ROWS)), is_shuffled=False)
    shuffled = Rows.from_arrays(run.arrays(SHUFFLED_ROWS))
    audited = read_audited_data(run)
    true_rows = audited.background if audited else None
    if true_rows is None or not _are_the_same_rows(run, shuffled, true_rows):
        return TrainingRows(shuffled, is_shuffled=True)
    # The stored ids are empty if the run hides them, and must stay so.
    return TrainingRows(replace(true_rows, ids=shuffled.ids), is_shuffled=False)


def read_audited_data(run: RunFolder) -> Workspace | None:
    """Return all the audited rows, read again, or None if a file of them has changed or is gone."""
    try:
        return _read_unchanged_files(run)
    except (XauditError, OSError):
        return None


def _read_unchanged_files(run: RunFolder) -> Workspace | None:
    if run.config.data.sql and QUERY not in run.manifest.hashes:  # Its answer was not kept.
        return None
    # Joining leaves an absolute path as it is, and finds a relative one inside the run.
    digests = {files.digest(run.path / path) for path in run.config.data.files.values()}
    if not digests <= set(run.manifest.inputs.values()):
        return None
    source = run.source(())
    source.remove(*PUBLISHING_KEYS)
    engine = Engine()
    workspace, _ = reading.read(opening.open_inputs(source, engine), engine)
    if workspace.data.features != run.results.data.features:
        return None
    return workspace


def _are_the_same_rows(run: RunFolder, shuffled: Rows, true_rows: Rows) -> bool:
    """Return whether the rows agree in their order, their parts and every unmasked feature."""
    data = run.results.data
    hidden = masks.hidden(run.config, data)
    unmasked = [column for column, name in enumerate(data.names) if name not in hidden]
    return (
        np.array_equal(shuffled.lines, true_rows.lines)
        and np.array_equal(shuffled.part, true_rows.part)
        and np.array_equal(shuffled.X[:, unmasked], true_rows.X[:, unmasked], equal_nan=True)
    )
