"""Reads one value that a user types for a known feature, in a config or on the command line."""

import numpy as np
import pyarrow as pa

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.parsing import dates, numbers
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.records import LARGEST_NUMBER, Feature


def parse_value(feature: Feature, text: str) -> float:
    """Return the matrix entry for `text`: a level's position, days since 1970, or a number.

    The decimal mark is a point, and never a comma. A text that is no value of the feature, or a
    date that could be read in two ways, raises a ConfigError.
    """
    if feature.has_levels:
        return float(_level_position(feature, text))
    if feature.kind == "date":
        return _days(feature, text)
    value = float(numbers.scan(pa.array([text.strip()])).values(".")[0])
    if np.isnan(value) or abs(value) > LARGEST_NUMBER:
        raise ConfigError(f"{feature.name} needs a number such as 1200.5, not {text!r}.")
    return value


def _days(feature: Feature, text: str) -> float:
    """Return a date as days since 1970, unless its day and month could be swapped."""
    days_by_order = dates.scan([text]).utc_days
    readings = {float(days[0]) for days in days_by_order.values() if not np.isnan(days[0])}
    if len(readings) != 1:
        raise ConfigError(f"{feature.name} needs a date such as 2024-01-31, not {text!r}.")
    return readings.pop()


def _level_position(feature: Feature, text: str) -> int:
    """Return the position of a level in any letter case. A flag takes any word for yes or no."""
    if text in feature.levels:
        return feature.levels.index(text)
    if feature.kind == "boolean" and fold(text) in TRUE | FALSE:
        return int(fold(text) in TRUE)
    for position, level in enumerate(feature.levels):
        if fold(level) == fold(text):
            return position
    raise ConfigError(f"{feature.name} has no level {text!r}. {suggest(text, feature.levels)}")
