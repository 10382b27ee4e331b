"""The base of all records: frozen, and strict JSON in which null stands for "no number"."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)


def _to_lists(array: np.ndarray) -> Any:
    return array.tolist()


Array = Annotated[
    np.ndarray,
    PlainValidator(lambda value: np.array(value, dtype=np.float64)),
    PlainSerializer(_to_lists),
    WithJsonSchema({"type": "array", "description": "Nested arrays of numbers or null."}),
]

# A statistic that may be undefined: NaN in memory, null on disk.
Number = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    WithJsonSchema({"type": ["number", "null"]}),
]

# A cell in the user's terms: a number, a level, an ISO date, or None for missing.
Value = float | str | None


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="null", defer_build=True)


class Estimate(Record):
    """A value with its 95% bootstrap interval."""

    value: Number
    low: Number
    high: Number
