"""Opens a model in any of its forms."""

from __future__ import annotations

import io
import pickle
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from . import mlflow_folder
from .boosters import CatBoostModel, LightGBMBooster, XGBoostBooster
from .onnx_session import OnnxSession
from .opened import Opened
from .statsmodels_results import StatsmodelsResults
from .wrappers import package


def open_model(form: dict, content: bytes) -> Opened:
    """Return the model, ready to be asked. `form` holds the fields of `models.records.Served`."""
    model = _READERS[form["kind"]](content, form)
    library = package(model)
    opened: Opened
    if library == "onnxruntime":
        graph_file = mlflow_folder.onnx_file(form["path"]) if form["kind"] == "mlflow" else content
        opened = OnnxSession(model, form, graph_file)
    elif library == "catboost":
        opened = CatBoostModel(model, form)
    elif library == "statsmodels":
        opened = StatsmodelsResults(model, form)
    elif type(model).__name__ == "Booster":
        opened = (LightGBMBooster if library == "lightgbm" else XGBoostBooster)(model, form)
    else:
        opened = Opened(model, form)
    if form["kind"] == "mlflow":
        mlflow_folder.add_facts(opened)
    return opened


def _unpickled(content: bytes, form: dict) -> Any:
    try:
        import joblib
    except ImportError:
        return pickle.loads(content)
    return joblib.load(io.BytesIO(content))


def _lightgbm(content: bytes, form: dict) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=content.replace(b"\r\n", b"\n").decode())


def _xgboost(content: bytes, form: dict) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))


def _catboost(content: bytes, form: dict) -> Any:
    import catboost

    return catboost.CatBoost().load_model(blob=content)


def _skops(content: bytes, form: dict) -> Any:
    import skops.io

    known = ("sklearn.", "numpy.", "scipy.", "lightgbm.", "xgboost.", "collections.")
    untrusted = skops.io.get_untrusted_types(data=content)
    return skops.io.loads(content, trusted=[name for name in untrusted if name.startswith(known)])


def _onnx(content: bytes, form: dict) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _mlflow(content: bytes, form: dict) -> Any:
    import mlflow.pyfunc

    model = mlflow.pyfunc.load_model(form["path"])
    with suppress(NotImplementedError):  # the library's own model also gives probabilities
        return model.get_raw_model()
    return model


def _function(content: bytes, form: dict) -> Any:
    module = ModuleType(f"scoring_{abs(hash(form['path']))}")
    module.__file__, sys.modules[module.__name__] = form["path"], module
    exec(compile(content, form["path"], "exec"), vars(module))
    return getattr(module, form["function"])


_READERS = {
    "joblib": _unpickled,
    "txt": _lightgbm,
    "json": _xgboost,
    "cbm": _catboost,
    "skops": _skops,
    "onnx": _onnx,
    "mlflow": _mlflow,
    "py": _function,
}
