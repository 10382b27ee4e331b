"""Settings and stored form of a single decision tree's description."""

from typing import Literal, Self

from pydantic import Field

from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Array, Number, Record, Value


class TreeSettings(Method):
    leaves: int = Field(16, ge=2, le=32, description="Most leaves in the diagram.")
    refits: int = Field(20, ge=2, le=1000, description="Bootstrap refits that measure instability.")


class Clause(Record):
    """A condition on one feature. Bounds are exact, and dates are days since 1970."""

    feature: str
    text: str
    above: float | None = None
    up_to: float | None = None
    levels: list[str] | None = None
    negated: bool = False  # every level but those listed
    present: bool = True  # whether any value that is not missing can meet it
    missing: bool


class LeafRule(Record):
    leaf: int
    clauses: list[Clause]
    rows: int
    share: float
    value: Array
    outcome: str


class DiagramNode(Record):
    """A split with its `yes` and `no` children, or else a leaf or a pruned branch."""

    text: str
    rows: int
    yes: int | None = None
    no: int | None = None
    tone: float  # the outcome between 0 and 1, or the class's position


class Pruning(Record):
    leaves: int
    shown_leaves: int
    metric: str
    score: Number
    shown_score: Number


class Recurrence(Record):
    place: str
    split: str
    share: float


class PartitionCell(Record):
    x: tuple[float, float]
    y: tuple[float, float]
    tone: float


class Partition(Record):
    """The tree on two features; a split on any other follows its larger branch."""

    features: tuple[str, str]
    cells: list[PartitionCell]
    points: list[tuple[Value, Value, float]]
    others_used: bool

    def masked(self, mask: Mask) -> Self:
        """Return the plane without its dots, which are rows, if they show anything hidden."""
        if mask.hides_target or mask.columns.intersection(self.features):
            return self.model_copy(update={"points": []})
        return self


class TreeDescription(Record):
    kind: Literal["regression", "crisp", "probabilistic"]
    impurity: str
    importance: dict[str, float]
    diagram: list[DiagramNode]
    pruning: Pruning
    complete: bool  # whether rules, text and code cover the whole tree, or only the diagram
    rules: list[LeafRule]
    text: str
    code: str
    partition: Partition | None
    tone_range: tuple[float, float]
    cuts: dict[str, list[float]] = {}  # by feature: the numbers at which it splits
    refits: int
    refit_rows: int
    recurrences: list[Recurrence]
    root_features: dict[str, float]


class ModelTree(Explanation):
    tree: TreeDescription
