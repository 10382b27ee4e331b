"""Reads a model's file by its kind, and wraps the model in the class that knows how to ask it."""

from __future__ import annotations

import io
import pickle
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from . import mlflow_folder
from .booster_files import load_lightgbm, load_xgboost
from .boosters import CatBoostModel, LightGBMBooster, XGBoostBooster
from .onnx_session import OnnxSession
from .opened import OpenedModel
from .statsmodels_results import StatsmodelsResults
from .wrappers import package


def open_model(serving: dict, content: bytes) -> OpenedModel:
    """Return the model, ready to be asked for predictions."""
    return opened_from_object(_READERS[serving["kind"]](content, serving), serving, content)


def opened_from_object(model: Any, serving: dict, content: bytes = b"") -> OpenedModel:
    """Return a loaded object, ready to be asked. Only ONNX needs its file's `content`."""
    library = package(model)
    is_mlflow = serving["kind"] == "mlflow"
    opened: OpenedModel
    if library == "onnxruntime":
        graph_file = mlflow_folder.onnx_file(serving["path"]) if is_mlflow else content
        opened = OnnxSession(model, serving, graph_file)
    elif library == "catboost":
        opened = CatBoostModel(model, serving)
    elif library == "statsmodels":
        opened = StatsmodelsResults(model, serving)
    elif type(model).__name__ == "Booster":
        booster_class = LightGBMBooster if library == "lightgbm" else XGBoostBooster
        opened = booster_class(model, serving)
    else:
        opened = OpenedModel(model, serving)
    if is_mlflow:
        mlflow_folder.add_facts(opened)
    return opened


def _read_pickle(content: bytes, serving: dict) -> Any:
    try:
        import joblib
    except ImportError:  # A model's own interpreter need not have joblib.
        return pickle.loads(content)
    return joblib.load(io.BytesIO(content))


def _read_catboost(content: bytes, serving: dict) -> Any:
    import catboost

    return catboost.CatBoost().load_model(blob=content)


def _read_skops(content: bytes, serving: dict) -> Any:
    """Return the model in a skops file, trusting only the classes of the libraries named here."""
    import skops.io

    known = ("sklearn.", "numpy.", "scipy.", "lightgbm.", "xgboost.", "collections.")
    untrusted = skops.io.get_untrusted_types(data=content)
    return skops.io.loads(content, trusted=[name for name in untrusted if name.startswith(known)])


def _read_onnx(content: bytes, serving: dict) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _read_mlflow(content: bytes, serving: dict) -> Any:
    """Return the library's own model if MLflow gives it out, since that gives probabilities."""
    import mlflow.pyfunc

    model = mlflow.pyfunc.load_model(serving["path"])
    with suppress(NotImplementedError):
        return model.get_raw_model()
    return model


def _read_function(content: bytes, serving: dict) -> Any:
    """Run the user's Python file as a module of its own, and return its scoring function."""
    module = ModuleType(f"scoring_{abs(hash(serving['path']))}")
    module.__file__ = serving["path"]
    sys.modules[module.__name__] = module
    exec(compile(content, serving["path"], "exec"), vars(module))
    return getattr(module, serving["function"])


# Each reader returns the model, given its file's bytes and the `serving` dict.
_READERS = {
    "joblib": _read_pickle,
    "txt": lambda content, serving: load_lightgbm(content),
    "json": lambda content, serving: load_xgboost(content),
    "cbm": _read_catboost,
    "skops": _read_skops,
    "onnx": _read_onnx,
    "mlflow": _read_mlflow,
    "py": _read_function,
}
