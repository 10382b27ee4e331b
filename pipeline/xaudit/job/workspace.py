"""What stages are handed: the data, and a fitted model in its stored form."""

from dataclasses import dataclass

import numpy as np

from xaudit.config.explain import Rows as Picking
from xaudit.data.rows import Rows
from xaudit.memo import Memo
from xaudit.results.data import DataSummary
from xaudit.results.models import Fit
from xaudit.store import hashing


class Workspace:
    def __init__(self, key: str, data: DataSummary, rows: Rows, seed: int, threads: int) -> None:
        self.key, self.data, self.rows, self.seed, self.threads = key, data, rows, seed, threads
        self.shared = Memo()

    def __reduce__(self) -> tuple:
        return Workspace, (self.key, self.data, self.rows, self.seed, 1)

    def part(self, *parts: str) -> Rows:
        return self.shared(parts, lambda: self.rows.of(*parts))


@dataclass(frozen=True)
class Blob:
    content: bytes

    @property
    def cache_key(self) -> str:
        return hashing.of_bytes(self.content)


@dataclass(frozen=True)
class Fitted:
    cache_key: str
    fit: Fit
    content: bytes
    predictions: np.ndarray  # for the external test


@dataclass(frozen=True)
class Audited:
    fitted: Fitted
    threshold: float | None
    picking: Picking | None = None  # only for the stages that explain single rows

    @property
    def cache_key(self) -> tuple:
        return self.fitted.cache_key, self.threshold, self.picking
