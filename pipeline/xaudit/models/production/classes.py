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


def settle(
    supplied: SuppliedModel, model: ServedModel, output: np.ndarray, names: list[str] | None
) -> ModelCard:
    """Return the model's card with the order of its classes, and whether it gives probabilities.

    `output` is the model's own answer for some rows, and `names` are those of its columns.
    """
    spec = supplied.spec
    facts = supplied.facts
    classes = model.schema.classes
    gives_labels = model.gives_labels(output)
    has_one_score = output.size == len(output)
    if has_one_score and len(classes) > 2 and not gives_labels:
        raise ConfigError(f"it gives one score per row, and the target has {len(classes)} classes.")
    if not has_one_score:
        _check_one_column_per_class(supplied, classes, output, names)
    positions = _positions(supplied, classes, names, has_one_score, gives_labels)
    if sorted(positions) != list(range(len(classes))):
        raise ConfigError(f"its classes must be the target's {len(classes)}, each once.")
    labels = [str(label) for label in facts.classes or []]
    decides_codes = not labels and bool(spec.classes) and not isinstance(output.flat[0], str)
    changes = {
        "class_order": np.argsort(positions).tolist(),
        "probabilities": not gives_labels and _gives_probabilities(supplied, output),
        "served": supplied.serving.model_copy(update={"coded": decides_codes, "labels": labels}),
    }
    return model.card.model_copy(update=changes)


def are_certain(supplied: SuppliedModel, data: Schema) -> bool:
    """Return whether the config or the model's own file says what its classes mean."""
    facts = supplied.facts
    if supplied.spec.classes:
        return True
    spellings = {_plain(name) for name in data.classes}
    if facts.classes:  # The labels 0 and 1 need not mean no and yes.
        return not _are_codes(facts.classes) or spellings == set(map(_plain, facts.classes))
    return facts.outcome == data.target and spellings in ({"0", "1"}, {"false", "true"})


def _positions(
    supplied: SuppliedModel,
    classes: list[str],
    names: list[str] | None,
    has_one_score: bool,
    gives_labels: bool,
) -> list[int]:
    """Return for each of the model's classes, in its order, its position among the target's."""
    facts = supplied.facts
    labels: Sequence | None = facts.classes
    # A model's output columns can name its classes. The names of columns of scores are the data's,
    # so they serve only as hints, further down.
    columns_may_be_labels = labels is None and not supplied.spec.scores
    if columns_may_be_labels and _find_all(names or [], classes) and not has_one_score:
        labels = names
    is_named = labels is not None and not _are_codes(labels)
    named_positions = _find_all(labels or [], classes)
    if supplied.spec.classes:
        stated = [find_class(label, classes, "classes") for label in supplied.spec.classes]
        if is_named and named_positions not in (None, stated):
            raise ConfigError(f"`classes` contradicts the model's own, {labels}. Remove it.")
        return stated
    if labels is not None:
        positions = named_positions
    elif hinted := _hinted(facts.class_hints or names or [], classes):
        positions = hinted
    elif gives_labels or (has_one_score and not facts.coded_classes):
        # Decided labels need no order, and a single score is taken to be the explained class's.
        positions = list(range(len(classes)))
    else:  # The model only numbers its classes, so the target's labels must be those numbers.
        positions = _find_all(range(len(classes)), classes)
    if positions is None:
        what = f"has the classes {labels}" if is_named else "only numbers its classes"
        raise ConfigError(
            f"the model {what}. Say what they mean, in its order, such as `classes: "
            f"[{', '.join(classes)}]`."
        )
    return positions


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
        # A booster's scores are by class even if they are one against all.
        is_booster = supplied.facts.coded_classes
        is_unnamed_multiclass = names is None and len(classes) > 2
        if are_classes_named or is_booster or is_unnamed_multiclass:
            return
        # Columns that sum to 1 are probabilities by class, even if they were rounded.
        if np.allclose(columns.astype(float).sum(axis=1), 1, rtol=0, atol=0.02):
            return
    shown = ", ".join(names or map(str, range(columns.shape[1])))
    advice = "Name only that under `scores`" if supplied.spec.scores else "Name it under `output`"
    raise ConfigError(
        f"it does not say which of its outputs ({shown}) is the score. {advice}, or list them "
        "under `classes` if there is one for each class."
    )


def _gives_probabilities(supplied: SuppliedModel, output: np.ndarray) -> bool:
    """Return whether the scores lie between 0 and 1, and nothing says they are something else."""
    facts = supplied.facts
    if facts.gives or supplied.spec.scorecard or not facts.may_give_probabilities:
        return False
    values = output.astype(float)
    # Scores of only 0 and 1 are decisions, unless they come from a classifier, such as a pure tree.
    if np.isin(values, (0, 1)).all() and not facts.role:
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
