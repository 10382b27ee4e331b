"""The typed and split data, as every stage is handed it."""

from dataclasses import dataclass, field

from xaudit.core.memo import Memo
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows


@dataclass
class Workspace:
    cache_key: str
    data: DataSummary
    rows: Rows
    seed: int
    threads: int
    shared: Memo = field(default_factory=Memo)

    def __reduce__(self) -> tuple:
        return Workspace, (self.cache_key, self.data, self.rows, self.seed, 1)

    @property
    def training_parts(self) -> tuple[str, ...]:
        """The parts that a model may learn from."""
        return tuple(part for part in ("train", "validation") if part in self.data.parts)

    def part(self, *parts: str) -> Rows:
        return self.shared(parts, lambda: self.rows.of(*parts))

    @property
    def background(self) -> Rows:
        """The rows that a model may have learnt from, or where all are tested, those."""
        return self.part(*self.training_parts or ["test"])
