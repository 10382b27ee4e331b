"""Saves the hotel model as its owner would: bare, and in a Pipeline with a one-hot encoder."""

from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks import workloads
from benchmarks.timing import THREADS


def configs(hotel: Path, scratch: Path) -> dict[str, dict[str, Any]]:
    """Save both models and their data, and return the configs "bare" and "pipeline" for them."""
    hotel_data = workloads.hotel_data(hotel)
    target = hotel_data["target"]
    bookings = pd.read_csv(hotel).drop(columns=hotel_data["drop"]).sample(frac=1, random_state=0)
    test_rows = len(bookings) // 5
    train = bookings[test_rows:]
    data = {"target": target, "path": f"{scratch}/train.csv", "test": f"{scratch}/test.csv"}
    train.to_csv(data["path"], index=False)
    bookings[:test_rows].to_csv(data["test"], index=False)

    X = train.drop(columns=target)
    y = train[target]
    text_columns = list(X.select_dtypes(exclude="number"))
    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text_columns), remainder="passthrough"
    )
    models = {
        "bare": _new_classifier().fit(X.astype(dict.fromkeys(text_columns, "category")), y),
        "pipeline": make_pipeline(one_hot, _new_classifier()).fit(X, y),
    }
    by_name = {}
    for name, model in models.items():
        path = f"{scratch}/{name}.joblib"
        joblib.dump(model, path)
        by_name[name] = {"data": data, "models": {"m": {"path": path}}}
    return by_name


def _new_classifier() -> LGBMClassifier:
    return LGBMClassifier(n_estimators=workloads.TREES["n_estimators"], n_jobs=THREADS, verbose=-1)
