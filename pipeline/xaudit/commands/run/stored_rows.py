"""The training rows as a run stores them, for `xaudit explain` and for monitoring.

Whatever `report.mask` and `report.ids` hide is taken out first. A masked column cannot simply be
left out, since the model needs it. Its values are shuffled among the rows instead.
"""

from dataclasses import replace

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.schema.config import Config
from xaudit.core import seeds
from xaudit.core.store.run_folder import npz_bytes
from xaudit.data.derived import Derivations
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.runs.folder import ROWS

# Shuffled rows have a file name of their own, so that no code can mistake them for real ones.
SHUFFLED_ROWS = "models/rows.shuffled.npz"


def files(rows: Rows, config: Config, data: DataSummary) -> dict[str, bytes]:
    """Return the content of the rows' file by its name, or nothing with `store_rows: false`."""
    if not config.store_rows:
        return {}
    mask = masks.mask_of(config, data)
    if mask:  # A row's key hashes its id or cells, so it could confirm a guess at a hidden value.
        rows = replace(rows, keys=np.zeros_like(rows.keys))
    if mask.hides_ids:
        rows = replace(rows, ids=np.full(len(rows), ""))
    hidden = masks.in_stored_rows(config, data)
    arrays = shuffled(rows, hidden, data).arrays() if hidden else rows.arrays()
    del arrays["events"]  # They would link the rows of one person, and no later command needs them.
    return {SHUFFLED_ROWS if hidden else ROWS: npz_bytes(arrays)}


def shuffled(rows: Rows, hidden: set[str], data: DataSummary) -> Rows:
    """Return the rows with each hidden column's values shuffled within each part of the data.

    A column keeps its distribution. It is sorted before it is shuffled, so the result does not
    depend on which row had which value, and knowing the permutation undoes nothing.
    """

    def shuffle_if_hidden(name: str | None, column: np.ndarray) -> np.ndarray:
        if name not in hidden:
            return column
        generator = seeds.generator(0, "shuffled rows", name)
        result = np.empty_like(column)
        for part in np.unique(rows.part):
            in_part = rows.part == part
            result[in_part] = generator.permutation(np.sort(column[in_part]))
        return result

    def shuffle_columns(names: list[str], matrix: np.ndarray) -> np.ndarray:
        result = matrix.copy(order="F")
        for column, name in enumerate(names):
            result[:, column] = shuffle_if_hidden(name, matrix[:, column])
        return result

    # A row's weight is its sample weight times its exposure, so it would give either one away.
    weighted_by = data.exposure if data.exposure in hidden else data.weight_column
    return replace(
        rows,
        X=Derivations(data).refresh(shuffle_columns(data.names, rows.X)),
        extras=shuffle_columns(list(data.extras), rows.extras),
        y=shuffle_if_hidden(data.target, rows.y),
        weights=shuffle_if_hidden(weighted_by, rows.weights),
        clusters=shuffle_if_hidden(data.split_column, rows.clusters),
    )
