"""Between our matrix and a data frame with the user's own values."""

from typing import TYPE_CHECKING, Any

import numpy as np

from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import EPOCH, Feature, Schema

if TYPE_CHECKING:
    import pandas as pd


def as_numbers(feature: Feature) -> list[Any] | None:
    """The levels as pandas would read them, if that is not as text."""
    if [level.lower() for level in feature.levels] == ["false", "true"]:
        return [False, True]
    try:
        return [int(n) if n.is_integer() else n for n in map(float, feature.levels)]
    except ValueError:
        return None


def to_frame(features: list[Feature], X: np.ndarray) -> "pd.DataFrame":
    import pandas as pd

    columns = {}
    for feature, codes in zip(features, X.T):
        column = pd.Series(codes, copy=True)
        if feature.has_levels:
            column = column.map(dict(enumerate(_values(feature))))
        elif feature.kind == "date":
            column = pd.to_datetime((column * 86_400).round(), unit="s")
        columns[feature.name] = column
    return pd.DataFrame(columns)


def to_matrix(schema: Schema, frame: "pd.DataFrame") -> np.ndarray:
    """[row, feature], with NaN for the derived ones."""
    import pandas as pd

    X = np.full((len(frame), len(schema.columns)), np.nan)
    for at in schema.free:
        feature, column = schema.columns[at], frame[schema.names[at]]
        if feature.has_levels:
            known = {value: code for code, value in enumerate(_values(feature))}
            for value in set(column.dropna()) - known.keys():
                known[value] = int(parse_value(feature, str(value)))
            column = column.astype(object).map(known)
        elif feature.kind == "date":
            column = (pd.to_datetime(column) - EPOCH) / pd.Timedelta(days=1)
        X[:, at] = column.to_numpy(float, na_value=np.nan)
    return X


def _values(feature: Feature) -> list[Any]:
    """Codes such as 007 stay text, since as numbers two of them could be one."""
    numbers = as_numbers(feature)
    exact = numbers and list(map(str, numbers)) == [level.title() for level in feature.levels]
    return numbers if numbers and exact else feature.levels
