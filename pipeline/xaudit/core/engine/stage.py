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
    None to skip the stage. The engine then calls `function(shared, *arguments)`, where `shared` is
    one object that all stages get, such as the data. The function returns an instance of `record`,
    alone or with arrays.
    """

    name: str
    model: str | None  # the name of the model that it is for, or None if it serves all
    function: Callable[..., Result | tuple[Result, Arrays]]
    record: type[Result]
    arguments: Callable[[], tuple | None] = tuple  # By default there are none.
    needs: Sequence["Stage"] = ()
    # This is a hash, and not source text. It stands in the cache key for the user's own code that
    # the stage runs, and is empty if the stage runs none.
    code: str = ""
    # Whether the stage is always computed afresh, because its cache key cannot cover all its input.
    fresh: bool = False
    # The one of `needs` whose failure fails this stage too. Failures of the others do not stop it.
    basis: "Stage | None" = None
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

        The user's own code may read any file, so a stage that runs such code is marked `fresh`.
        """
        if self.code or any(getattr(value, "runs_user_code", False) for value in arguments):
            self.fresh = True
        self.key = key_of(_identity_of([self.function, *arguments]), self.code)


def _identity_of(value: Any) -> Any:
    """Return what stands for a value in a cache key. That is its `cache_key`, if it has one."""
    if isinstance(value, list | tuple):
        return [_identity_of(item) for item in value]
    if isinstance(value, bytes):
        return hashing.of_bytes(value)
    if inspect.isfunction(value):
        return value.__module__, value.__qualname__
    return getattr(value, "cache_key", value)
