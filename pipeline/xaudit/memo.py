"""Values that threads share."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Made = TypeVar("Made")


class Memo:
    def __init__(self) -> None:
        self._made: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def __call__(self, key: object, make: Callable[[], Made]) -> Made:
        """Made once per process, however many stages ask at the same time."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]
