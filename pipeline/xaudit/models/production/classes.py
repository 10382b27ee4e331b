"""Settles which class of the target each output of a supplied model stands for.

The config's `classes` comes first, then the labels in the model's file, then the names of its
output columns. Where none of these names the classes, their order is assumed: a single score is
that of the explained class, and the codes 0, 1, ... are the target's labels 0, 1, ... `doubts` then
tests that assumption against the data.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, DataError
from xaudit.data.columns.target import find_class
from xaudit.data.records import Schema
from xaudit.models.model import lie_between_0_and_1
from xaudit.models.production.served import ServedModel
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.records import ModelCard

# Probabilities that were rounded to two decimals may miss a sum of 1 by this much.
_ROUNDED_SUM_TOLERANCE = 0.02


def settle(
    supplied: SuppliedModel, model: ServedModel, output: np.ndarray, names: list[str] | None
) -> ModelCard:
    """Return the model's card with the order of its classes, and whether it gives probabilities.

    `output` is the model's own answer for some rows, and `names` are those of its columns.
    """
    classes = model.schema.classes
    gives_labels = model.gives_labels(output)
    has_one_score = output.size == len(output)
    if has_one_score and len(classes) > 2 and not gives_labels:
        raise ConfigError(f"it gives one score per row, and the target has {len(classes)} classes.")
    if not has_one_score:
        _check_one_column_per_class(supplied, classes, output, names)

    # This has, for each of the model's classes in its order, the position among the target's.
    own_labels = _own_labels(supplied, classes, names, has_one_score)
    if supplied.spec.classes:
        positions = _positions_by_config(supplied.spec.classes, own_labels, classes)
    elif own_labels is not None:
        positions = _positions_by_labels(own_labels, classes)
    else:
        positions = _positions_without_labels(supplied, classes, names, has_one_score, gives_labels)
    if sorted(positions) != list(range(len(classes))):
        raise ConfigError(f"its classes must be the target's {len(classes)}, each once.")

    # If the model also decides, these two say how to read its decisions. They are the labels in its
    # file, or else, if it answers in numbers, positions in the config's `classes`.
    labels = [str(label) for label in supplied.facts.classes or []]
    coded = not labels and bool(supplied.spec.classes) and not isinstance(output.flat[0], str)
    changes = {
        # The card has the inverse of `positions`: the model's output for each class of the target.
        "class_order": np.argsort(positions).tolist(),
        "probabilities": not gives_labels and _gives_probabilities(supplied, output),
        "served": supplied.serving.model_copy(update={"coded": coded, "labels": labels}),
    }
    return model.card.model_copy(update=changes)


def are_certain(supplied: SuppliedModel, schema: Schema) -> bool:
    """Return whether the config or the model's own file says what its classes mean."""
    facts = supplied.facts
    if supplied.spec.classes:
        return True
    target_labels = {_plain(name) for name in schema.classes}
    if facts.classes:
        # Codes such as 0 and 1 say what they mean only if the target is written in those codes.
        return not _are_codes(facts.classes) or target_labels == set(map(_plain, facts.classes))
    # A model without labels may still name the column that it was fitted on. If that is this
    # target, and the target is a flag, then the model's score is for 1 or true.
    was_fitted_on_this_target = facts.outcome == schema.target
    return was_fitted_on_this_target and target_labels in ({"0", "1"}, {"false", "true"})


def _own_labels(
    supplied: SuppliedModel, classes: list[str], names: list[str] | None, has_one_score: bool
) -> Sequence | None:
    """Return the model's labels in the order of its scores, or None if it states none.

    They are in its file, or else are the names of its output columns, if each of those is a class.
    """
    if supplied.facts.classes is not None:
        return supplied.facts.classes
    # Columns of scores in the data file were named by whoever wrote the file, and not by a model.
    if supplied.spec.scores or has_one_score:
        return None
    return names if names and _find_all(names, classes) else None


def _positions_by_config(
    stated_labels: list[str], own_labels: Sequence | None, classes: list[str]
) -> list[int]:
    """Return the positions of the config's `classes`, unless the model's labels contradict them."""
    positions = [find_class(label, classes, "classes") for label in stated_labels]
    if own_labels is None or _are_codes(own_labels):
        return positions
    # Labels that the target does not have are no contradiction, since `classes` translates them.
    if _find_all(own_labels, classes) not in (None, positions):
        raise ConfigError(f"`classes` contradicts the model's own, {own_labels}. Remove it.")
    return positions


