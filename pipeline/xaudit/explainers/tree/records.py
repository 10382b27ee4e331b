"""The settings and the stored description of a single decision tree.

A *tone* is the number that decides a colour in the figures. It is the prediction if the model has
one output, and otherwise the index of the likeliest class. The fields' names are keys of
results.json.
"""

from typing import Literal, Self

from pydantic import Field

from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Array, Number, Record, Value

MAX_DIAGRAM_LEAVES = 32

# A crisp tree is a classifier. A probabilistic one is a regression on a model's probabilities.
TreeKind = Literal["regression", "crisp", "probabilistic"]


class TreeSettings(Method):
    """The config's section `explain.tree`."""

    leaves: int = Field(
        16, ge=2, le=MAX_DIAGRAM_LEAVES, description="The most leaves that the diagram shows."
    )
    refits: int = Field(
        20, ge=2, le=1000, description="How many bootstrap refits measure the tree's instability."
    )


class Clause(Record):
    """A condition on one feature. A value that is not missing must meet every part that is set.

    The bounds are exact, even where the text rounds them. Dates are days since 1970.
    """

    feature: str
    text: str  # the condition in words, or empty while it is being built
    above: float | None = None  # The value must be greater than this.
    up_to: float | None = None  # The value must be at most this.
    levels: list[str] | None = None  # The value must be among these.
    negated: bool = False  # If true, the value must instead be none of `levels`.
    present: bool = True  # If false, only a missing value can meet the clause.
    missing: bool  # whether a missing value meets the clause


class LeafRule(Record):
    """The conditions that lead to one leaf, and what the tree predicts there."""

    leaf: int  # the node's index in the scikit-learn tree
    clauses: list[Clause]  # at most one for each feature
    rows: int  # how many training rows reach the leaf
    share: float  # their weighted share of all training rows
    value: Array  # the prediction, [output]
    outcome: str  # the prediction in words


class DiagramNode(Record):
    """A box of the diagram: a split, a leaf, or a branch that was pruned."""

    text: str  # a split's condition, or else the outcome
    rows: int
    # Only a split has children. They are indices into `TreeDescription.diagram`.
    yes: int | None = None
    no: int | None = None
    tone: float
    impurity: float | None = None  # of the node's training rows, by `TreeDescription.impurity`


class Pruning(Record):
    """What it costs to prune the whole tree to the one that the diagram shows."""

    leaves: int
    shown_leaves: int
    metric: str  # the name of the metric of both scores, which are measured on unseen rows
    score: Number
    shown_score: Number


class Recurrence(Record):
    """How often one of the tree's top splits comes back when it is grown on resampled rows."""

    place: str  # such as "First split"
    split: str  # its condition
    share: float  # of the refits


class PartitionCell(Record):
    """A rectangle of a `Partition`, with its ranges of the two features."""

    x: tuple[float, float]
    y: tuple[float, float]
    tone: float


class Partition(Record):
    """How the tree divides the plane of two numeric features."""

    features: tuple[str, str]
    cells: list[PartitionCell]
    points: list[tuple[Value, Value, float]]  # sampled training rows: x, y and the target's tone
    others_used: bool  # whether splits on other features were passed over to find the cells

    def masked(self, mask: Mask) -> Self:
        """Return the partition without its points, which are rows, if they show anything hidden."""
        if mask.hides_target or mask.columns.intersection(self.features):
            return self.model_copy(update={"points": []})
        return self


class TreeDescription(Record):
    """All that is shown of a tree as a whole, be it the audited model or a surrogate."""

    kind: TreeKind
    impurity: str  # the name of the criterion that it was grown by
    importance: dict[str, float]  # each feature's share of the decrease in impurity
    diagram: list[DiagramNode]  # The root comes first.
    pruning: Pruning
    complete: bool  # whether rules, text and code cover the whole tree, or only the pruned one
    rules: list[LeafRule]
    text: str
    code: str  # Python source that defines `predict(row)`
    partition: Partition | None  # None if the tree has no two numeric features to show
    tone_range: tuple[float, float]  # the tones at the two ends of the colour scale
    cuts: dict[str, list[float]]  # by numeric feature: the thresholds at which the tree splits
    refits: int  # how many bootstrap refits the next three fields rest on
    refit_rows: int
    recurrences: list[Recurrence]
    root_features: dict[str, float]  # by feature: the share of the refits that split on it first


class ModelTree(Explanation):
    """The description of an audited model that is a single tree."""

    tree: TreeDescription
