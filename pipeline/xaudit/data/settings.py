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
    query: str = Field(min_length=1, description="Give it an `order by`, so that runs repeat.")


class Periods(ConfigSection):
    """How dated rows are cut into periods."""

    every: Annotated[Every | None, AnyCase] = Field(
        None, description="By default chosen from the span in an audit, and month in monitoring."
    )


class Data(ConfigSection):
    """Where the rows are, which columns have a role, and how cells are to be read."""

    # The published schema does not require `path`, since `sql` can take its place. The query's rows
    # are saved as a file, and `path` is set to that, before the config is validated.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.update(required=["target"]))

    path: Files = Field(description="A [data file](files.md), or a folder or pattern of them.")
    sql: Sql | None = None
    target: Column = Field(description="The column to predict.")
    task: Annotated[Task | None, AnyCase] = Field(None, description="Inferred from the target.")
    positive: Label | None = Field(
        None, description="The class that is explained: by default yes, true or 1, else the rarer."
    )
    distribution: Annotated[Family | None, AnyCase] = Field(
        None, description="For [counts and amounts](decisions.md#counts-and-amounts)."
    )
    exposure: Column | None = Field(
        None, description="The target is a total over this much, such as years; not a feature."
    )
    tweedie_power: float = Field(1.5, gt=1, lt=2, description="1 is Poisson, and 2 is gamma.")
    date: Column | None = Field(
        None, description="When a row happened, for results by period; not a feature."
    )
    outcome_window: str | None = Field(
        None,
        description="Such as `12 months`, `6 weeks` or `30 days`. The labels of younger rows are "
        "[not final](monitoring.md#labels).",
    )
    as_of: datetime.date | None = Field(
        None, description="When the labels were taken. By default the last date in the rows."
    )
    validation: Files | None = Field(None, description="Validation rows, for a given split.")
    test: Files | None = Field(None, description="External-test rows, for a given split.")
    unlabelled: Files | None = Field(None, description="Rows on which to train the surrogates.")
    id: Column | None = Field(None, description="Names each row, and pins it to its part.")
    weight: Column | None = Field(None, description="Sample weights.")
    drop: Many[Column] = Field([], description="Columns that are not features.")
    types: dict[Column, Annotated[Kind, AnyCase]] = Field(
        {}, description="Overrides the inferred kind, and keeps a column that looks like an id."
    )
    missing: Many[Label] = Field([], description='Further spellings of "missing".')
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
    encoding: str | None = Field(None, description="Needed unless UTF-8, UTF-16 or cp1252.")
    separator: str | None = Field(
        None, pattern=r"^[\t -~]$", description="Needed unless comma, semicolon, tab or bar."
    )
    sheet: str | None = Field(None, description="By default the one that names the target.")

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
    """How the rows are divided into training, validation and external-test rows."""

    method: Annotated[Literal["random", "group", "time", "given"], AnyCase] = Field(
        "random", description="`given` is the default when `data.test` is set."
    )
    column: Column | None = Field(None, description="The group or time column; not a feature.")
    validation: float = Field(0.2, ge=0, lt=1, description="Share of rows for validation.")
    test: float = Field(
        0.2,
        gt=0,
        le=1,
        description="Share of rows for the external test; 1 if no model is trained.",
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
