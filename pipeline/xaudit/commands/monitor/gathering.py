"""Joins the batches by period, and keeps of each row only what the metrics need."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from xaudit.checks.decay.measure import MOST_PERIODS
from xaudit.checks.reference import SAMPLED_ROWS
from xaudit.commands.monitor.scoring import KEPT_ROWS, Batch
from xaudit.core.arrays import recode
from xaudit.core.errors import DataError
from xaudit.core.store.cache import Arrays
from xaudit.data.preparing.features import check_levels
from xaudit.data.records import DataSummary, Feature, LeftOut
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution


@dataclass
class Gathered:
    """One period's rows."""

    rows: int = 0
    digest: int = 0
    span: tuple[float, float] = (np.inf, -np.inf)
    parts: dict[str, list[np.ndarray]] = field(default_factory=dict)
    seen: dict[int, Distribution] = field(default_factory=dict)  # by column
    sampled: np.ndarray | None = None  # lines of rank, weight and X

    def column(self, name: str) -> np.ndarray | None:
        """None unless every row has it, but for labels, which any file may lack."""
        if name not in self.parts or sum(map(len, self.parts[name])) < self.rows:
            return None
        if len(self.parts[name]) > 1:
            self.parts[name] = [np.concatenate(self.parts[name])]
        return self.parts[name][0]

    @property
    def weights(self) -> np.ndarray:
        weights = self.column("weights")
        return np.ones(self.rows) if weights is None else weights

    @property
    def sample(self) -> Rows:
        assert self.sampled is not None
        return Rows.plain(self.sampled[:, 2:], np.zeros(len(self.sampled)), self.sampled[:, 1])


class Gathering:
    def __init__(self, data: DataSummary) -> None:
        self._data, self.known = data, data.extras | data.features
        self.periods: dict[float, Gathered] = defaultdict(Gathered)
        self.files: dict[str, None] = {}
        self.absent: dict[str, None] = {}
        self.left_out: list[LeftOut] = []
        self.failure: str | None = None
        self.dated: bool | None = None
        self.kept: dict[str, list[np.ndarray]] = {"keys": [], "predictions": []}

    @property
    def data(self) -> DataSummary:
        """With every level that has been met."""
        return self._data.with_features({name: self.known[name] for name in self._data.names})

    def add(self, batch: Batch, arrays: Arrays) -> None:
        if self.dated not in (None, "times" in arrays):
            raise DataError(f"Some files have dates and some have none, from {batch.file} on.")
        self.dated, self.failure = "times" in arrays, self.failure or batch.failure
        self.files[batch.file] = None
        self.absent |= dict.fromkeys(batch.absent)
        self.left_out += [
            LeftOut(file=batch.file, reason=why, lines=own) for why, own in batch.left_out.items()
        ]
        tallies, sample, starts = map(arrays.pop, ("tallies", "sample", "starts"))
        for name, feature in batch.changed.items():
            self._renumber(name, feature, tallies, sample, arrays)
        hashes, times = arrays.pop("hashes"), arrays.pop("times", starts)
        keys, room = arrays.pop("keys", hashes), KEPT_ROWS - sum(map(len, self.kept["keys"]))
        if "predictions" in arrays:
            self.kept["keys"].append(keys[:room].copy())
            self.kept["predictions"].append(arrays["predictions"][:room].copy())
        if "lines" in arrays:
            arrays["files"] = np.full(len(starts), list(self.files).index(batch.file), np.int32)
        arrays.setdefault("y", np.full(len(starts), np.nan, np.float32))
        for start, at in pd.Series(starts).groupby(starts).indices.items():
            own = self.periods[start]
            own.rows, own.digest = own.rows + len(at), (own.digest + int(hashes[at].sum())) % 2**64
            own.span = min(own.span[0], times[at].min()), max(own.span[1], times[at].max())
            for name, values in arrays.items():
                own.parts.setdefault(name, []).append(values[at])
            self._tally(own, tallies[tallies[:, 0] == start, 1:])
            lines = sample[sample[:, 0] == start, 1:]
            lines = lines if own.sampled is None else np.vstack([own.sampled, lines])
            own.sampled = lines[np.argsort(lines[:, 0])[:SAMPLED_ROWS]]
        if len(self.periods) > MOST_PERIODS:
            raise DataError(f"The rows span over {MOST_PERIODS:,} periods. Set periods.every.")

    def _tally(self, own: Gathered, lines: np.ndarray) -> None:
        """Each column's lines end with that for missing."""
        for part in np.split(lines, np.flatnonzero(np.isnan(lines[:, 1])) + 1)[:-1]:
            at, order = int(part[0, 0]), np.argsort(part[:-1, 1])
            seen = Distribution(part[order, 1], part[order, 2], part[-1, 2])
            seen = own.seen[at] + seen if at in own.seen else seen
            own.seen[at] = seen if self._data.columns[at].has_levels else seen.thinned()

    def _renumber(
        self, name: str, feature: Feature, tallies: np.ndarray, sample: np.ndarray, arrays: Arrays
    ) -> None:
        """From a batch's own numbers for its new levels to those of the whole."""
        known = self.known[name]
        place = {level: at for at, level in enumerate(known.levels)}
        new = [at for at, level in enumerate(feature.levels) if level not in place]
        update: dict = {"levels": known.levels + [feature.levels[at] for at in new]}
        if known.raw and known.raw.values is not None and feature.raw and feature.raw.values:
            values = known.raw.values + [feature.raw.values[at] for at in new]
            update["raw"] = known.raw.model_copy(update={"values": values})
        self.known[name] = feature.model_copy(update=update)
        if not feature.has_levels:
            return
        check_levels(self.known[name])
        place |= {feature.levels[at]: len(known.levels) + turn for turn, at in enumerate(new)}
        codes = [place[level] for level in feature.levels]
        if (key := f"protected {name}") in arrays:
            arrays[key] = recode(arrays[key], codes)
        if name in self._data.features:
            at = self._data.names.index(name)
            sample[:, 3 + at] = recode(sample[:, 3 + at], codes)
            tallies[tallies[:, 1] == at, 2] = recode(tallies[tallies[:, 1] == at, 2], codes)
