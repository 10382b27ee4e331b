"""Run by a model's own interpreter. Only bytes, numbers, text, lists and dicts cross the pipes."""

from __future__ import annotations

import importlib
import json
import os
import pickle
import sys
from contextlib import suppress
from typing import Any


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the model prints is no answer
    import numpy as np

    columns, forms = map(importlib.import_module, ("columns", "forms"))
    sys.path.pop(0)  # the model's own modules may have these names
    del sys.modules["columns"], sys.modules["forms"]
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
                rows = columns.frame(specs, np.frombuffer(cells).reshape(-1, len(specs)))
                values, names = opened.answer(question, rows)
                answer = None if values is None else values.tolist(), names
            pickle.dump((None, answer), answers, 4)
        except Exception as error:
            pickle.dump((f"{type(error).__name__}: {error}", None), answers, 4)
        answers.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        main()
