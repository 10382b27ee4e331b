"""A scorecard: a CSV file with one line per bin, whose points add up to the score."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from xaudit.core.config.fields import fold
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.reading import files
from xaudit.data.settings import Data

_HEADS = {
    "feature": ("feature", "variable", "characteristic", "column"),
    "bin": ("bin", "attribute", "level", "value"),
    "points": ("points", "score"),
}
_RANGE = re.compile(r"([\[(])\s*([^,;]+?)\s*[,;]\s*([^,;]+?)\s*([\])])")
_BASE = ("", "base", "basepoints", "base points", "intercept")
_FOR_GAPS = ("", "missing")
_FOR_THE_REST = ("else", "other")
# A bin with such a name is a level among text, and stands for a gap among numbers.
_LIKE_A_GAP = ("na", "n/a", "n.a.", "#n/a", "null", "nan", "?")


class Scorecard:
    def __init__(self, path: Path) -> None:
        table = files.read(path, Data(path=path, target="points"))
        heads = {fold(name): name for name in table.columns}
        found = [next((heads[n] for n in names if n in heads), None) for names in _HEADS.values()]
        if None in found:
            raise ValueError("a scorecard needs the columns feature, bin and points")
        feature, bin_, points = map(str, found)
        values = ColumnTyper(table, Data(path=path, target=points)).read(points, "numeric").values
        self.base, self.bins = 0.0, dict[str, list[tuple[str, float]]]()
        for row, value in enumerate(values.tolist()):
            name, text = table.columns[feature].text(row), table.columns[bin_].text(row)
            if np.isnan(value):
                raise ValueError(f"{table.place(row)} has no points")
            if fold(name) in _BASE and fold(text) in ("", "nan", "na"):
                self.base += value
            else:
                self.bins.setdefault(name, []).append((text, value))
        self.feature_names_in_ = list(self.bins)
        self._features = {name: _Bins(name, bins) for name, bins in self.bins.items()}

    @property
    def facts(self) -> dict[str, object]:
        """The fields of `production.facts.Facts` that say how its columns must be read."""
        features = self._features.items()
        return {
            "types": {
                name: "range" if bins.are_all_numbers else "level" for name, bins in features
            },
            "verbatim": [name for name, bins in features if bins.has_level_like_a_gap],
        }

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each row's points."""
        total = np.full(len(rows), self.base)
        for name, bins in self._features.items():
            which, distinct = pd.factorize(rows[name], use_na_sentinel=False)
            total += bins.points_of(pd.Series(distinct, dtype=object))[which]
        return total


class _Bins:
    """One feature's bins. A bin that names a value comes before `missing` and `other`."""

    def __init__(self, name: str, bins: list[tuple[str, float]]) -> None:
        self.name = name
        self.points = np.array([points for _, points in bins])
        # Each part of a bin, with the bin's position.
        self.parts = [
            (part.strip(), position)
            for position, (text, _) in enumerate(bins)
            for part in re.split(r"%,%|\|", text)
        ]
        words = {fold(part) for part, _ in self.parts if not _is_numeric(part)}
        words -= {*_FOR_GAPS, *_FOR_THE_REST}
        has_ranges = any(_RANGE.fullmatch(part) for part, _ in self.parts)
        gap_names = (*_LIKE_A_GAP, "none") if has_ranges else _LIKE_A_GAP
        like_gaps = [position for part, position in self.parts if fold(part) in gap_names]
        self.are_all_numbers = words <= set(gap_names)
        self.has_level_like_a_gap = bool(like_gaps) and not self.are_all_numbers and not has_ranges
        self.for_the_rest = self._keyword_bins(_FOR_THE_REST)
        # These are all the bins that a gap may be meant for.
        self.for_gaps = self._keyword_bins(_FOR_GAPS)
        if not self.has_level_like_a_gap:
            self.for_gaps += like_gaps
        elif not self.for_gaps:
            self.for_gaps = like_gaps + self.for_the_rest

    def points_of(self, cells: pd.Series) -> np.ndarray:
        """Return the points of each cell. Raise a ValueError for one in no bin, or in several."""
        is_gap = cells.isna().to_numpy()
        if is_gap.any() and len(set(self.points[self.for_gaps])) > 1:
            raise ValueError(
                f"a gap in {self.name} could belong to several bins. Give it one bin, `missing`"
            )
        texts = cells.map(str)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
        as_written = np.zeros((len(self.points), len(cells)), bool)  # [bin, cell]
        respelt = np.zeros_like(as_written)
        for part, position in self.parts:
            if ends := _RANGE.fullmatch(part):
                as_written[position] |= _in_range(numbers, ends)
            else:
                as_written[position] |= (texts == part).to_numpy()
                respelt[position] |= (texts.map(fold) == fold(part)).to_numpy()
                respelt[position] |= numbers == pd.to_numeric(part, "coerce")
        # A number is in both of the bins 7 and [0,10), however it is written.
        is_text = cells.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
        inside = as_written | (respelt & ~(is_text & as_written.any(axis=0)))
        inside[:, is_gap] = False
        inside[self.for_gaps[:1]] |= is_gap
        inside[self.for_the_rest] |= ~inside.any(axis=0)
        for cell in np.flatnonzero(inside.sum(axis=0) != 1):
            where = "several bins" if inside[:, cell].any() else "no bin"
            raise ValueError(f"the value {cells[cell]!r} of {self.name} is in {where}")
        return self.points @ inside

    def _keyword_bins(self, keywords: tuple[str, ...]) -> list[int]:
        """Return the bins that have the first of these keywords that occurs.

        The others are then levels, as Other is beside `else`, or Missing beside `missing`.
        """
        for keyword in keywords:
            for spelling in (str, fold):
                positions = [position for part, position in self.parts if spelling(part) == keyword]
                if positions:
                    return positions
        return []


def _is_numeric(part: str) -> bool:
    return bool(_RANGE.fullmatch(part)) or not np.isnan(pd.to_numeric(part, "coerce"))


def _in_range(numbers: np.ndarray, ends: re.Match) -> np.ndarray:
    low = float(ends[2])
    high = float(ends[3])
    above = numbers >= low if ends[1] == "[" else numbers > low
    below = numbers <= high if ends[4] == "]" else numbers < high
    return above & below
