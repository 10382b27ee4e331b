"""Types the columns of an audit's files. The first settles a column, and the others follow it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from xaudit.core import wording
from xaudit.core.arrays import recode
from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.columns import as_read
from xaudit.data.columns.column_texts import Ambiguous
from xaudit.data.columns.column_typer import (
    FEW_VALUES,
    ColumnTyper,
    Typed,
    numeric_feature,
    with_notation,
)
from xaudit.data.later.options import later_options
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.parsing import spellings
from xaudit.data.reading.table import TextTable, renamed, with_fractions
from xaudit.data.records import Kind, Notation
from xaudit.data.settings import Data


class AuditFiles:
    """Reads whole columns of `table`, which is `tables` stacked, and keeps their notations.

    `clocks` are the columns that put rows into periods, whose dates are taken as written.
    """

    def __init__(
        self,
        tables: list[TextTable],
        table: TextTable,
        options: Data,
        clocks: Collection[str | None],
    ) -> None:
        self.table = table
        self.notations: dict[str, Notation] = {}
        self.options = options
        self._clocks = clocks
        names = list(table.columns)
        parts = [renamed(part, names) for part in tables]
        self._percent_cells = [part.percent_cells for part in parts]
        self._typists = [ColumnTyper(with_fractions(part), options) for part in parts]
        # A LaterFileReader sees each notation as it is added.
        self._retypers = [
            LaterFileReader(part, later_options(options), names, self.notations) for part in tables
        ]

    def read(
        self, name: str, kind: Kind | None = None, wish: as_read.InputFormat | None = None
    ) -> Typed:
        """Return the column of all the files. `wish` is what a loaded model wants of it."""
        leader, typed = self._settle(name, kind, wish)
        if name in self._percent_cells[leader] and not typed.feature.unit:
            typed = with_notation(typed, fractions=True)
        assert typed.notation is not None
        self.notations[name] = typed.notation
        try:
            return self._with_other_files(typed, leader)
        except Ambiguous:
            raise
        except DataError:
            # A few numbers or a flag in one file, and further codes in another, are levels.
            may_be_codes = kind is None and typed.feature.kind in ("numeric", "boolean")
            if not may_be_codes or len(self._typists[leader].column(name).texts) > FEW_VALUES:
                raise
            return self.read(name, "categorical", wish)

    def _settle(
        self, name: str, kind: Kind | None, wish: as_read.InputFormat | None
    ) -> tuple[int, Typed]:
        """Return the position of the first file that shows how to read the column, and its rows."""
        having = [at for at, typist in enumerate(self._typists) if name in typist.table.columns]
        filled = (at for at in having if len(self._typists[at].column(name).texts))
        first_doubt = None
        for at in filled:
            try:
                return at, self._read_alone(self._typists[at], name, kind, wish)
            except Ambiguous as doubt:
                first_doubt = first_doubt or doubt
        if first_doubt:
            raise first_doubt
        return having[0], self._read_alone(self._typists[having[0]], name, kind, wish)

    def _read_alone(
        self, typist: ColumnTyper, name: str, kind: Kind | None, wish: as_read.InputFormat | None
    ) -> Typed:
        if wish is None:
            return typist.read(name, kind, as_written=name in self._clocks)
        if wish != "numbers" and kind is None and typist.has_labels(name):
            raise DataError(
                f"{typist.table.where(name)} has value labels, so a loaded model may have been "
                "fitted on its codes or on its labels. Set data.types for it to numeric for the "
                "codes, or to categorical for the labels."
            )
        typed = typist.read(name, kind, codes=wish == "numbers")
        return as_read.for_model(typed, typist.table, wish)

    def _with_other_files(self, typed: Typed, leader: int) -> Typed:
        if len(self._retypers) == 1:
            return typed
        feature = typed.feature
        parts = []
        as_written = feature.name in self._clocks and feature.raw is None
        for at, retyper in enumerate(self._retypers):
            if at == leader:
                values = typed.values
            elif retyper.has(feature.name):
                feature, values = retyper.read(feature, as_written)
                retyper.check_unit(feature, typed.feature)
            else:
                values = np.full(len(retyper.lines), np.nan)
            parts.append(values)
        values = np.concatenate(parts)
        facts: dict[str, object] = {"missing": int(np.count_nonzero(np.isnan(values)))}
        if feature.kind == "numeric":
            precision = numeric_feature(feature.name, values)
            facts |= {"integer": precision.integer, "decimals": precision.decimals}
        elif feature.kind == "date":
            facts["integer"] = bool((values[~np.isnan(values)] % 1 == 0).all())
        whole = replace(typed, feature=feature.model_copy(update=facts), values=values)
        if added := len(feature.levels) - len(typed.feature.levels):
            note = f"{typed.note} The other files add {wording.count(added, 'level')}."
            return _with_levels_in_order(replace(whole, note=note))
        return whole


def _with_levels_in_order(typed: Typed) -> Typed:
    """Return the column with the levels that later files added sorted in among the others."""
    feature = typed.feature.model_copy(update={"kind": "categorical"})
    if typed.notation and typed.notation.labelled:
        return replace(typed, feature=feature)
    keys = spellings.in_natural_order(set(map(fold, feature.levels)))
    rank = {key: at for at, key in enumerate(keys)}
    order = sorted(range(len(feature.levels)), key=lambda at: rank[fold(feature.levels[at])])
    raw = feature.raw
    if raw and raw.values is not None:
        values = [raw.values[at] for at in order]
        raw = raw.model_copy(update={"values": values})
        if raw.categories is not None:
            added = [value for value in values if value not in (None, *raw.categories)]
            raw = raw.model_copy(update={"categories": raw.categories + added})
    levels = [feature.levels[at] for at in order]
    feature = feature.model_copy(update={"levels": levels, "raw": raw})
    return replace(typed, feature=feature, values=recode(typed.values, np.argsort(order).tolist()))
