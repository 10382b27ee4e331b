"""Stamps the models that xaudit saves with their columns, levels, classes and threshold.

A stamp is a JSON record inside the model's own file, where the model's library ignores it. So the
file still opens in that library, and a later audit can load it without any key in the config.
"""

import base64
import json
import re
from typing import Any, Self

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError
from xaudit.core.records import FORMAT, Format, Record
from xaudit.data.columns.target import find_class
from xaudit.data.records import Feature, Schema
from xaudit.metrics.thresholds import Threshold
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.records import Input, ModelCard

_STAMP = re.compile(rb"xaudit-card:([A-Za-z0-9+/=]+)")


class Stamp(Record):
    """All that it takes, beside the estimator, to use a saved model on other data."""

    format: Format = FORMAT
    card: ModelCard
    classes: list[str]
    kinds: dict[str, str]  # The kind of each feature that the model takes.

    @classmethod
    def of(cls, card: ModelCard, data: Schema, threshold: Threshold | None) -> Self:
        """Return the stamp of a model that was trained on this data."""
        kinds = {column.feature: data.features[column.feature].kind for column in card.inputs}
        return cls(card=card.with_threshold(threshold), classes=data.classes, kinds=kinds)

    def put_in(self, content: bytes) -> bytes:
        """Return a model's file with this stamp in a place that its library overlooks."""
        text = f"xaudit-card:{base64.b64encode(self.model_dump_json().encode()).decode()}"
        names = [column.feature for column in self.card.inputs]
        return LIBRARIES[self.card.library].add_stamp(content, text, names)

    def card_for(self, data: Schema) -> ModelCard:
        """Return the card with this data's spellings of the levels and its order of the classes."""
        inputs = [self._input_for(column, data) for column in self.card.inputs]
        if len(self.classes) != len(data.classes):
            raise ConfigError(f"the model does not suit a {data.task} target with these classes.")
        positions = [find_class(label, self.classes, "its classes") for label in data.classes]
        saved_order = self.card.class_order or range(len(self.classes))
        class_order = [saved_order[position] for position in positions] or None
        threshold = self.card.threshold
        if threshold is not None and positions[0] == 1:
            # The data explains the other class, which is decided if p < t, or 1 - p > 1 - t. A
            # threshold is inclusive, so it becomes the next float above 1 - t.
            threshold = float(np.nextafter(1 - threshold, 1))
        changes = {"inputs": inputs, "class_order": class_order, "threshold": threshold}
        return self.card.model_copy(update=changes)

    def _input_for(self, column: Input, data: Schema) -> Input:
        """Return a saved input for use on this data, which must have a feature of the same kind."""
        feature = data.features.get(column.feature)
        kind = self.kinds[column.feature]
        if feature is None or feature.kind != kind:
            raise ConfigError(
                f"the model needs the column {column.feature!r} as a feature of the kind {kind}. "
                "Set that under data.types."
            )
        return _respelt(column, feature)


def _respelt(column: Input, feature: Feature) -> Input:
    """Return an input that also knows this data's spellings of its levels.

    If the model was trained on the levels [no, yes], and this data writes YES, the result has the
    levels [no, yes, YES]. An input that gives the model a code then gives those as [0, 1, 1].
    """
    if not column.levels:
        return column
    codes = {level: code for code, level in enumerate(column.levels)}
    code_by_folded_level = {fold(level): code for level, code in codes.items() if level is not None}
    # Rows are encoded by the name of their level. But that name may have been tidied, so the match
    # with the model's levels goes by the value in the file.
    in_file = feature.raw.values if feature.raw and feature.raw.values else feature.levels
    for level, value in zip(feature.levels, in_file):
        code = code_by_folded_level.get(fold(str(value)))
        if level not in codes and code is not None:
            codes[level] = code
    given_as = list(codes.values()) if column.role == "code" else None
    return column.model_copy(update={"levels": list(codes), "given_as": given_as})


def tree_in(content: bytes) -> dict[str, Any] | None:
    """Return the parsed JSON of the stamp in a model's file, of whatever format, if it has one."""
    match = _STAMP.search(content)
    return json.loads(base64.b64decode(match[1])) if match else None
