"""The decorators with which a plug-in adds its own checks and metrics. See docs/plugins.md.

They only set attributes on the function. `xaudit.runs.plugins.loading` looks for those attributes
when it loads a plug-in.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

__all__ = ["check", "metric"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def check(function: _Function) -> _Function:
    """Mark a function as a check, and return it.

    It is called as `function(audit)`, and yields `audit.finding(...)` for whatever is wrong.
    """
    vars(function)["xaudit_kind"] = "check"
    return function


def metric(*, better: Literal["higher", "lower"]) -> Callable[[_Function], _Function]:
    """Return a decorator that marks a function as a metric.

    The function is called as `function(y, predictions, weights)`, and returns one number. `better`
    says whether higher or lower values mean a better model.
    """
    if better not in ("higher", "lower"):
        raise ValueError(f'better must be "higher" or "lower", not {better!r}')

    def mark(function: _Function) -> _Function:
        vars(function).update(xaudit_kind="metric", xaudit_better=better)
        return function

    return mark
