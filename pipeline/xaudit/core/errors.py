"""Errors that are the user's to fix. They print as sentences, by default with exit code 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class XauditError(Exception):
    """Base of every error that xaudit raises on purpose."""


class ConfigError(XauditError):
    """The config, or a command's arguments, cannot be used."""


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
    """The data has not arrived, or is empty."""


class StorageError(XauditError):
    """A file could not be written or read. Exits with code 1."""


class Aborted(XauditError):
    """The audit hung or died where no report could be made. Exits with code 1."""


class DeliveryError(XauditError):
    """The email was not delivered to every recipient. Exits with code 5."""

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
    """A sentence that offers the closest option, or lists the first few."""
    by_folded = {option.casefold(): option for option in options}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."


def in_one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]
