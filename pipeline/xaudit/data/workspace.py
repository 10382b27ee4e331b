"""The typed and split data, as every stage of an audit is handed it."""

from dataclasses import dataclass, field

from xaudit.core.memo import Memo
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows


@dataclass
class Workspace:
    """All the rows of an audit, with the values that its stages share."""

    cache_key: str  # what stands for the data in each stage's cache key
    data: DataSummary
    rows: Rows
    seed: int
    threads: int  # how many threads one stage may use
    shared: Memo = field(default_factory=Memo)  # values that are computed once for all stages

    def __reduce__(self) -> tuple:
        """Return what is pickled for a cluster's worker: no shared values, and a single thread."""
        return Workspace, (self.cache_key, self.data, self.rows, self.seed, 1)

    @property
    def training_parts(self) -> tuple[str, ...]:
        """Return the names of the parts that a model may learn from, which may be none."""
        return tuple(part for part in ("train", "validation") if part in self.data.parts)

    def part(self, *parts: str) -> Rows:
        """Return the rows of the named parts, which are selected only once."""
        return self.shared(parts, lambda: self.rows.of(*parts))

    @property
    def background(self) -> Rows:
        """Return the rows that a model may have learnt from, or the test rows if there are none."""
        parts = self.training_parts or ("test",)
        return self.part(*parts)
