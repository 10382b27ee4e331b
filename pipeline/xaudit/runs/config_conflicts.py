"""Finds the keys of a config that are each valid alone, and contradict each other.

A problem is a pair of the key to blame, as a tuple such as ("split", "test"), and a message.
"""

from collections.abc import Iterator

from xaudit.analysis.schema.config import Config
from xaudit.core.config.source import Problem
from xaudit.data.settings import Data


def find_conflicts(config: Config) -> Iterator[Problem]:
    """Yield a problem for each key that contradicts another. This needs no look at the data."""
    yield from _split_conflicts(config)
    yield from _target_conflicts(config)
    yield from _amount_conflicts(config.data)
    yield from _derived_column_conflicts(config)
    if config.periods.every and not (config.data.date or config.split.method == "time"):
        yield ("periods", "every"), "periods need `data.date`, or a split by time."
    if config.explain.rows.ids and config.data.id is None:
        yield ("explain", "rows", "ids"), "picking rows by id needs `data.id`."


def _split_conflicts(config: Config) -> Iterator[Problem]:
    """Yield the problems of a split that does not suit the files, or the models to train."""
    data = config.data
    split = config.split
    if split.method == "given" and data.test is None:
        yield ("split", "method"), "a given split needs `data.test`."
    if split.method != "given" and (data.test or data.validation):
        key = "test" if data.test else "validation"
        yield ("data", key), "a file of its own needs `split.method: given` and `data.test`."

    trained_models = [name for name, model in config.models.items() if model.is_trained]
    if not trained_models:
        return
    if split.test == 1:  # `split.test` is a share, so every row is in the test set.
        yield ("split", "test"), f"this leaves no rows on which to train {trained_models[0]!r}."
    has_validation_rows = split.validation != 0 or data.validation
    if config.selection.method != "cross_validation" and not has_validation_rows:
        yield ("split", "validation"), "without validation rows, select by `cross_validation`."


def _target_conflicts(config: Config) -> Iterator[Problem]:
    """Yield a problem for each further role that the target's column is given."""
    data = config.data
    for key in ("id", "weight", "exposure", "date"):
        if getattr(data, key) == data.target:
            yield ("data", key), "this is the target."
    if data.target in data.drop:
        yield ("data", "drop"), "the target cannot be dropped."
    if config.split.column == data.target:
        yield ("split", "column"), "this is the target."


def _amount_conflicts(data: Data) -> Iterator[Problem]:
    """Yield the problems of the keys for a target of counts or amounts."""
    if data.exposure and data.exposure == data.weight:
        yield ("data", "weight"), "the exposure weights the rows already; remove this."
    if data.of_amounts and data.task not in (None, "regression"):
        yield ("data", "task"), "counts and amounts are a regression."
    is_power_set = data.tweedie_power != Data.model_fields["tweedie_power"].default
    if is_power_set and data.distribution != "tweedie":
        yield ("data", "tweedie_power"), "this needs `distribution: tweedie`."


def _derived_column_conflicts(config: Config) -> Iterator[Problem]:
    """Yield a problem for each role that is given to a column which the config itself makes.

    Such a column is a formula under `data.derived`, or a date that `data.dates` builds from its
    parts. A built date may serve as the date of the rows, or to split them.
    """
    data = config.data
    advice = "is derived, and this must be a column of the file. Add it there."
    for key in ("target", "id", "weight", "exposure"):
        column = getattr(data, key)
        if column in data.derived or column in data.dates:
            yield ("data", key), f"{column!r} {advice}"
    if data.date in data.derived:
        yield ("data", "date"), f"{data.date!r} {advice}"
    if config.split.column in data.derived:
        yield ("split", "column"), f"{config.split.column!r} {advice}"
