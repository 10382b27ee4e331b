"""The `data` settings by which a later file is read.

Four settings describe the audit's own file, and need not hold for a file that another program
wrote: `separator`, `sheet`, `decimal` and `day_first`. They are cleared for a later file.
"""

from collections.abc import Collection
from typing import Any

from xaudit.data.records import Feature
from xaudit.data.settings import Data

_KEYS_OF_THE_AUDITS_FILE = {"separator", "sheet", "decimal", "day_first"}


class LaterOptions(Data):
    """The settings for a later file, with the audit's own values as defaults of last resort."""

    audited_decimal: str | None = None
    audited_day_first: bool | None = None


def later_options(options: Data, kept: Collection[str] = ()) -> LaterOptions:
    """Return the settings without those that describe the audit's own file.

    `kept` names the keys that the user has set for the later file, which therefore stay.
    """
    settings: dict[str, Any] = dict(options)
    settings["audited_decimal"] = options.decimal
    settings["audited_day_first"] = options.day_first
    for key in _KEYS_OF_THE_AUDITS_FILE - set(kept):
        settings[key] = None
    return LaterOptions.model_construct(**settings)


def options_for(options: Data, inputs: list[Feature], kept: Collection[str] = ()) -> Data:
    """Return the `later_options` for a file that may lack the target.

    A file's header is found as the row that names `target`, so the first of the model's `inputs`
    takes the target's place. If that input is a date made of three columns, its year does.
    """
    first_input = inputs[0].name
    first_column = options.dates.get(first_input, [first_input])[0]
    return later_options(options, kept).model_copy(update={"target": first_column})
