"""Our own saved models carry their columns, levels, classes and threshold inside their file."""

import base64
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from xaudit.config.fields import fold
from xaudit.data.records import Feature, Schema
from xaudit.data.target import find_class
from xaudit.errors import ConfigError
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.records import Input, ModelCard
from xaudit.records import Record
from xaudit.store import hashing

_STAMP = re.compile(rb"xaudit-card:([A-Za-z0-9+/=]+)")


class Stamp(Record):
    card: ModelCard
    classes: list[str]
    kinds: dict[str, str]  # by feature

    @classmethod
    def of(cls, card: ModelCard, data: Schema, threshold: float | None) -> Self:
        kinds = {given.feature: data.features[given.feature].kind for given in card.inputs}
        return cls(
            card=card.model_copy(update={"threshold": threshold}), classes=data.classes, kinds=kinds
        )

    def put_in(self, content: bytes) -> bytes:
        text = f"xaudit-card:{base64.b64encode(self.model_dump_json().encode()).decode()}"
        names = [given.feature for given in self.card.inputs]
        return LIBRARIES[self.card.library].stamped(content, text, names)

    def card_for(self, data: Schema) -> ModelCard:
        """With this data's spellings of the levels, and its order of the classes."""
        inputs = []
        for given in self.card.inputs:
            feature, kind = data.features.get(given.feature), self.kinds[given.feature]
            if feature is None or feature.kind != kind:
                raise ConfigError(
                    f"the model needs the column {given.feature!r} as a feature of the kind "
                    f"{kind}. "
                    "Set that under data.types."
                )
            inputs.append(_respelt(given, feature))
        if len(self.classes) != len(data.classes):
            raise ConfigError(f"the model does not suit a {data.task} target with these classes.")
        own, threshold = self.card.class_order or range(len(self.classes)), self.card.threshold
        theirs = [find_class(label, self.classes, "its classes") for label in data.classes]
        if threshold is not None and theirs[0]:
            threshold = float(np.nextafter(1 - threshold, 1))
        changed = {"inputs": inputs, "class_order": [own[at] for at in theirs] or None}
        return self.card.model_copy(update=changed | {"threshold": threshold})


def _respelt(given: Input, feature: Feature) -> Input:
    """With each spelling in this data of the levels that it knows."""
    if not given.levels:
        return given
    codes = {level: code for code, level in enumerate(given.levels)}
    loose = {fold(level): code for level, code in codes.items() if level is not None}
    raw = feature.raw.values if feature.raw and feature.raw.values else feature.levels
    for level, value in zip(feature.levels, raw):
        if level not in codes and (code := loose.get(fold(str(value)))) is not None:
            codes[level] = code
    given_as = list(codes.values()) if given.role == "code" else None
    return given.model_copy(update={"levels": list(codes), "given_as": given_as})


def read(content: bytes, path: Path) -> Stamp | None:
    """A file from before the stamps is described by the results of the run that it lies in."""
    if found := _STAMP.search(content):
        return Stamp.model_validate_json(base64.b64decode(found[1]))
    with suppress(OSError, ValueError, KeyError, TypeError):
        results, manifest = (
            json.loads((path.parent.parent / f"{n}.json").read_bytes())
            for n in ("results", "manifest")
        )
        if manifest["hashes"][f"models/{path.name}"] == hashing.of_bytes(content):
            models = {model["file"]: model for model in results["models"].values()}
            model = models.get(path.stem) or models[results["models"][results["champion"]]["file"]]
            card = ModelCard(
                **(model["fit"] if path.stem in models else results["deployment"])["card"]
            )
            if model["type"] != "loaded":
                return Stamp.of(card, Schema(**results["data"]), model["threshold"])
    return None
