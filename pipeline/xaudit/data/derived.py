"""Features that are arithmetic on other features."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.records import Schema

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
_FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs,
    "min": np.minimum, "max": np.maximum,
}  # fmt: skip
_MAX_LENGTH = 500
Lookup = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Formula:
    inputs: frozenset[str]
    _compute: Callable[[Lookup], np.ndarray | float]

    def __call__(self, column: Lookup) -> np.ndarray:
        """Where the result is not finite, as in a division by zero, it is missing."""
        with np.errstate(all="ignore"):
            result = np.asarray(self._compute(column), float)
            return np.where(np.abs(result) <= 1e30, result, np.nan)


def parse(text: str, known: Iterable[str]) -> Formula:
    """Names that are not identifiers go in backticks."""
    known = list(known)
    quoted: dict[str, str] = {}
    inputs: set[str] = set()

    def placeholder(match: re.Match[str]) -> str:
        quoted[f"_quoted_{len(quoted)}"] = match[1]
        return next(reversed(quoted))

    def build(node: ast.expr) -> Callable[[Lookup], np.ndarray | float]:
        match node:
            case ast.Constant(value=int() | float() as value):
                return lambda column: float(value)
            case ast.Name(id=written):
                name = _resolve(quoted.get(written, written), known)
                inputs.add(name)
                return lambda column: column(name)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [node.left, node.right]
            case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [node.operand]
            case ast.Call(func=ast.Name(id=called), keywords=[]) if (
                called in _FUNCTIONS and len(node.args) == _FUNCTIONS[called].nin
            ):
                function, operands = _FUNCTIONS[called], node.args
            case _:
                raise SyntaxError
        parts = [build(operand) for operand in operands]
        return lambda column: function(*(part(column) for part in parts))

    try:
        if len(text) > _MAX_LENGTH:
            raise SyntaxError
        compute = build(ast.parse(re.sub("`([^`]*)`", placeholder, text).strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        raise ConfigError(
            f"a formula is up to {_MAX_LENGTH} characters of columns, numbers, + - * / ** and "
            f"{', '.join(_FUNCTIONS)}. Put a name with spaces or symbols in `backticks`."
        ) from None
    if not inputs:
        raise ConfigError("a formula needs at least one column.")
    return Formula(frozenset(inputs), compute)


def _resolve(name: str, known: list[str]) -> str:
    matches = [name] if name in known else [c for c in known if fold(c) == fold(name)]
    if not matches:
        raise ConfigError(f"{name!r} is not a numeric feature. {suggest(name, known)}")
    return matches[0]


class Derivations:
    """Keeps a matrix's derived columns true to their inputs."""

    def __init__(self, schema: Schema) -> None:
        self._position = {name: at for at, name in enumerate(schema.names)}
        self._formulas = {
            at: parse(feature.formula, schema.names)
            for at, feature in enumerate(schema.columns)
            if feature.formula is not None
        }

    def __bool__(self) -> bool:
        return bool(self._formulas)

    def affected_by(self, columns: Iterable[int]) -> list[int]:
        changed, affected = set(columns), []
        for at, formula in self._formulas.items():
            if any(self._position[name] in changed for name in formula.inputs):
                changed.add(at)
                affected.append(at)
        return affected

    def follow(self, X: np.ndarray, changed: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """`changed` and the derived columns that follow from it; shapes broadcast with a column."""
        values = dict(changed)
        for at in self.affected_by(changed):
            values[at] = self._formulas[at](
                lambda name: values.get(self._position[name], X[:, self._position[name]])
            )
        return values

    def refresh(self, X: np.ndarray) -> np.ndarray:
        """Recompute every derived column in place."""
        for at, formula in self._formulas.items():
            X[:, at] = formula(lambda name: X[:, self._position[name]])
        return X
