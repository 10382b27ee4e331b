"""The base of all records: frozen, and strict JSON in which null stands for "no number"."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Final, Literal, Self, cast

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


FORMAT: Final = 2  # of what this version stores
Format = Literal[1, 2]  # those that it can read


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="null", defer_build=True)

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Yield each field's name and value, and nothing that was cached from them."""
        return ((name, getattr(self, name)) for name in type(self).model_fields)

    def with_fields(self, fields: Mapping[str, Any]) -> Self:
        """Return a record of this type with these fields, unchecked and with nothing cached."""
        construct: Any = type(self).model_construct
        return cast(Self, construct(self.model_fields_set, **fields))


class Estimate(Record):
    """A value with its 95% bootstrap interval."""

    value: Number
    low: Number
    high: Number
