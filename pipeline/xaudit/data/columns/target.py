"""The task, its classes, and which class is explained."""

from dataclasses import dataclass, field

import numpy as np

from xaudit.core import wording
from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError, suggest
from xaudit.data.columns import value_labels
from xaudit.data.columns.amounts import look_like_counts
from xaudit.data.columns.column_typer import Typed
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.tasks import Task

MAX_CLASSES = 50
COUNTS_HINT = "If these are counts, set data.distribution to poisson."
_WHOLE_NUMBERS_AS_CLASSES = 10


@dataclass(frozen=True)
class Target:
    task: Task
    classes: list[str]
    y: np.ndarray
    note: str
    class_of_code: dict[str, str] = field(default_factory=dict)  # for value labels


def read(typed: Typed, task: Task | None) -> Target:
    feature, values = typed.feature, typed.values
    distinct = np.unique(values[~np.isnan(values)])
    name = f"The target {feature.name!r}"
    if len(distinct) < 2:
        only = f"only the value {feature.value(distinct[0])!r}" if len(distinct) else "no values"
        raise DataError(f"{name} has {only}, so there is nothing to predict.")
    if feature.kind == "date" or (task == "regression" and feature.has_levels):
        raise DataError(f"{name} is {feature.kind}, so it cannot be a regression target.")
    few_whole = feature.integer and len(distinct) <= _WHOLE_NUMBERS_AS_CLASSES
    classified = feature.has_levels or len(distinct) == 2 or few_whole
    counts = task is None and not feature.has_levels and look_like_counts(values)
    if task == "regression" or (task is None and not classified):
        note = f"Target of a regression. {typed.note}" + f" {COUNTS_HINT}" * counts
        return Target("regression", [], values, note)
    if len(distinct) > MAX_CLASSES:
        raise DataError(
            f"{name} has {len(distinct):,} classes; the limit is {MAX_CLASSES}. If it holds "
            "numbers, set data.task to regression."
        )
    found: Task = "binary" if len(distinct) == 2 else "multiclass"
    if task not in (None, found):
        raise DataError(f"{name} has {len(distinct)} classes, so data.task cannot be {task}.")
    classes = [
        feature.levels[int(code)] if feature.has_levels else f"{code:.15g}" for code in distinct
    ]
    note = f"Target with the classes {wording.listing(classes)}."
    if task is None and found == "multiclass" and not feature.has_levels:
        note += f" {COUNTS_HINT}" if counts else " Set data.task to regression if they are amounts."
    y = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    labels = typed.notation.codebook.labels if typed.notation and typed.notation.labelled else {}
    names = value_labels.level_names(labels)
    return Target(found, classes, y, note, {c: names[c] for c in names if names[c] in classes})


def with_positive_last(target: Target, positive: str | None, training: np.ndarray) -> Target:
    """Only training rows decide the default, so the external test's labels cannot."""
    if target.task != "binary":
        if positive is not None:
            raise DataError(f"data.positive needs two classes, and this task is {target.task}.")
        return target
    if positive is not None:
        if positive not in target.classes:
            positive = target.class_of_code.get(positive, positive)
        last, why = find_class(positive, target.classes, "data.positive"), "as configured"
    elif (second := fold(target.classes[1])) in TRUE or (
        second in FALSE and fold(target.classes[0]) in TRUE
    ):
        last, why = int(second in TRUE), "unless data.positive names the other"
    elif target.class_of_code.keys() == {"0", "1"}:
        last = target.classes.index(target.class_of_code["1"])
        why = "as it has the code 1, unless data.positive names the other"
    else:
        last = int(np.mean(target.y[training]) <= 0.5)
        why = "as the rarer one, unless data.positive names the other"
    classes = target.classes if last else target.classes[::-1]
    note = f"{target.note} The class {classes[1]} is explained, {why}."
    return Target("binary", classes, target.y if last else 1 - target.y, note)


def find_class(label: str, classes: list[str], key: str) -> int:
    if label in classes:
        return classes.index(label)
    folded = [fold(name) for name in classes]
    for spellings in ({fold(label), fold(label).removesuffix(".0")}, TRUE, FALSE):
        matches = [at for at, name in enumerate(folded) if name in spellings]
        if fold(label) in spellings and len(matches) == 1:
            return matches[0]
    raise DataError(f"{key}: the target has no class {label!r}. {suggest(label, classes)}")
