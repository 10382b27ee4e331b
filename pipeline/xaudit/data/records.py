"""What was read, how it was typed, and how it was split."""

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

EPOCH = datetime(1970, 1, 1)
MISSING = "(missing)"


Plain = bool | int | float | str


def if_set(default: Any = None) -> Any:
    """A field that is stored only where it is used."""
    return Field(
        default, exclude_if=lambda value: value is None if default is None else value == default
    )


class Raw(Record):
    """How to give a loaded model the file's own value for an entry of the matrix."""

    dtype: str = "float64"  # pandas' name for it, or text, or date
    values: list[Plain | None] | None = None  # by level
    missing: Plain | None = None  # what stands for a gap, if not NaN
    nulls: bool = (
        False  # a gap is None wherever pandas keeps that, as in text from Parquet before 3.0
    )
    pattern: str = ""  # that writes a number or a date as text
    zone: str | None = None
    categories: list[Plain] | None = None  # for the category dtype
    ordered: bool = False
    all_digits: bool = if_set(False)  # A number with more decimals than `pattern` keeps them.

    def would_round(self, values: np.ndarray) -> bool:
        """Say whether `pattern` has too few decimals for some of these numbers."""
        decimals = re.search(r"\.(\d+)f\}", self.pattern)
        return bool(decimals and (np.abs(np.round(values, int(decimals[1])) - values) > 0).any())


class Codebook(Record):
    """What a SAS, SPSS or Stata file declares about the values of one column."""

    labels: dict[str, str] = if_set({})  # by code
    missing_texts: list[str] = if_set([])
    missing_ranges: list[tuple[float, float]] = if_set([])  # Both ends are included.

    def declares_missing(self, values: np.ndarray) -> np.ndarray:
        """Mark the numbers that stand for a missing value."""
        is_missing = np.zeros(len(values), bool)
        for low, high in self.missing_ranges:
            is_missing |= (low <= values) & (values <= high)
        return is_missing


class Notation(Record):
    """How the audit's file wrote one column. Every later file is read by this record."""

    kind: Kind
    separator: str | None = if_set()  # of that file, and empty if it is not a text file
    decimal: str | None = if_set()  # The other mark, if any, groups the digits.
    unit: str = if_set("")
    typical: float | None = if_set()  # The sizes tell 15 from 0.15, and 1,234 from 1.234.
    largest: float | None = if_set()
    fractions: bool = if_set(False)  # The numbers are percent cells as stored: 0.15 for 15%.
    ticks_a_second: float | None = if_set()  # of a stored duration, such as 1e9
    day_first: bool | None = if_set()
    first_year: int | None = if_set()  # of the hundred that two-digit years stand for
    zone: str | None = if_set()  # a name, an offset, "several", or empty for times without one
    flag_words: list[str] = if_set([])
    code_width: int | None = if_set()  # to which whole-number codes are padded with zeros
    codebook: Codebook = if_set(Codebook())
    labelled: bool = if_set(False)  # The levels are the codebook's labels.
    merges_codes: bool = if_set(False)  # as a run without notations did, such as a with A


class Feature(Record):
    """One column. In the matrix a level is its position in `levels`, a date is days since 1970."""

    name: str
    kind: Kind
    levels: list[str] = []
    integer: bool = False
    decimals: int = 0
    unit: str = ""
    formula: str | None = None
    made_of: list[str] = []  # with a formula: the free features that it rests on
    missing: int = 0
    raw: Raw | None = if_set()  # where a loaded model takes the column

    @property
    def has_levels(self) -> bool:
        return self.kind in ("categorical", "boolean")

    def value(self, code: float) -> Value:
        """A matrix entry in the user's terms."""
        if math.isnan(code):
            return None
        if self.has_levels:
            return self.levels[int(code)]
        if self.kind == "date":
            moment = EPOCH + timedelta(seconds=round(code * 86_400))
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        return float(code)

    def code(self, value: Value) -> float:
        """The inverse of `value`."""
        if value is None:
            return math.nan
        if self.has_levels:
            return float(self.levels.index(str(value)))
        if self.kind == "date":
            return (datetime.fromisoformat(str(value)) - EPOCH) / timedelta(days=1)
        return float(value)


def show(value: Value) -> str:
    if value is None:
        return MISSING
    return value if isinstance(value, str) else wording.exact(value)


