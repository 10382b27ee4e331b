"""The facts that a supplied model's own file states about it.

The classes in `models.standalone` read them from the opened model, as a plain dict, so that they
can cross from a model's own interpreter. A default means that the file says nothing.
"""

from typing import Literal

from xaudit.core.records import Record
from xaudit.data.records import Plain
from xaudit.models.records import Form, TargetLink


class Facts(Record):
    """What a model says of itself. A column's name here is the model's name for it."""

    estimator: str = "scores"  # the name of its class
    estimator_type: str = ""  # "classifier" or "regressor", or empty if it does not say
    form: Form = "other"
    notes: list[str] = []  # sentences for the report on how the model is read

    # The columns that it takes.
    names: list[str] | None = None
    count: int | None = None
    unused: list[str] = []  # those of the `names` that it drops at once
    optional: list[str] = []  # those of the `names` that it can do without
    positional: bool = False  # It takes unnamed columns, even if it does not say how many.

    # The values that it takes in those columns.
    # Each column's type is "text", "number", "datetime" or a numpy dtype. In a scorecard, it is
    # "level" or "range".
    types: dict[str, str] = {}
    known_levels: dict[str, list[str]] = {}  # for each column, the texts that its encoder knows
    verbatim: list[str] = []  # the columns in which NA or NULL is a level, and no missing value
    numeric: bool = False  # It takes no text, except in its categorical columns.
    categorical: list[int] = []  # the positions of its categorical columns
    # The categories of each column that had pandas' category type in training, in column order.
    category_lists: list[list[Plain] | None] = []
    # Each column's least and greatest value in training. Only LightGBM records these.
    trained_ranges: list[list[float] | None] = []
    stores_only_ascii: bool = False  # Its file garbles a category's name that is not ASCII.
    forgets_marker: bool = False  # Its file omits which number stands for a missing value.

    # What it predicts.
    classes: list[Plain] | None = None  # its labels, in the order of its scores
    coded_classes: bool = False  # If it has no `classes`, its scores are for 0, 1, and so on.
    class_hints: list[str] = []  # If it has no `classes`, these names may end in their labels.
    outcome: str | None = None  # its name for the target, which may be an expression: log(y)
    link: TargetLink | None = None  # the function of the target that it predicts
    offset: Literal["", "offset", "exposure"] = ""  # what it was fitted with, beside its columns
    may_give_probabilities: bool = True  # False for a ranking objective, for example
    has_binary_objective: bool = (
        False  # It is a booster that was trained to tell two classes apart.
    )
    # Its scores are a classifier's margins, or class labels, or else values such as probabilities.
    score_kind: Literal["values", "margins", "labels"] = "values"

    # How it decides.
    carries_threshold: bool = False  # Its maker chose a threshold, and saved that with it.
    threshold: float | None = None

    # Which boosting rounds it predicts with.
    has_rounds: bool = False  # The config's `rounds` applies to it.
    rounds_in_doubt: bool = False  # It has rounds after its best one, which production may use.
