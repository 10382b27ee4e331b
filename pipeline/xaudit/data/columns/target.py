"""Reads the target: decides the task, lists its classes, and chooses the positive one.

Of two classes, the positive one is that whose probability is explained. It always comes last.
"""

from dataclasses import dataclass, field

import numpy as np

from xaudit.core import wording
from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError, suggest
from xaudit.data.columns import value_labels
from xaudit.data.columns.amounts import look_like_counts
from xaudit.data.columns.typed import TypedColumn
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.tasks import Task

MAX_CLASSES = 50
COUNTS_HINT = "If these are counts, set data.distribution to poisson."
_MOST_WHOLE_NUMBERS_AS_CLASSES = 10


@dataclass(frozen=True)
class Target:
    """The target of every row, and what it means."""

    task: Task
    classes: list[str]  # empty for a regression
    y: np.ndarray  # the number, or the position of the class; NaN where it is missing
    note: str  # how it was read, in words for the report
    # If the classes are the value labels of a SAS, SPSS or Stata file: the class of each code.
    class_of_code: dict[str, str] = field(default_factory=dict)
    may_be_counts: bool = False  # whether classes were inferred from numbers that look like counts


def read(typed: TypedColumn, task: Task | None) -> Target:
    """Return the target in this column. Without a configured `task`, its values decide the task."""
    feature = typed.feature
    distinct = np.unique(typed.values[~np.isnan(typed.values)])
    subject = f"The target {feature.name!r}"
    if len(distinct) < 2:
        content = f"only the value {feature.value(distinct[0])!r}" if len(distinct) else "no values"
        raise DataError(f"{subject} has {content}, so there is nothing to predict.")
    if feature.kind == "date" or (task == "regression" and feature.has_levels):
        raise DataError(f"{subject} is {feature.kind}, so it cannot be a regression target.")

    has_few_whole_numbers = feature.integer and len(distinct) <= _MOST_WHOLE_NUMBERS_AS_CLASSES
    suggests_classes = feature.has_levels or len(distinct) == 2 or has_few_whole_numbers
    if task == "regression" or (task is None and not suggests_classes):
        note = f"Target of a regression. {typed.note}"
        if task is None and look_like_counts(typed.values):
            note += f" {COUNTS_HINT}"
        return Target("regression", [], typed.values, note)
    return _classification_target(typed, distinct, task)


def _classification_target(typed: TypedColumn, distinct: np.ndarray, task: Task | None) -> Target:
    """Return the target whose classes are the column's `distinct` values, in their order."""
    feature = typed.feature
    subject = f"The target {feature.name!r}"
    if len(distinct) > MAX_CLASSES:
        raise DataError(
            f"{subject} has {len(distinct):,} classes; the limit is {MAX_CLASSES}. If it holds "
            "numbers, set data.task to regression."
        )
    actual_task: Task = "binary" if len(distinct) == 2 else "multiclass"
    if task not in (None, actual_task):
        raise DataError(f"{subject} has {len(distinct)} classes, so data.task cannot be {task}.")

    if feature.has_levels:
        classes = [feature.levels[int(code)] for code in distinct]
    else:
        classes = [class_of_number(number) for number in distinct]
    note = f"Target with the classes {wording.listing(classes)}."
    may_be_regression = task is None and actual_task == "multiclass" and not feature.has_levels
    may_be_counts = may_be_regression and look_like_counts(typed.values)
    if may_be_counts:
        note += f" {COUNTS_HINT}"
    elif may_be_regression:
        note += " Set data.task to regression if they are amounts."
    y = np.where(np.isnan(typed.values), np.nan, np.searchsorted(distinct, typed.values))

    class_of_code = {}
    if typed.notation and typed.notation.labelled:
        name_of_code = value_labels.level_names(typed.notation.codebook.labels)
        class_of_code = {code: name for code, name in name_of_code.items() if name in classes}
    return Target(actual_task, classes, y, note, class_of_code, may_be_counts)


def class_of_number(number: float) -> str:
    """Return the name of the class that a number in the target stands for, such as "1"."""
    return f"{number:.15g}"


def with_positive_last(target: Target, positive: str | None, is_training: np.ndarray) -> Target:
    """Return a binary target with its positive class last, and any other target unchanged.

    `positive` is the configured class, if any. The default rests only on the rows in the mask
    `is_training`, so that the test set's labels cannot influence it.
    """
    if target.task != "binary":
        if positive is not None:
            raise DataError(f"data.positive needs two classes, and this task is {target.task}.")
        return target
    position, reason = _choose_positive(target, positive, is_training)
    note = f"{target.note} The class {target.classes[position]} is explained, {reason}."
    if position == 1:
        return Target("binary", target.classes, target.y, note)
    return Target("binary", target.classes[::-1], 1 - target.y, note)


def _choose_positive(
    target: Target, configured: str | None, is_training: np.ndarray
) -> tuple[int, str]:
    """Return the position of the positive one of two classes, and the reason in words."""
    if configured is not None:
        if configured not in target.classes:
            configured = target.class_of_code.get(configured, configured)
        return find_class(configured, target.classes, "data.positive"), "as configured"
    unless = "unless data.positive names the other"
    first, second = map(fold, target.classes)
    if second in TRUE:
        return 1, unless
    if first in TRUE and second in FALSE:
        return 0, unless
    if target.class_of_code.keys() == {"0", "1"}:
        return target.classes.index(target.class_of_code["1"]), f"as it has the code 1, {unless}"
    rarer = 1 if np.mean(target.y[is_training]) <= 0.5 else 0
    return rarer, f"as the rarer one, {unless}"


def find_class(label: str, classes: list[str], source: str) -> int:
    """Return the position of the class that a label names, or raise DataError.

    The label may differ in letter case, be 1.0 for 1, or be another word for yes or no. `source`
    says where it comes from, such as a config key, and opens the error's message.
    """
    if label in classes:
        return classes.index(label)
    folded_label = fold(label)
    folded_classes = [fold(name) for name in classes]
    own_spellings = {folded_label, folded_label.removesuffix(".0")}
    # The first set that holds both the label and exactly one class decides.
    for synonyms in (own_spellings, TRUE, FALSE):
        matches = [position for position, name in enumerate(folded_classes) if name in synonyms]
        if folded_label in synonyms and len(matches) == 1:
            return matches[0]
    raise DataError(f"{source}: the target has no class {label!r}. {suggest(label, classes)}")