def _positions_by_labels(labels: Sequence, classes: list[str]) -> list[int]:
    """Return the positions of the model's labels, or ask for `classes` if the target lacks one."""
    positions = _find_all(labels, classes)
    if positions is None:
        what = "only numbers its classes" if _are_codes(labels) else f"has the classes {labels}"
        raise ConfigError(
            f"the model {what}. Say what they mean, in its order, such as `classes: "
            f"[{', '.join(classes)}]`."
        )
    return positions


def _positions_without_labels(
    supplied: SuppliedModel,
    classes: list[str],
    names: list[str] | None,
    has_one_score: bool,
    gives_labels: bool,
) -> list[int]:
    """Return the positions that the names of the model's outputs suggest, or the usual ones."""
    if hinted := _hinted(supplied.facts.class_hints or names or [], classes):
        return hinted
    in_target_order = list(range(len(classes)))
    if gives_labels:  # A decided label is looked up by its name, so no order is needed.
        return in_target_order
    if supplied.spec.scaling:  # The explained class is taken to be the bad one.
        return in_target_order[::-1]
    if has_one_score and not supplied.facts.coded_classes:
        return in_target_order  # The score is taken to be that of the explained class.
    # The model's scores are for the codes 0, 1, ..., so those must be the target's labels.
    return _positions_by_labels(range(len(classes)), classes)


def _check_one_column_per_class(
    supplied: SuppliedModel, classes: list[str], output: np.ndarray, names: list[str] | None
) -> None:
    """Refuse output columns that are not one per class, such as a decision beside a score."""
    if supplied.facts.classes:  # A model that lists its classes gives a column for each.
        return
    columns = output.reshape(len(output), -1)
    is_numeric = not any(isinstance(value, str) for value in columns[0])
    if is_numeric and columns.shape[1] == len(classes):
        are_classes_named = supplied.spec.classes or _hinted(names or [], classes)
        # A booster has a score for each class, even where these do not sum to 1.
        is_booster = supplied.facts.coded_classes
        is_unnamed_multiclass = names is None and len(classes) > 2
        if are_classes_named or is_booster or is_unnamed_multiclass:
            return
        # Columns that sum to 1 are probabilities by class, even if they were rounded.
        if np.allclose(columns.astype(float).sum(axis=1), 1, rtol=0, atol=_ROUNDED_SUM_TOLERANCE):
            return
    shown = ", ".join(names or map(str, range(columns.shape[1])))
    advice = "Name only that under `scores`" if supplied.spec.scores else "Name it under `output`"
    raise ConfigError(
        f"it does not say which of its outputs ({shown}) is the score. {advice}, or list them "
        "under `classes` if there is one for each class."
    )


def _gives_probabilities(supplied: SuppliedModel, output: np.ndarray) -> bool:
    """Return whether the scores lie between 0 and 1, and nothing says they are something else."""
    if supplied.spec.scaling:
        return True
    facts = supplied.facts
    are_margins_or_labels = facts.score_kind != "values"
    are_points = supplied.spec.scorecard is not None
    if are_margins_or_labels or are_points or not facts.may_give_probabilities:
        return False
    values = output.astype(float)
    # Scores of only 0 and 1 are decisions, unless they come from a classifier, such as a pure tree.
    if np.isin(values, (0, 1)).all() and facts.estimator_type != "classifier":
        return False
    return lie_between_0_and_1(values)


def _hinted(names: Sequence[str], classes: list[str]) -> list[int] | None:
    """Return the classes that columns such as p_bad and p_good, or p1 and p0, are named after."""
    positions = []
    for name in names:
        endings = [label for label in classes if _ends_with(fold(name), fold(label))]
        if endings:
            positions.append(classes.index(max(endings, key=len)))
    is_complete = len(names) == len(classes) and sorted(positions) == list(range(len(classes)))
    return positions if is_complete else None


def _ends_with(name: str, label: str) -> bool:
    """Return whether the name ends in the label as a whole word or number, perhaps in brackets.

    So p_bad and p(bad) end in "bad", but notbad does not. And p1 ends in "1", but p11 does not.
    """
    boundary = r"(?<![\d.-])" if label.isdigit() else r"(?<![^\W_])"
    return re.search(rf"{boundary}{re.escape(label)}[)\]]?$", name) is not None


def _find_all(labels: Sequence, classes: list[str]) -> list[int] | None:
    """Return the position of each label among the classes, or None if one is not among them."""
    with suppress(DataError):
        return [find_class(str(label), classes, "") for label in labels]
    return None


def _are_codes(labels: Sequence) -> bool:
    """Return whether the labels are 0, 1, and so on, in that order."""
    return [_plain(label) for label in labels] == [str(code) for code in range(len(labels))]


def _plain(label: object) -> str:
    """Return a label as text in lower case, with 1.0 written as 1."""
    return fold(str(label)).removesuffix(".0")
