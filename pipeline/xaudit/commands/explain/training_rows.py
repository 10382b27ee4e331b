"""The training rows of a finished audit, against which new rows are explained."""

from dataclasses import replace

import numpy as np

from xaudit.analysis.display import masks
from xaudit.commands.run import opening, reading
from xaudit.commands.run.stored_rows import SHUFFLED_ROWS
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, XauditError
from xaudit.data.reading import files
from xaudit.data.rows import Rows
from xaudit.runs.folder import ROWS, RunFolder
from xaudit.runs.overrides import PUBLISHING_KEYS


def check_stored(run: RunFolder) -> None:
    """Raise a ConfigError if the run keeps no training rows."""
    if run.manifest.hashes.keys().isdisjoint({ROWS, SHUFFLED_ROWS}):
        raise ConfigError(
            "The run was made with `store_rows: false`, so it has no rows to compare with."
        )


def of_run(run: RunFolder) -> tuple[Rows, bool]:
    """Return the rows, and whether their masked columns are shuffled.

    A run does not keep which row has which masked value. The audited files do, so those are read
    again for as long as they are there unchanged.
    """
    if ROWS in run.manifest.hashes:
        return Rows.from_arrays(run.arrays(ROWS)), False
    stored = Rows.from_arrays(run.arrays(SHUFFLED_ROWS))
    try:
        audited = _read_again(run)
    except (XauditError, OSError):
        return stored, True
    if audited is None or not _are_the_same_rows(run, stored, audited):
        return stored, True
    return replace(audited, ids=stored.ids), False


def _read_again(run: RunFolder) -> Rows | None:
    """Return the training rows from the audited files, or None if any of those has changed."""
    if run.config.data.sql:
        return None
    digests = {files.digest(run.path / path) for path in run.config.data.files.values()}
    if not digests <= set(run.manifest.inputs.values()):
        return None
    source = run.source(())
    source.remove(*PUBLISHING_KEYS)
    space, _ = reading.read(opening.open_inputs(source, Engine()), Engine())
    return space.background if space.data.features == run.results.data.features else None


def _are_the_same_rows(run: RunFolder, stored: Rows, audited: Rows) -> bool:
    """Return whether the rows agree in their order, their parts and every unmasked feature."""
    data = run.results.data
    hidden = masks.hidden(run.config, data)
    shown = [at for at, name in enumerate(data.names) if name not in hidden]
    return (
        np.array_equal(stored.lines, audited.lines)
        and np.array_equal(stored.part, audited.part)
        and np.array_equal(stored.X[:, shown], audited.X[:, shown], equal_nan=True)
    )
