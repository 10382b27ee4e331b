"""What an MLflow folder says beyond the model inside it: the order and types of its columns."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .opened import OpenedModel
from .wrappers import package

_TYPES = {
    "string": "text",
    "datetime": "datetime",
    "boolean": "bool",
    "integer": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
}


def onnx_file(folder: str) -> bytes:
    """Return the content of the graph in a folder of the ONNX flavour."""
    return Path(folder, _description(folder).flavors["onnx"]["data"]).read_bytes()


def add_facts(opened: OpenedModel) -> None:
    """Add to the facts of the model inside the folder what its signature and flavour say."""
    facts = opened.facts
    if package(opened.model) == "xgboost" and hasattr(opened.model, "missing"):
        # MLflow saves the model in XGBoost's own format, which omits the missing-value marker.
        facts["forgets_marker"] = True
        if opened.serving["missing"] is not None:
            opened.model.missing = opened.serving["missing"]
    schema = _description(opened.serving["path"]).get_input_schema()
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return
    names = [str(column.name) for column in schema.inputs]
    types = {
        name: _TYPES[column.type.name]
        for name, column in zip(names, schema.inputs)
        if getattr(column.type, "name", None) in _TYPES
    }
    facts["types"] = {**types, **facts.get("types", {})}
    if facts.get("names") is not None or all(name.isdigit() for name in names):
        return  # The model has its own names, or the signature only numbers its columns.
    if package(opened.model) == "statsmodels":  # `StatsmodelsResults` adds the constant itself.
        names = [name for name in names if name != "const"]
    # MLflow hands on exactly the signature's columns, in the signature's order. So those are the
    # names of MLflow's own wrapper, and of a library's model that takes as many columns.
    if package(opened.model) == "mlflow" or facts.get("count") == len(names):
        facts["names"] = names
        facts["optional"] = schema.optional_input_names()


def _description(folder: str) -> Any:
    import mlflow.models

    return mlflow.models.Model.load(folder)
