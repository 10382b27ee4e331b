"""The config's sections on the data: `data`, `split` and `periods`.

The description of each key is shown to users, in docs/config.md.
"""

import codecs
import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from xaudit.core.config.fields import AnyCase, Column, ConfigSection, Files, Label, Many
from xaudit.core.wording import count
from xaudit.data.records import Kind
from xaudit.data.tasks import Family, Task

Every = Literal["day", "week", "month", "quarter", "year"]  # a kind of period
# The form in which a loaded model takes a column: as plain "numbers", as the file's own "raw"
# values, or as "levels" even if those are numbers. Where models differ, the last in this list
# that any of them takes is used.
InputFormat = Literal["numbers", "raw", "levels"]


_LONGEST_WINDOW_IN_YEARS = 100


class Sql(ConfigSection):
    """A query that supplies the rows, in place of a file."""

    url_env: str = Field(
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        description="The environment variable that holds the SQLAlchemy URL.",
    )
    query: str = Field(
        min_length=1,
        description="The SQL query. Give it an `order by`, so that every run gets the rows in the "
        "same "
        "order.",
    )


class Periods(ConfigSection):
    """How dated rows are cut into periods."""

    every: Annotated[Every | None, AnyCase] = Field(
        None,
        description="The length of a period. By default, an audit chooses it from the span of the "
        "dates, and monitoring uses months.",
    )


