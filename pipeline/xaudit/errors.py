"""Errors that are the user's to fix. They print as sentences, by default with exit code 2."""

from collections.abc import Iterable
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


class StorageError(XauditError):
    """A folder could not be written. Exits with code 1."""


class Aborted(XauditError):
    """The audit hung or died where no report could be made. Exits with code 1."""


class DeliveryError(XauditError):
    """The email was not delivered. Exits with code 5."""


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
