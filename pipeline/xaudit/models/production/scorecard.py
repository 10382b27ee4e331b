"""Reads a scorecard: a CSV file with one line per bin, whose points add up to the score.

A line has a feature, a bin and its points. A bin is a level, a number, a range such as [0,10), or
the word `missing` or `other`. Several of these can be joined by `|`, or by `%,%` as R's scorecard
package writes them. A line without a bin gives base points to every row.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from xaudit.core.config.fields import fold
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.reading import files
from xaudit.data.settings import Data
from xaudit.models.scaling import Scaling

# For each of the file's three columns, the headings that it may have.
_HEADINGS = {
    "feature": ("feature", "variable", "characteristic", "column"),
    "bin": ("bin", "attribute", "level", "value"),
    "points": ("points", "score"),
}
# The groups are the opening bracket, the lower end, the upper end and the closing bracket.
_RANGE = re.compile(r"([\[(])\s*([^,;]+?)\s*[,;]\s*([^,;]+?)\s*([\])])")
_NAMES_OF_BASE_POINTS = ("", "base", "basepoints", "base points", "intercept")
_MISSING_KEYWORDS = ("", "missing")
_REST_KEYWORDS = ("else", "other")
# A bin with such a name is a level in a text feature, and means missing in a numeric feature.
_MISSING_MARKERS = ("na", "n/a", "n.a.", "#n/a", "null", "nan", "?")


class Scorecard:
    """A scorecard that predicts like a scikit-learn regressor. A bad file raises a ValueError."""

    def __init__(self, path: Path, scaling: Scaling | None = None) -> None:
        self._scaling = scaling
        table = files.read(path, Data(path=path, target="points"))
        feature_column = _find_column(table.columns, "feature")
        bin_column = _find_column(table.columns, "bin")
        points_column = _find_column(table.columns, "points")
        typer = ColumnTyper(table, Data(path=path, target=points_column))
        self.base_points = 0.0
        lines: dict[str, list[tuple[str, float]]] = {}  # each feature's bins, with their points
        for row, points in enumerate(typer.read(points_column, "numeric").values.tolist()):
            feature = table.columns[feature_column].text(row)
            bin_text = table.columns[bin_column].text(row)
            if np.isnan(points):
                raise ValueError(f"{table.place(row)} has no points")
            if fold(feature) in _NAMES_OF_BASE_POINTS and fold(bin_text) in ("", "nan", "na"):
                self.base_points += points
            else:
                lines.setdefault(feature, []).append((bin_text, points))
        self.lines = lines
        self.feature_names_in_ = list(lines)
        self._features = {name: _Bins(name, bins) for name, bins in lines.items()}

    @property
    def facts(self) -> dict[str, object]:
        """Return the fields of `production.facts.Facts` that say how its columns must be read."""
        features = self._features.items()
        return {
            "types": {
                name: "range" if bins.are_all_numbers else "level" for name, bins in features
            },
            "verbatim": [name for name, bins in features if bins.has_marker_as_level],
        }

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each row's points, or with a scaling its probability of the good class."""
        total = np.full(len(rows), self.base_points)
        for name, bin_of_row in self.bins_of(rows).items():
            total += self._features[name].points[bin_of_row]
        return self._scaling.probability_of_good(total) if self._scaling else total

    def bins_of(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return by feature the position of each row's bin among that feature's `lines`."""
        positions = {}
        for name, bins in self._features.items():
            inverse, distinct = pd.factorize(rows[name], use_na_sentinel=False)
            positions[name] = bins.of(pd.Series(distinct, dtype=object))[inverse]
        return positions


def _find_column(columns: Iterable[str], role: str) -> str:
    """Return the file's own heading for one of the three `_HEADINGS`."""
    by_folded_name = {fold(name): name for name in columns}
    for heading in _HEADINGS[role]:
        if heading in by_folded_name:
            return by_folded_name[heading]
    raise ValueError("a scorecard needs the columns feature, bin and points")


class _Bins:
    """One feature's bins. A bin that names a value comes before `missing` and `other`."""

    def __init__(self, name: str, bins: list[tuple[str, float]]) -> None:
        self.name = name
        self.points = np.array([points for _, points in bins])
        # A bin may join several parts. These are all parts, each with the position of its bin.
        self.parts = [
            (part.strip(), position)
            for position, (text, _) in enumerate(bins)
            for part in re.split(r"%,%|\|", text)
        ]
        # `words` are the parts that are neither a number, nor a range, nor a keyword.
        words = {fold(part) for part, _ in self.parts if not _is_number_or_range(part)}
        words -= {*_MISSING_KEYWORDS, *_REST_KEYWORDS}
        has_ranges = any(_RANGE.fullmatch(part) for part, _ in self.parts)
        # Beside ranges, None can only mean a missing value. Elsewhere it is a common level.
        markers = (*_MISSING_MARKERS, "none") if has_ranges else _MISSING_MARKERS
        marker_bins = [position for part, position in self.parts if fold(part) in markers]
        self.are_all_numbers = words <= set(markers)
        self.has_marker_as_level = bool(marker_bins) and not self.are_all_numbers and not has_ranges
        self.rest_bins = self._keyword_bins(_REST_KEYWORDS)
        # These are all the bins that may be meant for a missing value.
        self.missing_bins = self._keyword_bins(_MISSING_KEYWORDS)
        if not self.has_marker_as_level:
            self.missing_bins += marker_bins
        elif not self.missing_bins:
            # NA is a level here, and no bin says `missing`. A missing value may be meant to count
            # as NA or as `other`, and `of` refuses it if their points differ.
            self.missing_bins = marker_bins + self.rest_bins

    def of(self, cells: pd.Series) -> np.ndarray:
        """Return the bin of each cell. Raise a ValueError for one in no bin, or in several."""
        is_missing = cells.isna().to_numpy()
        if is_missing.any() and len(set(self.points[self.missing_bins])) > 1:
            raise ValueError(
                f"a missing value in {self.name} could belong to several bins. Give it "
                "one bin, `missing`"
            )
        is_in_bin = self._match(cells)
        is_in_bin[:, is_missing] = False
        # All of the `missing_bins` have the same points, so the first will do, if there is any.
        is_in_bin[self.missing_bins[:1]] |= is_missing
        is_in_bin[self.rest_bins] |= ~is_in_bin.any(axis=0)
        misplaced = np.flatnonzero(is_in_bin.sum(axis=0) != 1)
        if len(misplaced):
            cell = misplaced[0]
            where = "several bins" if is_in_bin[:, cell].any() else "no bin"
            raise ValueError(f"the value {cells[cell]!r} of {self.name} is in {where}")
        return is_in_bin.argmax(axis=0)

    def _match(self, cells: pd.Series) -> np.ndarray:
        """Return [bin, cell]: whether the bin names the cell's value, or has it in its range."""
        texts = cells.map(str)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
        matches_exactly = np.zeros((len(self.points), len(cells)), bool)
        matches_loosely = np.zeros_like(matches_exactly)  # in another case, or as 7.0 for 7
        for part, position in self.parts:
            if ends := _RANGE.fullmatch(part):
                matches_exactly[position] |= _in_range(numbers, ends)
            else:
                matches_exactly[position] |= (texts == part).to_numpy()
                matches_loosely[position] |= (texts.map(fold) == fold(part)).to_numpy()
                matches_loosely[position] |= numbers == pd.to_numeric(part, "coerce")
        # For a text, an exact match rules out the loose ones. For a number it does not: 7.0 is in
        # both of the bins 7 and [0,10), and that must be reported.
        is_text = cells.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
        is_settled = is_text & matches_exactly.any(axis=0)
        return matches_exactly | (matches_loosely & ~is_settled)

    def _keyword_bins(self, keywords: tuple[str, ...]) -> list[int]:
        """Return the bins that have the first of these keywords that occurs.

        A keyword in lower case is preferred to one in any other case. Bins that are passed over are
        plain levels: Other is one if there is an `else`, and Missing is one if there is `missing`.
        """
        for keyword in keywords:
            for spelling in (str, fold):
                positions = [position for part, position in self.parts if spelling(part) == keyword]
                if positions:
                    return positions
        return []


def _is_number_or_range(part: str) -> bool:
    return bool(_RANGE.fullmatch(part)) or not np.isnan(pd.to_numeric(part, "coerce"))


def _in_range(numbers: np.ndarray, ends: re.Match) -> np.ndarray:
    """Return whether each number lies in the range. A square bracket includes its end."""
    low = float(ends[2])
    high = float(ends[3])
    above = numbers >= low if ends[1] == "[" else numbers > low
    below = numbers <= high if ends[4] == "]" else numbers < high
    return above & below