class Data(ConfigSection):
    """Where the rows are, which columns have a role, and how cells are to be read."""

    # The published schema does not require `path`, since `sql` can take its place. The query's rows
    # are saved as a file, and `path` is set to that, before the config is validated.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.update(required=["target"]))

    path: Files = Field(description="A [data file](files.md), or a folder or pattern of them.")
    sql: Sql | None = None
    target: Column = Field(description="The column to predict.")
    task: Annotated[Task | None, AnyCase] = Field(
        None, description="The kind of prediction task. By default it is inferred from the target."
    )
    positive: Label | None = Field(
        None,
        description="The positive class, whose probability is explained. By default it is yes, "
        "true "
        "or 1, or else the rarer class.",
    )
    distribution: Annotated[Family | None, AnyCase] = Field(
        None,
        description="The target's distribution, for a model of [counts and "
        "amounts](decisions.md#counts-and-amounts).",
    )
    exposure: Column | None = Field(
        None,
        description="The column of the exposure over which the target was totalled, such as years "
        "insured. It is not used as a feature.",
    )
    tweedie_power: float = Field(
        1.5,
        gt=1,
        lt=2,
        description="The power of the Tweedie distribution, between 1 (Poisson) and 2 (gamma).",
    )
    date: Column | None = Field(
        None,
        description="The column that dates each row, for results by period. It is not used as a "
        "feature.",
    )
    outcome_window: str | None = Field(
        None,
        description="How long an outcome takes to be known, such as `12 months`, `6 weeks` or `30 "
        "days`. The labels of more recent rows are [not final](monitoring.md#labels).",
    )
    as_of: datetime.date | None = Field(
        None,
        description="The date on which the labels were extracted. By default it is the last date "
        "in "
        "the rows.",
    )
    validation: Files | None = Field(
        None, description="The files of the validation set, if you split the rows yourself."
    )
    test: Files | None = Field(
        None, description="The files of the test set, if you split the rows yourself."
    )
    unlabelled: Files | None = Field(
        None,
        description="Rows on which to train the surrogates, which are simple models that imitate "
        "the "
        "audited one. They need no labels.",
    )
    id: Column | None = Field(
        None,
        description="The column that identifies each row. With it, a row stays in the same part of "
        "the "
        "split when the file grows.",
    )
    weight: Column | None = Field(None, description="The column of sample weights.")
    drop: Many[Column] = Field([], description="Columns that are not features.")
    types: dict[Column, Annotated[Kind, AnyCase]] = Field(
        {},
        description="The kind of each listed column, in place of the inferred kind. Listing a "
        "column "
        "also keeps it as a feature if it looks like an id.",
    )
    missing: Many[Label] = Field(
        [], description="Further texts or numbers that stand for a missing value, such as -999."
    )
    verbatim: Many[Column] = Field(
        [], description="Text columns in which letter case matters and `NA` or `NULL` is a level."
    )
    dates: dict[str, tuple[Column, Column, Column]] = Field(
        {}, description="New date columns from `[year, month, day]` columns."
    )
    derived: dict[str, str] = Field(
        {}, description="Features computed from others, such as `load: Amount / Income`."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is 1 February.")
    first_year: int | None = Field(
        None, ge=1800, le=2100, description="The earliest year that two digits can stand for."
    )
    encoding: str | None = Field(
        None,
        description="The file's encoding. It is needed unless that is UTF-8, UTF-16 or cp1252.",
    )
    separator: str | None = Field(
        None,
        pattern=r"^[\t -~]$",
        description="The character between fields. It is needed unless that is a comma, semicolon, "
        "tab or vertical bar.",
    )
    sheet: str | None = Field(
        None,
        description="The workbook's sheet to read. By default it is the one with the target "
        "column.",
    )

    @property
    def files(self) -> dict[str, Path]:
        """Return the path of each part that has one, by the part's name."""
        paths = {
            "train": self.path,
            "validation": self.validation,
            "test": self.test,
            "unlabelled": self.unlabelled,
        }
        return {part: path for part, path in paths.items() if path}

    @property
    def of_amounts(self) -> bool:
        """Return whether the target is declared to hold counts or amounts."""
        return bool(self.distribution or self.exposure)

    @field_validator("outcome_window")
    @classmethod
    def _known_window(cls, text: str) -> str:
        """Return a length of time in the form "12 months", or raise ValueError."""
        match = re.fullmatch(r"([1-9]\d{0,3}) *(day|week|month|year)s?", text.strip().lower())
        if match is None or (match[2] == "year" and int(match[1]) > _LONGEST_WINDOW_IN_YEARS):
            raise ValueError(
                "expected a number of days, weeks, months or years, as in `12 months`."
            )
        return count(int(match[1]), match[2]).replace(",", "")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        """Return Python's own name for the encoding, or raise ValueError."""
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try utf-8 or cp1252.") from None
        return codecs.lookup(name).name


class Split(ConfigSection):
    """How the rows are divided into training, validation and test rows."""

    method: Annotated[Literal["random", "group", "time", "given"], AnyCase] = Field(
        "random",
        description="How the rows are split. `given` is the default when `data.test` is set.",
    )
    column: Column | None = Field(
        None,
        description="The column to split by, in a split by group or by time. It is not used as a "
        "feature.",
    )
    validation: float = Field(
        0.2, ge=0, lt=1, description="The share of the rows that goes to the validation set."
    )
    test: float = Field(
        0.2,
        gt=0,
        le=1,
        description="The share of the rows that goes to the test set. It is 1 if no model is "
        "trained.",
    )

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.method in ("group", "time") and self.column is None:
            raise ValueError(f"a {self.method} split needs `column`.")
        if self.method in ("random", "given") and self.column is not None:
            raise ValueError("`column` needs `method: group` or `method: time`.")
        needs_training_rows = self.test < 1  # With `test: 1`, no model is trained.
        if needs_training_rows and self.validation + self.test >= 1:
            raise ValueError("validation and test leave no rows for training.")
        return self


@dataclass(frozen=True)
class ColumnNeeds:
    """What an audit's loaded models and checks need of the columns, beyond the config's `data`."""

    extras: Sequence[str] = ()  # the columns to keep even if they are no features
    scores: Sequence[str] = ()  # the columns that hold a model's output
    forecasts: Sequence[str] = ()  # the columns that hold a forecast for the models to beat
    named: Mapping[str, InputFormat] = field(default_factory=dict)  # the models' inputs, by name
    every: InputFormat | None = None  # the format for all features, if a model names no inputs
