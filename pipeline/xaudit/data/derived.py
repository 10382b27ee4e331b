"""Derived features, which are arithmetic on other features, such as `Amount / Income`.

A formula is parsed with Python's grammar, but never executed as Python: only the operators and
functions that are listed here are allowed. Whenever an explainer changes a feature, the features
that are derived from it are computed again, so that the model never sees an impossible row.
"""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.records import LARGEST_NUMBER, Schema

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
_MAX_LENGTH = 500  # This also bounds how deeply a formula can be nested.

ColumnLookup = Callable[[str], np.ndarray]  # It returns a column's values, given its name.
_Expression = Callable[[ColumnLookup], np.ndarray | float]


@dataclass(frozen=True)
class Formula:
    """A parsed formula, which is called to compute its values."""

    inputs: frozenset[str]  # the names of the columns that it reads
    _expression: _Expression

    def __call__(self, lookup: ColumnLookup) -> np.ndarray:
        """Return the formula's values. One that is not finite, as after a division by 0, is NaN."""
        with np.errstate(all="ignore"):
            values = np.asarray(self._expression(lookup), float)
            return np.where(np.abs(values) <= LARGEST_NUMBER, values, np.nan)


def parse(text: str, columns: Iterable[str]) -> Formula:
    """Return the formula in `text`, which may name `columns`, or raise ConfigError.

    A name that is not a Python identifier is written in backticks.
    """
    parser = _FormulaParser(list(columns))
    try:
        expression = parser.parse(text)
    except (SyntaxError, ValueError):
        raise ConfigError(
            f"a formula is up to {_MAX_LENGTH} characters of columns, numbers, + - * / ** and "
            f"{', '.join(_FUNCTIONS)}. Put a name with spaces or symbols in `backticks`."
        ) from None
    if not parser.inputs:
        raise ConfigError("a formula needs at least one column.")
    return Formula(frozenset(parser.inputs), expression)


class _FormulaParser:
    """Turns one formula into nested functions, and collects the columns that it reads."""

    def __init__(self, columns: list[str]) -> None:
        self.inputs: set[str] = set()
        self._columns = columns
        self._quoted_names: dict[str, str] = {}  # by the identifier that stands in for each

    def parse(self, text: str) -> _Expression:
        """Return the function that computes the formula. Raise SyntaxError if it is not allowed."""
        if len(text) > _MAX_LENGTH:
            raise SyntaxError
        as_python = re.sub("`([^`]*)`", self._identifier_for, text).strip()
        return self._compile(ast.parse(as_python, mode="eval").body)

    def _identifier_for(self, quoted: re.Match[str]) -> str:
        """Return a new identifier to stand in for a name in backticks."""
        identifier = f"_quoted_{len(self._quoted_names)}"
        self._quoted_names[identifier] = quoted[1]
        return identifier

    def _compile(self, node: ast.expr) -> _Expression:
        """Return the function that computes one node of the syntax tree."""
        match node:
            case ast.Constant(value=int() | float() as number):
                return lambda lookup: float(number)
            case ast.Name(id=identifier):
                name = self._column_named(self._quoted_names.get(identifier, identifier))
                self.inputs.add(name)
                return lambda lookup: lookup(name)
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                return self._compile_call(_OPERATORS[type(operator)], [node.left, node.right])
            case ast.UnaryOp(op=operator) if type(operator) in _OPERATORS:
                return self._compile_call(_OPERATORS[type(operator)], [node.operand])
            case ast.Call(func=ast.Name(id=called), keywords=[]) if called in _FUNCTIONS:
                return self._compile_call(_FUNCTIONS[called], node.args)
        raise SyntaxError

    def _compile_call(self, function: np.ufunc, operands: list[ast.expr]) -> _Expression:
        if len(operands) != function.nin:
            raise SyntaxError
        arguments = [self._compile(operand) for operand in operands]
        return lambda lookup: function(*(argument(lookup) for argument in arguments))

    def _column_named(self, name: str) -> str:
        """Return the column's name as the data spells it, which may be in another letter case."""
        if name in self._columns:
            return name
        for column in self._columns:
            if fold(column) == fold(name):
                return column
        raise ConfigError(f"{name!r} is not a numeric feature. {suggest(name, self._columns)}")


class Derivations:
    """The formulas of a schema, which keep a matrix's derived columns true to their inputs.

    Columns are known by their positions. A derived column always comes after its inputs.
    """

    def __init__(self, schema: Schema) -> None:
        self._position_of = {name: position for position, name in enumerate(schema.names)}
        self._formulas = {
            position: parse(feature.formula, schema.names)
            for position, feature in enumerate(schema.columns)
            if feature.formula is not None
        }

    def __bool__(self) -> bool:
        """Return whether there is any derived feature."""
        return bool(self._formulas)

    def affected_by(self, columns: Iterable[int]) -> list[int]:
        """Return the derived columns that depend on any of these columns, directly or not."""
        changed = set(columns)
        affected = []
        for position, formula in self._formulas.items():
            if any(self._position_of[name] in changed for name in formula.inputs):
                changed.add(position)
                affected.append(position)
        return affected

    def follow(self, X: np.ndarray, changed: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Return the `changed` columns, and the new values of the derived columns that they affect.

        All other columns are taken from X. Each array in `changed` must broadcast with a column.
        """
        new_values = dict(changed)

        def lookup(name: str) -> np.ndarray:
            position = self._position_of[name]
            return new_values.get(position, X[:, position])

        for position in self.affected_by(changed):
            new_values[position] = self._formulas[position](lookup)
        return new_values

    def refresh(self, X: np.ndarray) -> np.ndarray:
        """Compute every derived column of X again, in place, and return X."""
        for position, formula in self._formulas.items():
            X[:, position] = formula(lambda name: X[:, self._position_of[name]])
        return X
