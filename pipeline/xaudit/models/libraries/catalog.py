"""Lists every model library. A new one needs its own file or folder, and an import here."""

# The imports below are the list itself, so they must be neither sorted nor removed as unused.
# ruff: noqa: F401, I001
import warnings
from typing import Any

from xaudit.models.libraries.base import Library
from xaudit.models.libraries.lightgbm import LIGHTGBM
from xaudit.models.libraries.sklearn import SKLEARN
from xaudit.models.libraries.xgboost import XGBOOST
from xaudit.models.libraries.catboost import CATBOOST
from xaudit.models.libraries.interpret import INTERPRET

_IMPORTED = [value for value in list(globals().values()) if isinstance(value, Library)]
LIBRARIES = {library.name: library for library in _IMPORTED}

# These gather `Library.types` and `Library.amount_types`, and the types that can stop early.
MODEL_TYPES: dict[str, tuple[str, str]] = {}
AMOUNT_TYPES: dict[str, str] = {}
STOPPING_TYPES: list[str] = []
for _library in _IMPORTED:
    MODEL_TYPES.update(_library.types)
    AMOUNT_TYPES.update(_library.amount_types)
    if _library.stops_early:
        STOPPING_TYPES.extend(_library.types)


def library_of(estimator: Any) -> Library:
    """Return the library of an estimator or its class. An unlisted one counts as scikit-learn."""
    package = estimator.__module__.split(".")[0]
    return LIBRARIES.get(package, SKLEARN)


def load_libraries() -> None:
    """Import the libraries that nearly every audit needs, and silence all libraries' warnings.

    The warnings that matter, such as a fit that did not converge, are stated in the report.
    """
    import lightgbm
    import sklearn.ensemble

    warnings.filterwarnings("ignore", module="|".join(LIBRARIES))
