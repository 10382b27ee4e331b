"""The stored description of the data: its columns, how they were written, and how it was split.

All data ends up in one matrix of floats, with a column for each feature. An entry of that matrix is
called a code. The code of a level is its position in the feature's `levels`, that of a date is days
since 1970, and that of a missing value is NaN. A number is its own code.

A loaded model is one that the user trained elsewhere. A later file is any file that is read after
the audit's first one, such as a month to monitor.
"""

import math
import re
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from xaudit.core import wording
from xaudit.core.records import Number, Record, Value
from xaudit.data.tasks import AMOUNTS, TASKS, Family, Task, TaskRules

Kind = Literal["numeric", "categorical", "boolean", "date"]
Plain = bool | int | float | str  # a value that JSON can hold

EPOCH = datetime(1970, 1, 1)
SECONDS_A_DAY = 86_400
LARGEST_NUMBER = 1e30  # Tree libraries work in float32, which overflows not far beyond this.
MISSING = "(missing)"


def if_set(default: Any = None) -> Any:
    """Return a pydantic field that is left out of the stored JSON while it has its default."""

    def is_default(value: Any) -> bool:
        return value is None if default is None else value == default

    return Field(default, exclude_if=is_default)


class Raw(Record):
    """How to turn a feature's codes back into the file's own values, for a loaded model."""

    dtype: str = "float64"  # pandas' name for the type, or "text", or "date"
    values: list[Plain | None] | None = None  # the file's value for each level
    missing: Plain | None = None  # the file's marker for a missing value, such as -999
    # Whether a missing value is None and not NaN, in a column where pandas tells the two apart.
    # Before pandas 3, text from a Parquet file is such a column.
    nulls: bool = False
    pattern: str = ""  # the format that writes a number or a date as the file's text
    zone: str | None = None  # the time zone of a timestamp
    categories: list[Plain] | None = None  # the categories, if pandas' type is `category`
    ordered: bool = False  # whether those categories are ordered
    all_digits: bool = if_set(False)  # whether a number keeps decimals that `pattern` would drop

    def would_round(self, values: np.ndarray) -> bool:
        """Return whether `pattern` has too few decimals for some of these numbers."""
        match = re.search(r"\.(\d+)f\}", self.pattern)
        if match is None:
            return False
        rounding_errors = np.abs(np.round(values, int(match[1])) - values)
        return bool((rounding_errors > 0).any())


