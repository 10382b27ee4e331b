"""The script that a model's own interpreter runs, as the other end of a `RemoteServer`.

It reads pickled requests from its standard input, until that is closed:

- ("open", serving, content) opens the model, and is answered with the model's facts.
- ("scores" or "decisions", specs, cells) is answered with the values and their column names.

Each reply is a pair of an error message and an answer, of which one is None. Only bytes, numbers,
text, lists and dicts are sent, since the two interpreters may have different versions of numpy.
"""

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

_PICKLE_PROTOCOL = 4


def main() -> None:
    """Answer requests until the standard input ends, which raises an EOFError."""
    # The replies get the standard output to themselves. What the model prints goes to the log.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.path.pop(0)  # The model's own modules may have the names of those in this folder.
    import numpy as np

    forms = _import_without_xaudit("models/standalone", "forms")
    file_values = _import_without_xaudit("data", "file_values")
    opened: Any = None
    while True:
        question, *arguments = pickle.load(sys.stdin.buffer)
        try:
            if question == "open":
                serving, content = arguments
                # The user's code may import the modules that lie beside it.
                sys.path.append(os.path.dirname(serving["path"] or ""))  # noqa: PTH120
                opened = forms.open_model(serving, content)
                # The round trip through JSON turns numpy's scalars into Python's.
                answer = json.loads(json.dumps(opened.facts, default=lambda value: value.item()))
            else:
                specs, cells = arguments
                rows = file_values.frame(specs, np.frombuffer(cells).reshape(-1, len(specs)))
                values, names = opened.answer(question, rows)
                answer = (None if values is None else values.tolist(), names)
            pickle.dump((None, answer), replies, _PICKLE_PROTOCOL)
        except Exception as error:
            pickle.dump((f"{type(error).__name__}: {error}", None), replies, _PICKLE_PROTOCOL)
        replies.flush()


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
