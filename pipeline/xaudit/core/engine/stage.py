"""A stage: one cached piece of a run's work, such as fitting a model or running an explainer."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from xaudit.core.engine.progress import StageTime, title
from xaudit.core.records import Record
from xaudit.core.store import hashing
from xaudit.core.store.cache import Arrays, key_of

Result = TypeVar("Result", bound=Record)


@dataclass(eq=False)
class Stage(Generic[Result]):
    """A call of a function whose result is cached by its arguments.

    Once the stages that it `needs` have ended, `arguments()` returns the function's arguments, or
    None to skip the stage. The function is handed what all stages share, and then those. It returns
    an instance of `record`, alone or with arrays.
    """

    name: str
    model: str | None  # the name of the model that it is for, or None if it serves all
    function: Callable[..., Result | tuple[Result, Arrays]]
    record: type[Result]
    arguments: Callable[[], tuple | None] = tuple  # By default there are none.
    needs: Sequence["Stage"] = ()
    code: str = ""  # the hash of any code of the user's that it runs
    fresh: bool = False  # whether it is never taken from the cache, as its key misses some input
    basis: "Stage | None" = None  # one of `needs`, without which it cannot succeed
    # The engine fills in the rest. A stage that was skipped has no time.
    key: str = ""
    result: Result | None = None
    arrays: Arrays = field(default_factory=dict)
    time: StageTime | None = None

    @property
    def title(self) -> str:
        """Return the stage's name, after that of its model."""
        return title(self.model, self.name)

    def identify(self, *arguments: object) -> None:
        """Set the cache key from the function and all its arguments.

        The user's own code may read any file, so a stage that runs some is marked as `fresh`.
        """
        if self.code or any(getattr(value, "runs_user_code", False) for value in arguments):
            self.fresh = True
        self.key = key_of(_identity_of([self.function, *arguments]), self.code)


def _identity_of(value: Any) -> Any:
    """Return what stands for a value in a cache key. An object may offer that as `cache_key`."""
    if isinstance(value, list | tuple):
        return [_identity_of(item) for item in value]
    if isinstance(value, bytes):
        return hashing.of_bytes(value)
    if inspect.isfunction(value):
        return value.__module__, value.__qualname__
    return getattr(value, "cache_key", value)
