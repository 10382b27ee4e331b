"""The base of all records, and the field types that they share.

A record is a frozen pydantic model in which a result is cached and stored. It is written as strict
JSON, which has no NaN, so null stands for an undefined number.
"""

import math
from collections.abc import Callable, Iterator, Mapping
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


# An array of floats of any shape: NumPy's in memory, and nested lists on disk.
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


FORMAT: Final = 2  # the version of the file format in which runs are written
Format = Literal[1, 2]  # the versions that can be read


class Record(BaseModel):
    """An immutable result, which can be written as JSON and read back.

    JSON has no infinity, so an infinite number is written as null, and read back as NaN.
    """

    # Validators are built on first use, since a command needs only a few of the many records.
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="null", defer_build=True)

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Yield each field's name and value, and nothing that was cached from them."""
        return ((name, getattr(self, name)) for name in type(self).model_fields)

    def rebuilt_from(self, fields: Mapping[str, Any]) -> Self:
        """Return a record of this type with just these fields, unchecked and with nothing cached.

        No value is taken over from this record, so every field must be given.
        """
        construct: Any = type(self).model_construct
        return cast(Self, construct(self.model_fields_set, **fields))


class Estimate(Record):
    """A value with the ends of its 95% confidence interval."""

    value: Number
    low: Number
    high: Number

    def transformed(self, function: Callable[[float], float]) -> "Estimate":
        """Return the estimate with an increasing function applied to its value and its ends."""
        return Estimate(
            value=function(self.value), low=function(self.low), high=function(self.high)
        )
