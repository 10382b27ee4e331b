"""What a plug-in imports, to add its own checks and metrics. See docs/plugins.md."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

__all__ = ["check", "metric"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def check(function: _Function) -> _Function:
    """Mark `function(audit)`, which yields `audit.finding(...)` for whatever is wrong."""
    vars(function)["xaudit_kind"] = "check"
    return function


def metric(*, better: Literal["higher", "lower"]) -> Callable[[_Function], _Function]:
    """Mark `function(y, predictions, weights)`, which returns one number."""
    if better not in ("higher", "lower"):
        raise ValueError(f'better must be "higher" or "lower", not {better!r}')

    def mark(function: _Function) -> _Function:
        vars(function).update(xaudit_kind="metric", xaudit_better=better)
        return function

    return mark
