"""A second process, for work that would wait for the GIL in a thread.

It hands over its results through a cache. So if it fails, the caller finds them missing, and does
the work itself.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen

from xaudit.errors import DataError
from xaudit.process import tune

_REFUSED = 65  # EX_DATAERR


@contextmanager
def alongside(task: Callable[[], object]) -> Iterator[None]:
    """Waits for the task at the end of the block, and raises its DataError, if any."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        message = pickle.dumps(task)
        process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    except (OSError, pickle.PicklingError, AttributeError, TypeError):  # a config may hold anything
        yield
        return
    with process:
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(message)
            yield
            printed = process.stdout.read()
            process.wait()
        finally:
            process.kill()
    if process.returncode == _REFUSED:
        raise DataError(printed.decode(errors="surrogatepass"))


def _serve() -> None:
    tune()
    try:
        pickle.load(sys.stdin.buffer)()
    except DataError as error:
        sys.stdout.buffer.write(str(error).encode(errors="surrogatepass"))
        sys.stdout.flush()
        os._exit(_REFUSED)
    os._exit(0)  # the caller would wait for every library's clean-up


if __name__ == "__main__":
    _serve()
