"""Single values that a user types for a known feature: in a config or on the command line."""

import numpy as np
import pyarrow as pa

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.parsing import dates, numbers
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.records import Feature


def parse_value(feature: Feature, text: str) -> float:
    """The matrix entry for `text`. Numbers have a decimal point; dates must be unambiguous."""
    if feature.has_levels:
        return float(_level(feature, text))
    if feature.kind == "date":
        days = dates.scan([text]).days
        readings = {float(day[0]) for day in days.values() if not np.isnan(day[0])}
        if len(readings) != 1:
            raise ConfigError(f"{feature.name} needs a date such as 2024-01-31, not {text!r}.")
        return readings.pop()
    value = float(numbers.scan(pa.array([text.strip()])).values(".")[0])
    if not abs(value) <= 1e30:
        raise ConfigError(f"{feature.name} needs a number such as 1200.5, not {text!r}.")
    return value


def _level(feature: Feature, text: str) -> int:
    if text in feature.levels:
        return feature.levels.index(text)
    if feature.kind == "boolean" and fold(text) in TRUE | FALSE:
        return int(fold(text) in TRUE)
    for code, level in enumerate(feature.levels):
        if fold(level) == fold(text):
            return code
    raise ConfigError(f"{feature.name} has no level {text!r}. {suggest(text, feature.levels)}")
