"""Works out what `report.mask` and `report.ids` hide, and takes it out of records.

A masked column is still used, and summaries of it are still shown. What no file of the run may do
is tie one of its values to a single row. Features that are derived from it are hidden too, since
they would give it away.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.masking import Mask
from xaudit.core.records import Record
from xaudit.data import derived
from xaudit.data.records import DataSummary

Masked = TypeVar("Masked", bound=Record)


def with_derived(columns: Iterable[str], config: Config, data: DataSummary) -> set[str]:
    """Return these columns, and every date and derived feature that is made of any of them."""
    names = set(columns)
    # An entry of `data.dates` joins columns such as year, month and day into one date.
    names |= {date for date, parts in config.data.dates.items() if names.intersection(parts)}
    # One pass is enough, since a derived feature always comes after its inputs.
    for feature in data.columns:
        if feature.formula and names & derived.parse(feature.formula, data.names).inputs:
            names.add(feature.name)
    return names


def hidden(config: Config, data: DataSummary) -> set[str]:
    """Return the columns whose values no file may tie to a row."""
    return with_derived(config.report.mask, config, data)


def mask_of(config: Config, data: DataSummary) -> Mask:
    """Return what the config hides. The mask is false if that is nothing."""
    columns = frozenset(hidden(config, data))
    return Mask(
        columns=columns,
        hides_ids=not config.report.ids or data.id_column in columns,
        hides_target=data.target in columns,
    )


def in_stored_rows(config: Config, data: DataSummary) -> set[str]:
    """Return the hidden columns that a run's stored rows would hold, apart from the ids."""
    stored = {*data.features, *data.extras, data.target, data.weight_column}
    # A split by group may go by the id. Ids are hidden by a rule of their own, so they stay out.
    if data.split_column != data.id_column:
        stored.add(data.split_column)
    return hidden(config, data) & stored


def applied(record: Masked, mask: Mask) -> Masked:
    """Return a record without what the mask hides, at any depth.

    Each record within it that has a method `masked` is replaced by what that method returns.
    """
    return _applied(record, mask) if mask else record


def _applied(value: Any, mask: Mask) -> Any:
    """Return any part of a record with the mask applied, from the innermost records outwards."""
    if isinstance(value, list):
        return [_applied(item, mask) for item in value]
    if isinstance(value, dict):
        return {key: _applied(item, mask) for key, item in value.items()}
    if not isinstance(value, Record):
        return value
    record = value.rebuilt_from({field: _applied(item, mask) for field, item in value.fields()})
    return record.masked(mask) if hasattr(record, "masked") else record
