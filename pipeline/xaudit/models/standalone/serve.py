"""Run by a model's own interpreter. Only bytes, numbers, text, lists and dicts cross the pipes."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the model prints is no answer
    sys.path.pop(0)  # The model's own modules may have the names of those in this folder.
    import numpy as np

    forms = _import_without_xaudit("models/standalone", "forms")
    file_values = _import_without_xaudit("data", "file_values")
    opened: Any = None
    while True:
        question, *given = pickle.load(sys.stdin.buffer)
        try:
            if question == "open":
                sys.path.append(os.path.dirname(given[0]["path"] or ""))  # noqa: PTH120
                opened = forms.open_model(*given)
                answer = json.loads(json.dumps(opened.facts, default=lambda value: value.item()))
            else:
                specs, cells = given
                rows = file_values.frame(specs, np.frombuffer(cells).reshape(-1, len(specs)))
                values, names = opened.answer(question, rows)
                answer = None if values is None else values.tolist(), names
            pickle.dump((None, answer), answers, 4)
        except Exception as error:
            pickle.dump((f"{type(error).__name__}: {error}", None), answers, 4)
        answers.flush()


def _import_without_xaudit(folder: str, module: str) -> ModuleType:
    """Return a module of one of xaudit's folders, which is imported as a package of its own."""
    path = Path(__file__).parents[2] / folder
    package = f"_xaudit_{path.name}"
    spec = importlib.util.spec_from_file_location(package, path / "__init__.py")
    assert spec is not None
    sys.modules[package] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{package}.{module}")


if __name__ == "__main__":
    with suppress(EOFError):
        main()
