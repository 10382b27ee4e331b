"""The rows that a run folder keeps, less what `report.mask` and `report.ids` hide."""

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

# It has a name of its own, so that nothing takes these rows for real ones.
SHUFFLED_ROWS = "models/rows.shuffled.npz"


def files(rows: Rows, config: Config, data: DataSummary) -> dict[str, bytes]:
    """Return the file of the training rows by its name, or none with `store_rows: false`."""
    if not config.store_rows:
        return {}
    mask = masks.mask_of(config, data)
    if mask:
        rows = replace(rows, keys=np.zeros_like(rows.keys))
    if mask.hides_ids:
        rows = replace(rows, ids=np.full(len(rows), ""))
    if hidden := masks.in_stored_rows(config, data):
        return {SHUFFLED_ROWS: npz_bytes(shuffled(rows, hidden, data).arrays())}
    return {ROWS: npz_bytes(rows.arrays())}


def shuffled(rows: Rows, hidden: set[str], data: DataSummary) -> Rows:
    """Return the rows with each hidden column's values dealt out anew within each part.

    A column keeps its distribution. It is sorted before it is dealt, so the result does not depend
    on which row had which value, and knowing the permutation undoes nothing.
    """

    def dealt(name: str | None, column: np.ndarray) -> np.ndarray:
        if name not in hidden:
            return column
        generator = seeds.generator(0, "shuffled rows", name)
        result = np.empty_like(column)
        for part in np.unique(rows.part):
            members = rows.part == part
            result[members] = generator.permutation(np.sort(column[members]))
        return result

    def by_column(names: list[str], matrix: np.ndarray) -> np.ndarray:
        result = matrix.copy(order="F")
        for at, name in enumerate(names):
            result[:, at] = dealt(name, matrix[:, at])
        return result

    weighted_by = data.exposure if data.exposure in hidden else data.weight_column
    return replace(
        rows,
        X=Derivations(data).refresh(by_column(data.names, rows.X)),
        extras=by_column(list(data.extras), rows.extras),
        y=dealt(data.target, rows.y),
        weights=dealt(weighted_by, rows.weights),
        clusters=dealt(data.split_column, rows.clusters),
    )
