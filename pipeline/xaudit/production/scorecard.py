"""A scorecard: a CSV file with one line per bin, whose points add up to the score."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from xaudit.config.fields import fold
from xaudit.data import files
from xaudit.data.columns import Typist
from xaudit.data.settings import Data

_HEADS = {
    "feature": ("feature", "variable", "characteristic", "column"),
    "bin": ("bin", "attribute", "level", "value"),
    "points": ("points", "score"),
}
_RANGE = re.compile(r"([\[(])\s*([^,;]+?)\s*[,;]\s*([^,;]+?)\s*([\])])")
_BASE = ("", "base", "basepoints", "base points", "intercept")


class Scorecard:
    def __init__(self, path: Path) -> None:
        table = files.read(path, Data(path=path, target="points"))
        heads = {fold(name): name for name in table.columns}
        found = [next((heads[n] for n in names if n in heads), None) for names in _HEADS.values()]
        if None in found:
            raise ValueError("a scorecard needs the columns feature, bin and points")
        feature, bin_, points = map(str, found)
        values = Typist(table, Data(path=path, target=points)).read(points, "numeric").values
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

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        total = np.full(len(rows), self.base)
        for name, bins in self.bins.items():
            at, cells = pd.factorize(rows[name], use_na_sentinel=False)
            cells = pd.Series(cells, dtype=object)
            inside = np.array([_holds(text, cells) for text, _ in bins])
            inside[[fold(text) in ("other", "else") for text, _ in bins]] |= ~inside.any(axis=0)
            if (wrong := inside.sum(axis=0) != 1).any():
                many = "several bins" if inside[:, wrong.argmax()].any() else "no bin"
                raise ValueError(f"the value {cells[wrong.argmax()]!r} of {name} is in {many}")
            total += (np.array([points for _, points in bins]) @ inside)[at]
        return total


def _holds(text: str, cells: pd.Series) -> np.ndarray:
    inside, numbers = (
        np.zeros(len(cells), bool),
        pd.to_numeric(cells, errors="coerce").to_numpy(float),
    )
    for part in map(str.strip, re.split(r"%,%|\|", text)):
        if ends := _RANGE.fullmatch(part):
            low, high = float(ends[2]), float(ends[3])
            above = numbers >= low if ends[1] == "[" else numbers > low
            inside |= above & (numbers <= high if ends[4] == "]" else numbers < high)
        elif fold(part) in ("", "missing"):
            inside |= cells.isna().to_numpy()
        else:
            inside |= (cells.map(str) == part).to_numpy() | (
                numbers == pd.to_numeric(part, "coerce")
            )
    return inside
