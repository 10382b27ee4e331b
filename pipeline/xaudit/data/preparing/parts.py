"""Gives each row of an audit its part, checks that every part is usable, and describes the parts.

The parts are train, validation, test and unlabelled, and a row's part is a value of `rows.PARTS`.
The methods of splitting are in `split`.
"""

import numpy as np

from xaudit.core.errors import DataError
from xaudit.data.columns.target import COUNTS_HINT, Target
from xaudit.data.columns.typed import TypedColumn
from xaudit.data.preparing.split import at_random, by_key, by_time
from xaudit.data.records import Part
from xaudit.data.rows import PARTS, TEST, TRAIN, UNLABELLED, Rows
from xaudit.data.settings import Split


def assign_parts(
    part_by_file: np.ndarray,
    is_labelled: np.ndarray,
    target: Target,
    split_column: TypedColumn | None,
    split: Split,
    lacks_validation: bool,
    seed: int,
) -> np.ndarray:
    """Return each row's part. Only the rows in the mask `is_labelled` are split.

    `part_by_file` is the part that each row's file is given for. A "given" split keeps those parts.
    But with `lacks_validation`, a model needs validation rows and no file has any, so they are
    drawn from the training file.
    """
    part = part_by_file.copy()
    strata = target.y if target.classes else np.zeros(len(part))
    if split.method == "given":
        if lacks_validation:
            is_training = is_labelled & (part == TRAIN)
            part[is_training] = at_random(strata[is_training], 0, split.validation, seed)
    elif split.test == 1:  # No model is trained, so all rows are test rows.
        part[is_labelled] = TEST
    elif split_column is None:
        part[is_labelled] = at_random(strata[is_labelled], split.test, split.validation, seed)
    elif split.method == "time":
        part[is_labelled] = by_time(split_column.values[is_labelled], split)
    else:  # The split is by group, or is random with an id that pins each row to its part.
        codes, group_of_row = np.unique(split_column.values[is_labelled], return_inverse=True)
        groups = [str(split_column.feature.value(code)).casefold() for code in codes]
        part[is_labelled] = by_key(groups, split, seed)[group_of_row]
    return part


def check_parts(
    part: np.ndarray, is_labelled: np.ndarray, target: Target, split: Split, needs_validation: bool
) -> None:
    """Raise DataError if a needed part is too small, lacks a class, or has a constant target."""
    is_all_test = split.test == 1  # This is the setting for an audit that trains no model.
    needed_parts = ["test"] if is_all_test else ["train", "test"]
    if needs_validation:
        needed_parts.append("validation")
    advice = f"with this {split.method} split; add rows, or change the settings under split."
    for name in needed_parts:
        y = target.y[is_labelled & (part == PARTS[name])]
        if len(y) < 2:
            raise DataError(f"The {name} part gets {len(y)} rows {advice}")
        for position, label in enumerate(target.classes):
            if position not in y:
                message = (
                    f"The class {label!r} has no row in the {name} part {advice} If it is a "
                    "misspelling, correct it."
                )
                if target.may_be_counts:
                    message += f" {COUNTS_HINT}"
                raise DataError(message)
        if np.ptp(y) == 0:
            raise DataError(f"The target has a single value in the {name} part {advice}")


def describe_parts(
    rows: Rows, class_count: int, split_times: TypedColumn | None = None
) -> dict[str, Part]:
    """Return a summary of each part that has rows, by its name.

    `class_count` is 0 for a regression. In a split by time, `split_times` has each row's time.
    """
    parts = {}
    for name, code in PARTS.items():
        is_in_part = rows.part == code
        if not is_in_part.any():
            continue
        y = rows.y[is_in_part]
        class_rows = []
        target_mean = None
        first = None
        last = None
        if code != UNLABELLED:
            if class_count:
                class_rows = np.bincount(y.astype(int), minlength=class_count).tolist()
            else:
                target_mean = np.average(y, weights=rows.weights[is_in_part])
            if split_times:
                times = split_times.values[is_in_part]
                first = split_times.feature.value(times.min())
                last = split_times.feature.value(times.max())
        parts[name] = Part(
            rows=len(y),
            units=np.count_nonzero(np.bincount(rows.clusters[is_in_part])),
            target_mean=target_mean,
            class_rows=class_rows,
            first=first,
            last=last,
        )
    return parts
