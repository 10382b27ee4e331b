"""A model in its own interpreter."""

import os
import pickle
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, NoReturn

import numpy as np

from xaudit.models import standalone


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it answered with a {name}, which is not plain data")


class Remote:
    """The process lives as long as this object, and answers one question at a time."""

    def __init__(self, python: str, form: dict, content: bytes) -> None:
        self._lock, self._log = threading.Lock(), tempfile.TemporaryFile()  # noqa: SIM115
        command = [python, str(Path(standalone.__file__).with_name("serve.py"))]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": ""}
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=self._log, env=environment)
        weakref.finalize(self, _stop, self._process, self._log)
        self.facts = self._ask("open", form, content)

    def answer(
        self, question: str, specs: dict[str, dict], X: np.ndarray
    ) -> tuple[Any, list | None]:
        values, names = self._ask(question, specs, X.tobytes())
        return values if values is None else np.asarray(values), names

    def _ask(self, *question: object) -> Any:
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump(question, self._process.stdin, 4)
                self._process.stdin.flush()
                error, answer = _PlainData(self._process.stdout).load()
            except (OSError, EOFError):
                self._process.wait()
                self._log.seek(0)
                said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                error = f"its interpreter ended: {said}"
        if error:
            raise RuntimeError(error)
        return answer


def _stop(process: Popen, log: Any) -> None:
    with suppress(OSError), log, process:
        process.kill()
