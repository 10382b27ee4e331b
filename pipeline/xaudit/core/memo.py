"""A thread-safe store of values that are costly to compute, and that several stages need."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    """A store that computes each value only once, however many threads ask for it at a time."""

    def __init__(self) -> None:
        self._values: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def __call__(self, key: object, make: Callable[[], Value]) -> Value:
        """Return the key's value, which `make` computes if there is none yet."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = make()
            return self._values[key]