class Amounts(Record):
    """A target of counts or amounts. With an exposure, `y` is a rate, and the weights hold it."""

    distribution: Family
    power: float  # the variance grows with the mean to this power
    exposure: str | None


class Schema(Record):
    """The columns of the matrix and the meaning of a prediction."""

    task: Task
    target: str
    classes: list[str]  # for a binary task: the other class, then the explained one
    features: dict[str, Feature]
    amounts: Amounts | None = if_set()
    probabilities: bool = Field(
        True, exclude=True
    )  # false for one model's view, if it gives scores

    @cached_property
    def columns(self) -> list[Feature]:
        return list(self.features.values())

    @cached_property
    def names(self) -> list[str]:
        return list(self.features)

    @cached_property
    def free(self) -> list[int]:
        """Columns that a what-if may set; derived ones follow from them."""
        return [at for at, feature in enumerate(self.columns) if feature.formula is None]

    @property
    def rules(self) -> TaskRules:
        return AMOUNTS if self.amounts else TASKS[self.task]

    @property
    def power(self) -> float:
        """Of the deviance. At 0, that is the squared error."""
        return self.amounts.power if self.amounts else 0

    @property
    def exposure(self) -> str | None:
        return self.amounts.exposure if self.amounts else None

    def as_predicted(self, target: str | None = None, exposure: str | None = None) -> str:
        """The target's name, or its rate's. The arguments are labels for those columns."""
        per = f" per unit of {exposure or self.exposure}" * bool(self.exposure)
        return (target or self.target) + per

    @property
    def score_name(self) -> str:
        return "probability" if self.probabilities else "score"

    @property
    def outputs(self) -> list[str]:
        """What each column of a prediction stands for."""
        return self.classes[self.rules.has_threshold :] or [self.target]

    def scored(self, probabilities: bool) -> Self:
        """As it is for a model that gives probabilities, or scores of its own."""
        return self.model_copy(update={"probabilities": probabilities})

    def class_name(self, name: str, target: str | None = None) -> str:
        """A class such as 1 or yes says nothing without its column."""
        vague = len(name) < 2 or name.isdigit() or name.lower() in ("yes", "no", "true", "false")
        return f"{target or self.target} = {name}" if vague else name

    def with_derived(self, names: list[str]) -> set[str]:
        """These features, and the derived ones that are made of any of them."""
        return {*names, *(one.name for one in self.columns if set(one.made_of) & set(names))}

    def importance_by_input(self, importance: dict[str, float]) -> dict[str, float]:
        """By free feature, with each derived one's importance shared equally among its inputs."""
        shares = {self.names[at]: 0.0 for at in self.free}
        for name, score in importance.items():
            for owner in (owners := self.features[name].made_of or [name]):
                shares[owner] += score / len(owners)
        return shares


class Decision(Record):
    """How a column was read, or why it was set aside."""

    column: str
    used: bool
    text: str


class LeftOut(Record):
    file: str
    reason: str
    lines: list[int]


class Part(Record):
    rows: int
    units: int
    target_mean: Number | None = None
    class_rows: list[int] = []
    first: Value = None
    last: Value = None


class Association(Record):
    features: tuple[str, str]
    strength: float
    measure: str


class DataSummary(Schema):
    rows: int
    files: list[str]
    split_method: str
    split_column: str | None
    id_column: str | None
    weight_column: str | None
    parts: dict[str, Part]
    decisions: list[Decision]
    left_out: list[LeftOut]
    associations: list[Association]
    extras: dict[str, Feature]  # not features, but needed: protected, scores, exposure, date
    id_like: list[str]  # features that look like an id, but were kept
    calendar: list[str] = if_set([])  # features that only tell the time
    date_column: str | None = if_set()  # `data.date`, or that of a split by time
    notations: dict[str, Notation] = if_set({})  # by column, for all that later files may hold

    def with_features(self, features: dict[str, Feature]) -> "DataSummary":
        """With these in the place of their namesakes."""
        own = {key: getattr(self, key) for key in type(self).model_fields}
        return DataSummary(**own | {"features": self.features | features})

    def correlated_with(self, name: str, least: float = 0.7) -> list[tuple[str, float]]:
        return [
            (pair.features[pair.features[0] == name], pair.strength)
            for pair in self.associations
            if name in pair.features and pair.strength >= least
        ]
