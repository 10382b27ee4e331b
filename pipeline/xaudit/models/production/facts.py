"""What a model's own file says of it."""

from typing import Literal

from xaudit.core.records import Record
from xaudit.data.records import Plain
from xaudit.models.records import Form, TargetLink


class Facts(Record):
    """What a model says of itself."""

    estimator: str = "scores"
    role: str = ""  # classifier or regressor, if it says
    form: Form = "other"
    names: list[str] | None = None
    count: int | None = None
    unused: list[str] = []
    optional: list[str] = []  # among `names`, those that it can do without
    positional: bool = False  # it takes unnamed columns, even if it does not say how many
    # By its name for a column: text, number, datetime or a dtype. For a scorecard: level or range.
    types: dict[str, str] = {}
    known_levels: dict[str, list[str]] = {}  # by its name for a column: the texts that it encodes
    verbatim: list[str] = []  # among `names`, those in which NA or NULL is a level
    numeric: bool = False  # it takes no text, except in its category columns
    categorical: list[int] = []
    category_lists: list[list[Plain] | None] = []  # in column order, for the category dtype
    trained_ranges: list[list[float] | None] = []  # LightGBM's, by column: least and greatest
    ascii_levels: bool = False  # it stores no others intact
    classes: list[Plain] | None = None
    coded_classes: bool = False  # without `classes`, they are 0, 1, ...
    class_hints: list[str] = []  # without `classes`: names that may end in those of the classes
    outcome: str | None = None  # its name for what it predicts, which may be an expression
    link: TargetLink | None = None  # what its output is of the target, if it says
    offset: Literal["", "offset", "exposure"] = ""  # what it was fitted with, beside its columns
    may_give_probabilities: bool = True
    gives: Literal["", "margins", "labels"] = ""
    carries_threshold: bool = False
    threshold: float | None = None
    forgets_marker: bool = False
    has_rounds: bool = False  # the config's `rounds` applies to it
    rounds_in_doubt: bool = False  # it has rounds after its best one, which may or may not be used
    notes: list[str] = []
