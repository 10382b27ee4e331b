"""The errors that xaudit raises on purpose, and helpers for their messages.

The command line prints each as a plain sentence, and exits with code 2 unless its class says
otherwise.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MOST_LISTED_OPTIONS = 12
_LONGEST_ERROR_LINE = 400


class XauditError(Exception):
    """Base of every error that xaudit raises on purpose."""


class ConfigError(XauditError):
    """The config, or a command's arguments, cannot be used."""


class FolderTaken(ConfigError):
    """The folder for a new run holds something else."""


class ModelChanged(ConfigError):
    """A model that was opened again is not the one that was audited."""

    def __init__(self, evidence: str) -> None:
        super().__init__(evidence)
        self.evidence = evidence

    def __str__(self) -> str:
        return (
            f"The model has changed since it was audited. {self.evidence} Restore the files, "
            "modules and library versions that it had, or audit it again."
        )


class DataError(XauditError):
    """The data cannot be audited as it stands."""


class NoRows(DataError):
    """The data has not arrived, or is empty. `xaudit monitor` then exits with code 7."""


class StorageError(XauditError):
    """A file could not be written or read. Exits with code 1."""


class Aborted(XauditError):
    """The audit hung or died where no report could be made. Exits with code 1."""


class DeliveryError(XauditError):
    """A message was not delivered to every recipient. Exits with code 5."""

    def __init__(self, text: str, delivered_to: Iterable[str] = ()) -> None:
        super().__init__(text)
        self.delivered_to = list(delivered_to)


@contextmanager
def naming_system_errors() -> Iterator[None]:
    """Turn an error of the operating system, such as a full disk, into a StorageError."""
    try:
        yield
    except BrokenPipeError:  # The reader of our output has left, as `head` does.
        raise
    except OSError as error:
        where = error.filename or "a file, which may be a temporary one"
        raise StorageError(f"Cannot use {where}: {error.strerror or error}.") from None


def suggest(word: str, options: Iterable[str]) -> str:
    """Return a sentence that offers the option closest to `word`, or else lists the first few."""
    by_folded = {option.casefold(): option for option in options}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    if len(names) > _MOST_LISTED_OPTIONS:
        names = [*names[:_MOST_LISTED_OPTIONS], "..."]
    return f"Choose from: {', '.join(names)}."


def in_one_line(error: BaseException) -> str:
    """Return an exception's type and message as one line of limited length."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_ERROR_LINE]
