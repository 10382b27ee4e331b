"""The segments that the user names under `checks.segments`, which are always tested and shown.

An entry is a column, whose levels or quarters are then the segments, or a condition such as
`Income < 100` or `Job = fixed and Age >= 60`.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo

from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.fields import ConfigSection, Many, fold
from xaudit.core.config.source import Problem
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature

_COMPARISONS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_SIGNS = "|".join(_COMPARISONS)
_CLAUSE = re.compile(rf"\s*(`[^`]+`|.+?)\s*({_SIGNS})\s*(.+?)\s*")
# An "and" joins two clauses only if another comparison follows, since a level may hold the word.
_JOINT = re.compile(rf"(?i)\s+and\s+(?=.*(?:{_SIGNS}))")


class Clause(NamedTuple):
    """One comparison of a condition."""

    column: str
    sign: str
    value: str  # as the user wrote it

    def holds(self, feature: Feature, column: np.ndarray) -> np.ndarray:
        """Return for each row whether it meets the clause. A missing value meets none."""
        is_met = _COMPARISONS[self.sign](column, parse_value(feature, self.value))
        return is_met & ~np.isnan(column)


def clauses_of(entry: str) -> list[Clause]:
    """Return the clauses of an entry that is read as a condition, or none if it is not one."""
    matches = [_CLAUSE.fullmatch(part) for part in _JOINT.split(entry)]
    if not all(matches):
        return []
    return [
        Clause(match[1].strip("`"), match[2], match[3].strip("'\""))
        for match in filter(None, matches)
    ]


def columns_of(entries: Iterable[str]) -> list[str]:
    """Return every name that may be a column which these entries are about."""
    names = []
    for entry in entries:
        names += [entry, *(clause.column for clause in clauses_of(entry))]
    return list(dict.fromkeys(names))


def _with_columns_as_spelt(entry: str, info: ValidationInfo) -> str:
    """Return an entry with its columns spelt as in the data, or raise ValueError."""
    columns = (info.context or {}).get("columns")
    if columns is None:
        return entry
    spelling = {fold(name): name for name in columns}
    if fold(entry) in spelling:
        return str(spelling[fold(entry)])
    clauses = clauses_of(entry)
    if not clauses:
        raise ValueError(
            f"{entry!r} is neither a column nor a condition such as `Income < 100`. "
            f"{suggest(entry, columns)}"
        )
    parts = []
    for column, sign, value in clauses:
        if fold(column) not in spelling:
            raise ValueError(f"there is no column {column!r}. {suggest(column, columns)}")
        name = spelling[fold(column)]
        needs_quotes = re.search(_SIGNS, name) or " and " in name.lower()
        parts.append(f"`{name}` {sign} {value}" if needs_quotes else f"{name} {sign} {value}")
    return " and ".join(parts)


class NamedSegments(ConfigSection):
    """The weak segment check's key under `checks`."""

    segments: Many[Annotated[str, AfterValidator(_with_columns_as_spelt)]] = Field(
        [],
        max_length=50,
        description="Segments that are always tested and shown: a column, for its levels or "
        "quarters, or a condition such as `Income < 100`.",
    )


def problem_with(entry: str, columns: Mapping[str, Feature]) -> str:
    """Return why an entry cannot be used with these columns, or "" if it can."""
    if entry in columns:
        return ""
    for clause in clauses_of(entry) or [Clause(entry, "=", "")]:
        feature = columns.get(clause.column)
        if feature is None:
            return f"{clause.column!r} is neither a feature nor listed under data.drop."
        if feature.has_levels and _COMPARISONS[clause.sign] not in (operator.eq, operator.ne):
            return f"the levels of {clause.column!r} have no order."
        try:
            parse_value(feature, clause.value)
        except ConfigError as error:
            return str(error)
    return ""


def problems(planning: PlanningContext[NamedSegments]) -> Iterator[Problem]:
    """Yield a problem with the config for each entry that does not suit the data."""
    columns = planning.data.extras | planning.data.features
    for position, entry in enumerate(planning.settings.segments):
        if problem := problem_with(entry, columns):
            yield ("checks", "segments", position), problem
