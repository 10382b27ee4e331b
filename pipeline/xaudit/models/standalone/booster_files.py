"""Opens LightGBM's and XGBoost's own files, both for trained models and for supplied ones."""

from __future__ import annotations

from typing import Any


def load_lightgbm(content: bytes) -> Any:
    """Return the booster in a LightGBM text file, whichever line ends it was saved with."""
    import lightgbm

    return lightgbm.Booster(model_str=content.replace(b"\r\n", b"\n").decode())


def load_xgboost(content: bytes) -> Any:
    """Return the booster in an XGBoost JSON file, set to predict on one thread."""
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
