"""Converts between the matrix and a data frame in the user's terms, which plug-ins work with.

In the matrix, a level is its position and a date is days since 1970. The data frame has the levels
themselves, and timestamps.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import EPOCH, SECONDS_A_DAY, Feature, Schema

if TYPE_CHECKING:  # pandas is slow to load, so only the functions that need it import it.
    import pandas as pd


def to_frame(features: list[Feature], X: np.ndarray) -> "pd.DataFrame":
    """Return X [row, feature] as a data frame in the user's terms."""
    import pandas as pd

    columns = {}
    for feature, codes in zip(features, X.T):
        column = pd.Series(codes, copy=True)
        if feature.has_levels:
            column = column.map(dict(enumerate(_level_values(feature))))
        elif feature.kind == "date":
            column = pd.to_datetime((column * SECONDS_A_DAY).round(), unit="s")
        columns[feature.name] = column
    return pd.DataFrame(columns)


def to_matrix(schema: Schema, frame: "pd.DataFrame") -> np.ndarray:
    """Return a data frame as a matrix [row, feature]. The columns of derived features are NaN."""
    import pandas as pd

    X = np.full((len(frame), len(schema.columns)), np.nan)
    for position in schema.free:
        feature = schema.columns[position]
        column = frame[feature.name]
        if feature.has_levels:
            code_of = {value: code for code, value in enumerate(_level_values(feature))}
            for other_spelling in set(column.dropna()) - code_of.keys():
                code_of[other_spelling] = int(parse_value(feature, str(other_spelling)))
            column = column.astype(object).map(code_of)
        elif feature.kind == "date":
            column = (pd.to_datetime(column) - EPOCH) / pd.Timedelta(days=1)
        X[:, position] = column.to_numpy(float, na_value=np.nan)
    return X


def _level_values(feature: Feature) -> list[Any]:
    """Return the levels as booleans or numbers if they are spelt exactly so, and else as text.

    Codes such as 007 stay text, since as numbers two of them could be equal.
    """
    if [level.lower() for level in feature.levels] == ["false", "true"]:
        return [False, True]
    try:
        floats = [float(level) for level in feature.levels]
    except ValueError:
        return feature.levels
    numbers = [int(number) if number.is_integer() else number for number in floats]
    # Python writes `inf` and 1e-05 in lower case, so with `title` such levels stay text.
    is_exact = all(str(number) == level.title() for number, level in zip(numbers, feature.levels))
    return numbers if is_exact else feature.levels