class Codebook(Record):
    """What a SAS, SPSS or Stata file declares about the values of one column."""

    labels: dict[str, str] = if_set({})  # the label of each stored value, such as "1": "married"
    missing_texts: list[str] = if_set([])
    missing_ranges: list[tuple[float, float]] = if_set([])  # Both ends are included.

    def declares_missing(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the numbers that stand for a missing value."""
        is_missing = np.zeros(len(values), bool)
        for low, high in self.missing_ranges:
            is_missing |= (low <= values) & (values <= high)
        return is_missing


class Notation(Record):
    """How the audit's file wrote one column. Every later file is read by this record."""

    kind: Kind
    separator: str | None = if_set()  # the file's separator, or "" if it was not a text file
    decimal: str | None = if_set()  # the decimal mark, if any cell showed one
    unit: str = if_set("")
    # The median and the largest absolute value. They show whether a later file's 15% means 15 or
    # 0.15, and whether its 1,234 is a thousand or about one.
    typical: float | None = if_set()
    largest: float | None = if_set()
    fractions: bool = if_set(False)  # whether these were a workbook's percent cells, 0.15 for 15%
    ticks_a_second: float | None = if_set()  # the unit of a stored duration, such as 1e9 for ns
    day_first: bool | None = if_set()
    first_year: int | None = if_set()  # the first of the 100 years that two digits stand for
    zone: str | None = if_set()  # a name, an offset, "several", or "" for times without a zone
    flag_words: list[str] = if_set([])  # the words that a flag had, such as "no" and "yes"
    code_width: int | None = if_set()  # the width of whole numbers with leading zeros, as in 007
    codebook: Codebook = if_set(Codebook())
    labelled: bool = if_set(False)  # whether the levels are the codebook's labels
    # Whether spellings match loosely, so that `a` is `A` and any word for yes is yes. It is set
    # only for a run that was stored before there were notations, and which matched them that way.
    merges_codes: bool = if_set(False)


class Feature(Record):
    """One column of the matrix."""

    name: str
    kind: Kind
    levels: list[str] = []
    integer: bool = False  # whether all its values are whole numbers, or whole days
    decimals: int = 0  # how many decimals its values need
    unit: str = ""
    formula: str | None = None  # set for a derived feature, which is computed from others
    made_of: list[str] = []  # the features without a formula that a derived one depends on
    missing: int = 0  # the number of rows without a value
    raw: Raw | None = if_set()  # set if a loaded model takes the column

    @property
    def has_levels(self) -> bool:
        """Return whether the feature's codes are positions in `levels`."""
        return self.kind in ("categorical", "boolean")

    def value(self, code: float) -> Value:
        """Return a code in the user's terms: a level, an ISO date, a number, or None if missing."""
        if math.isnan(code):
            return None
        if self.has_levels:
            return self.levels[int(code)]
        if self.kind == "date":
            moment = EPOCH + timedelta(seconds=round(code * SECONDS_A_DAY))
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        return float(code)

    def code(self, value: Value) -> float:
        """Return the code of a value in the user's terms. This is the inverse of `value`."""
        if value is None:
            return math.nan
        if self.has_levels:
            return float(self.levels.index(str(value)))
        if self.kind == "date":
            return (datetime.fromisoformat(str(value)) - EPOCH) / timedelta(days=1)
        return float(value)


def show(value: Value) -> str:
    """Return a feature's value as the report prints it."""
    if value is None:
        return MISSING
    return value if isinstance(value, str) else wording.exact(value)


class Amounts(Record):
    """The distribution of a target that holds counts or amounts, such as claims or their cost.

    With an exposure, such as years insured, the rows' target is the total divided by the exposure,
    and their weights are multiplied by it.
    """

    distribution: Family
    power: float  # The variance grows with the mean to this power.
    exposure: str | None  # the name of the exposure's column


class Schema(Record):
    """The columns of the matrix and the meaning of a prediction."""

    task: Task
    target: str
    classes: list[str]  # Of two classes, the second is the positive one, which is explained.
    features: dict[str, Feature]
    amounts: Amounts | None = if_set()
    # This is false in the copy for a classifier whose scores are not probabilities.
    probabilities: bool = Field(True, exclude=True)
    # This is true in the copy for a model whose own scores the audit has negated.
    is_negated: bool = Field(False, exclude=True)

    @cached_property
    def columns(self) -> list[Feature]:
        """Return the features in the order of the matrix's columns."""
        return list(self.features.values())

    @cached_property
    def names(self) -> list[str]:
        """Return the features' names in the order of the matrix's columns."""
        return list(self.features)

    @cached_property
    def free(self) -> list[int]:
        """Return the positions of the features that can be set freely, as they have no formula."""
        return [index for index, feature in enumerate(self.columns) if feature.formula is None]

    @property
    def rules(self) -> TaskRules:
        """Return the traits and the default metrics of this kind of target."""
        return AMOUNTS if self.amounts else TASKS[self.task]

    @property
    def power(self) -> float:
        """Return the Tweedie power of the deviance. At 0, the deviance is the squared error."""
        return self.amounts.power if self.amounts else 0

    @property
    def exposure(self) -> str | None:
        """Return the name of the exposure's column, or None if the target has no exposure."""
        return self.amounts.exposure if self.amounts else None

    def as_predicted(self, target: str | None = None, exposure: str | None = None) -> str:
        """Return the name of what is predicted, such as "claims per unit of years".

        `target` and `exposure` are labels to show in the place of those columns' names.
        """
        name = target or self.target
        if self.exposure:
            return f"{name} per unit of {exposure or self.exposure}"
        return name

    @property
    def score_name(self) -> str:
        """Return the word for a classifier's output."""
        return "probability" if self.probabilities else "score"

    @property
    def outputs(self) -> list[str]:
        """Return the name of each column of a prediction. Of two classes, only one has a column."""
        if self.rules.has_threshold:
            return self.classes[1:] or [self.target]
        return list(self.classes) or [self.target]

    def scored(self, probabilities: bool, is_negated: bool = False) -> Self:
        """Return a copy of the schema that says what kind of scores one model gives."""
        return self.model_copy(update={"probabilities": probabilities, "is_negated": is_negated})

    def with_own_sign(self, score: float) -> float:
        """Return a prediction as the model itself gives it."""
        return 0 - score if self.is_negated else score

    def class_name(self, name: str, target: str | None = None) -> str:
        """Return a class's name for a sentence. One such as 1 or yes becomes "default = 1".

        `target` is a label to show in the place of the target's name.
        """
        is_vague = len(name) < 2 or name.isdigit() or name.lower() in ("yes", "no", "true", "false")
        return f"{target or self.target} = {name}" if is_vague else name

    def with_derived(self, names: list[str]) -> set[str]:
        """Return these names, and those of the derived features that depend on any of them."""
        inputs = set(names)
        return inputs | {feature.name for feature in self.columns if inputs & set(feature.made_of)}

    def importance_by_input(self, importance: dict[str, float]) -> dict[str, float]:
        """Return the importance of each `free` feature, by name.

        A derived feature's importance is shared equally among the features that it is made of.
        """
        totals = {self.names[index]: 0.0 for index in self.free}
        for name, score in importance.items():
            inputs = self.features[name].made_of or [name]
            for input_name in inputs:
                totals[input_name] += score / len(inputs)
        return totals


class Decision(Record):
    """How a column was read, or why it was set aside."""

    column: str
    used: bool  # whether it is a feature
    text: str


class LeftOut(Record):
    """The lines of one file that were left out for one reason."""

    file: str
    reason: str
    lines: list[int]
    is_intended: bool = if_set(False)  # If true, the config asks for it, so it is no fault.


class Part(Record):
    """A summary of one part of the rows: train, validation, test or unlabelled."""

    rows: int
    units: int  # the number of clusters, which are the groups or dates of the split, or else rows
    target_mean: Number | None = None  # for a regression
    class_rows: list[int] = []  # the number of rows of each class
    first: Value = None  # the earliest time, in a split by time
    last: Value = None  # the latest time, in a split by time


class Association(Record):
    """How strongly two features go together."""

    features: tuple[str, str]
    strength: float  # from 0 to 1
    measure: str  # the name of the statistic


class DataSummary(Schema):
    """The schema, with the account of how the data was read and split."""

    rows: int  # the number of labelled rows that are used
    files: list[str]
    split_method: str
    split_column: str | None
    id_column: str | None
    weight_column: str | None
    parts: dict[str, Part]
    decisions: list[Decision]
    left_out: list[LeftOut]
    associations: list[Association]  # the strong ones, from the strongest
    # The columns that are kept beside the features: protected ones, scores, exposure and date.
    extras: dict[str, Feature]
    id_like: list[str]  # the features that look like an id, but were kept
    calendar: list[str] = if_set([])  # the features that only tell the time, such as a month
    date_column: str | None = if_set()  # `data.date`, or else the column of a split by time
    # In a random split, a column whose equal values may mark the rows of one event, such as a
    # night.
    event_column: str | None = if_set()
    # Whether each value of `id_column` occurs only once, so that it names a row and not a customer.
    has_unique_ids: bool = if_set(True)
    notations: dict[str, Notation] = if_set({})  # for each column that a later file may hold

    @property
    def has_random_test(self) -> bool:
        """Return whether the test was drawn at random, and so has nothing of its own to show."""
        return self.split_method in ("random", "group")

    def with_features(self, features: dict[str, Feature]) -> "DataSummary":
        """Return a copy in which these features replace those of the same names."""
        fields = dict(self.fields())
        fields["features"] = self.features | features
        return DataSummary(**fields)

    def correlated_with(self, name: str, least: float = 0.7) -> list[tuple[str, float]]:
        """Return each feature that goes with this one by `least` or more, with the strength."""
        correlated = []
        for pair in self.associations:
            if name in pair.features and pair.strength >= least:
                first, second = pair.features
                other = second if first == name else first
                correlated.append((other, pair.strength))
        return correlated
