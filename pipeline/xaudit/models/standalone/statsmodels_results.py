"""Reads what a statsmodels fit says of its outcome and its columns, and asks it to predict."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import numpy as np

from .opened import OpenedModel, as_list

_NAMES_OF_A_CONSTANT = ("const", "constant", "intercept", "(intercept)", "bias", "one", "ones")
# A formula turns an outcome that is no number into columns such as y[no] or C(y)[0].
_LEVEL_COLUMN = re.compile(r"""(?:[\w.]+|[CQ]\((?:\w+|'[^']*'|"[^"]*")(?:,.*)?\))\[(.*)\]""")


class StatsmodelsResults(OpenedModel):
    """The results of a fit, whether to a formula, a data frame or an array."""

    def describe(self) -> dict[str, Any]:
        model = self.model.model
        facts = {
            "estimator": type(model).__name__,
            "form": "linear",
            "coded_classes": True,
            "offset": _kind_of_offset(model),
            **_outcome_facts(model),
        }
        if hasattr(model, "formula"):
            return facts
        names = _regressor_names(self.model)
        self.constant_position = _constant_position(model, names)
        if self.constant_position is not None:
            del names[self.constant_position]
        unnamed = all(re.fullmatch(r"\d+", name) for name in names)
        unnamed = unnamed or names == [f"x{position + 1}" for position in range(len(names))]
        return {**facts, "names": None if unnamed else names, "count": len(names), "numeric": True}

    def scores(self, rows: Any) -> Any:
        """Return the mean or the probabilities. With an exposure, that is for one unit of it."""
        if not hasattr(self.model.model, "formula"):
            rows = np.asarray(rows, float)
            if self.constant_position is not None and rows.shape[1] == self.facts["count"]:
                rows = np.insert(rows, self.constant_position, 1, axis=1)
        return np.asarray(self.model.predict(rows))

    def decisions(self, rows: Any) -> None:
        """Return None, since statsmodels gives only scores, and never decides a class."""
        return


def _regressor_names(results: Any) -> list[str]:
    """Return the names of the design's columns.

    `exog_names` also lists a model's other parameters: those of zero inflation come first, and
    a dispersion or the thresholds of an ordinal model come last.
    """
    model = results.model
    # `remove_data` also removes the names, unless they were looked up, and so cached, before.
    if model.exog_names is None:
        count = len(results.params) - getattr(model, "k_extra", 0)
        constant = model.data.const_idx
        return ["const" if position == constant else str(position) for position in range(count)]
    names = [str(name) for name in model.exog_names][getattr(model, "k_inflate", 0) :]
    if model.exog is not None:
        return names[: model.exog.shape[1]]
    return names[: len(names) - getattr(model, "k_extra", 0)]


def _constant_position(model: Any, names: list[str]) -> int | None:
    """Return the position of the design's column of ones, or None if it has none.

    A name alone does not prove it, since a real regressor may be called bias.
    """
    for position, name in enumerate(names):
        if name.lower() not in _NAMES_OF_A_CONSTANT:
            continue
        if model.exog is not None:
            is_constant = bool((np.asarray(model.exog)[:, position] == 1).all())
        else:  # The data was removed. statsmodels itself calls its constant const.
            is_constant = position == getattr(model.data, "const_idx", None) or name == "const"
        if is_constant:
            return position
    return None


def _kind_of_offset(model: Any) -> str:
    """Return "offset" or "exposure" if the fit had one, even if its data has been removed."""
    for kind in ("offset", "exposure"):
        if getattr(model, kind, None) is not None or getattr(model, f"_has_{kind}", False):
            return kind
        # The discrete models have these attributes only if they were given a value.
        if type(model).__module__.startswith("statsmodels.discrete") and hasattr(model, kind):
            return kind
    return ""


def _outcome_facts(model: Any) -> dict[str, Any]:
    """Return the classes in the order of the scores, or else the name of what is predicted."""
    if hasattr(model, "_ynames_map"):  # A multinomial model.
        columns = [str(name) for _, name in sorted(model._ynames_map.items())]
        return {"classes": [_level_of(name) for name in columns], "estimator_type": "classifier"}
    if hasattr(model, "k_levels"):  # An ordinal model.
        return {"classes": as_list(model.labels), "estimator_type": "classifier"}
    outcome = None
    with suppress(AttributeError):  # `remove_data` may have removed the name.
        outcome = model.endog_names
    if not isinstance(outcome, list):
        return {"outcome": None if outcome is None else str(outcome)}
    # Of two columns, a binomial model gives the probability of the first.
    low_and_high = [str(name) for name in reversed(outcome)]
    if all(name.endswith("]") for name in low_and_high):
        return {"classes": [_level_of(name) for name in low_and_high]}
    return {"class_hints": low_and_high}


def _level_of(column: str) -> str:
    """Return the level that a column stands for, such as "no" for y[no].

    The column of an expression, such as I(y > 0)[True], is returned whole.
    """
    match = _LEVEL_COLUMN.fullmatch(column)
    return match[1] if match else column
