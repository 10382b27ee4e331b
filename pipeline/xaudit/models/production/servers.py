"""Servers hold an opened model, and answer two questions about rows: "scores" and "decisions".

A `LocalServer` holds the model in this process. A `RemoteServer` holds it in the interpreter that
the config names under `python`, for a model that needs other versions of its libraries. Both are
given rows as xaudit's numbers, with the `specs` by which `data.file_values` turns these back into
the data file's own values.
"""

import os
import pickle
import tempfile
import threading
import weakref
from contextlib import nullcontext, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO, TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np

from xaudit.core.store import user_code
from xaudit.models import standalone
from xaudit.models.production import registry
from xaudit.models.records import Served

# The code that opens a model and rebuilds its rows needs pandas. It is imported only where it is
# used, since reading a stored run or the cache imports this module and has no use for pandas.
if TYPE_CHECKING:
    from xaudit.models.standalone.opened import OpenedModel

Question = Literal["scores", "decisions"]
# An answer has one entry per row, or is None from a model that makes no decisions. It comes with
# the names of its columns, if the model gives any.
Answer = tuple[Any, list | None]

_PICKLE_PROTOCOL = 4  # The oldest interpreter that can serve a model reads this one.


class LocalServer:
    """A model that is opened in this process."""

    def __init__(self, serving: Served, opened: "OpenedModel") -> None:
        self.serving = serving
        self.opened = opened
        self.facts = self.opened.facts
        self._lock = threading.Lock()

    def answer(self, question: Question, specs: dict[str, dict], X: np.ndarray) -> Answer:
        """Return the model's answer for the rows [row, input]."""
        from xaudit.data import file_values

        rows = file_values.frame(specs, X)
        # A function or an MLflow folder may keep state between calls, so threads take turns.
        runs_user_code = bool(self.serving.path) or self.serving.kind == "py"
        with self._lock if runs_user_code else nullcontext():
            return self.opened.answer(question, rows)


def _open_here(serving: Served, content: bytes) -> "OpenedModel":
    """Open the model whose file holds `content`."""
    from xaudit.models.production.scorecard import Scorecard
    from xaudit.models.standalone.forms import open_model
    from xaudit.models.standalone.opened import OpenedModel

    if serving.kind == "csv":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "scorecard.csv")
            path.write_bytes(content)
            scorecard = Scorecard(path, serving.scaling)
        opened = OpenedModel(scorecard, dict(serving))
        opened.facts |= scorecard.facts
        return opened
    if serving.kind == "py" and serving.path:
        with user_code.beside(Path(serving.path)):
            return open_model(dict(serving), content)
    return open_model(dict(serving), content)


class RemoteServer:
    """A model in a child process, which runs `standalone/serve.py` as long as this object lives."""

    def __init__(self, python: str, serving: Served, content: bytes) -> None:
        self._lock = threading.Lock()  # The child answers one question at a time.
        self._error_log = tempfile.TemporaryFile()  # noqa: SIM115 (`_stop` closes it)
        script = Path(standalone.__file__).with_name("serve.py")
        # The script expects its own folder at the head of `sys.path`, which PYTHONSAFEPATH omits.
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": ""}
        self._process = Popen(
            [python, str(script)], stdin=PIPE, stdout=PIPE, stderr=self._error_log, env=environment
        )
        weakref.finalize(self, _stop, self._process, self._error_log)
        self.facts = self._send("open", dict(serving), content)

    def answer(self, question: Question, specs: dict[str, dict], X: np.ndarray) -> Answer:
        """Return the model's answer for the rows [row, input]."""
        values, names = self._send(question, specs, X.tobytes())
        if values is None:
            return None, names
        return np.asarray(values), names

    def _send(self, *request: object) -> Any:
        """Return the child's reply, or raise a RuntimeError with the error that it met."""
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump(request, self._process.stdin, _PICKLE_PROTOCOL)
                self._process.stdin.flush()
                error, reply = _PlainDataUnpickler(self._process.stdout).load()
            except (OSError, EOFError):
                self._process.wait()
                error = f"its interpreter ended: {self._last_logged_line()}"
        if error:
            raise RuntimeError(error)
        return reply

    def _last_logged_line(self) -> str:
        """Return the last line that the child wrote to its standard error."""
        self._error_log.seek(0)
        log = self._error_log.read().decode(errors="replace")
        return log.strip().rpartition("\n")[2]


class _PlainDataUnpickler(pickle.Unpickler):
    """Reads only built-in values, since the child's classes may differ from those here."""

    def find_class(self, module: str, name: str) -> NoReturn:
        """Refuse to load any class."""
        raise pickle.UnpicklingError(f"it answered with a {name}, which is not plain data")


def _stop(process: Popen, error_log: IO[bytes]) -> None:
    """Kill the child process, and close its pipes and its log."""
    with suppress(OSError), error_log, process:
        process.kill()


Server = LocalServer | RemoteServer


def start_server(serving: Served, content: bytes) -> Server:
    """Open a model's file in its own interpreter if it has one, and otherwise in this process."""
    if serving.registered and not serving.path:
        folder = registry.unpack(content)
        server = start_server(serving.model_copy(update={"path": folder.name}), b"")
        weakref.finalize(server, folder.cleanup)  # The model may read its files at any time.
        return server
    if serving.python:
        return RemoteServer(serving.python, serving, content)
    return LocalServer(serving, _open_here(serving, content))
