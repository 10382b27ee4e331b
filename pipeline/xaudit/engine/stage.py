"""One cached piece of work, and what it waits for."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from xaudit.engine.progress import StageTime, title
from xaudit.records import Record
from xaudit.store import hashing
from xaudit.store.cache import Arrays, key_of

Result = TypeVar("Result", bound=Record)


@dataclass(eq=False)
class Stage(Generic[Result]):
    """Once its `needs` have ended, `arguments()` says what `function` gets, or None to skip it.

    The function is first handed what all stages share. It returns a `record`, alone or with arrays.
    """

    name: str
    model: str | None
    function: Callable[..., Result | tuple[Result, Arrays]]
    record: type[Result]
    arguments: Callable[[], tuple | None] = tuple
    needs: Sequence["Stage"] = ()
    code: str = ""  # The hash of any code of the user's that it runs, which makes it fresh.
    fresh: bool = False  # it reads what no key can cover, so it is never taken from the cache
    basis: "Stage | None" = None  # one of `needs`, without which it cannot succeed
    # What the engine fills in. A stage that was skipped has no time.
    key: str = ""
    result: Result | None = None
    arrays: Arrays = field(default_factory=dict)
    time: StageTime | None = None

    @property
    def title(self) -> str:
        return title(self.model, self.name)

    def identify(self, *arguments: object) -> None:
        """Set the key from every argument, so nothing can decide a result without deciding it.

        The user's own code may read any file, so a stage that runs some is always computed.
        """
        if self.code or any(getattr(value, "runs_user_code", False) for value in arguments):
            self.fresh = True
        self.key = key_of(_described([self.function, *arguments]), self.code)


def _described(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_described, value))
    if isinstance(value, bytes):
        return hashing.of_bytes(value)
    if inspect.isfunction(value):
        return value.__module__, value.__qualname__
    return getattr(value, "cache_key", value)
