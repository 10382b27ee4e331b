"""Reads a later file's categorical column for a loaded model, which the user trained elsewhere.

Such a model is handed the file's own values, and `Feature.raw.values` holds the value of each
level. It must get each value in the type that the audit's file gave it, even if the later file has
another format. Another spelling of a text, such as North for north, is a new level, since that is
what the model would get in production too.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.errors import DataError
from xaudit.data.columns import as_read
from xaudit.data.columns.column_texts import ColumnTexts
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.later.levels import as_codes_or_labels, match_column
from xaudit.data.parsing import spellings
from xaudit.data.reading.arrow_values import as_text
from xaudit.data.records import Feature, Notation, Plain, Raw


def read_model_levels(
    typer: ColumnTyper, feature: Feature, notation: Notation
) -> tuple[Feature, np.ndarray]:
    """Return the feature with any new levels appended, and each row's position among its levels.

    `feature` and `notation` are the audit's records of the column. `typer` holds the later file.
    """
    raw = feature.raw
    assert raw is not None and raw.values is not None
    takes_text = raw.dtype == "text"
    column = as_codes_or_labels(typer, feature, notation)
    texts, text_of_row = _distinct_texts(column, keep_spaces=takes_text and not notation.labelled)

    audited = _audited_codes(raw)
    not_audited = [text for text in texts if text is not None and text not in audited]
    missing = _missing_texts(column, not_audited, takes_text, notation).difference(audited)
    present = [text for text in texts if text is not None and text not in missing]
    matches = match_column(column, present, list(audited), "always" if takes_text else "never")

    values = list(raw.values)
    audited_codes = list(audited.values())
    code_of_value = _level_positions(raw)
    code_of_text: dict[str | None, float] = {}
    for text, match in zip(present, matches):
        if match is not None:
            code_of_text[text] = audited_codes[match]
            continue
        value = _in_audited_type(text, raw.dtype, notation)
        if takes_text and value in audited:
            value = text  # The file has both 1 and 01, so padding must not merge them.
        if _as_text(value) not in code_of_value:
            code_of_value[_as_text(value)] = len(values)
            values.append(value)
        code_of_text[text] = code_of_value[_as_text(value)]

    new_levels = [as_read.level_name(value) for value in values[len(raw.values) :]]
    if takes_text and new_levels:
        _check_written_as_in_the_audit(typer, feature.name, notation)
    extended_raw = raw.model_copy(update={"values": values})
    extended = feature.model_copy(
        update={"levels": feature.levels + new_levels, "raw": extended_raw}
    )
    codes = np.array([code_of_text.get(text, np.nan) for text in texts], float)
    return extended, codes.take(text_of_row)


def _distinct_texts(column: ColumnTexts, keep_spaces: bool) -> tuple[list[str | None], np.ndarray]:
    """Return the column's distinct texts, with None for a null, and each row's position in them."""
    table = column.table
    if not keep_spaces or not table.holds_text(column.name) or column.name in table.percent_cells:
        return [text or None for text in column.cells.texts.to_pylist()], column.cells.codes
    encoded = pc.dictionary_encode(as_text(table.originals[column.name]), null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _level_positions(raw: Raw) -> dict[str, float]:
    """Return the position of each of the audit's levels, by the text of its value."""
    values = raw.values or []
    return {_as_text(value): position for position, value in enumerate(values) if value is not None}


def _audited_codes(raw: Raw) -> dict[str, float]:
    """Return the `_level_positions`, and NaN for the audit's marker of a missing value."""
    codes = _level_positions(raw)
    if raw.missing is not None:
        codes[_as_text(raw.missing)] = np.nan
    return codes


def _missing_texts(
    column: ColumnTexts, candidates: list[str], takes_text: bool, notation: Notation
) -> set[str]:
    """Return the column's texts that reach the model as a missing value.

    `candidates` are the texts that are none of the audit's values. A marker under `data.missing`
    is not missing here, since the model gets it as it is.
    """
    is_missing = column.is_missing_by_codebook
    if not takes_text:  # Among numbers, a text such as "unknown" can only be a missing value.
        is_missing = is_missing | (~column.is_present & ~column.is_declared_missing)
    missing = set(column.cells.texts.filter(is_missing).to_pylist())
    # If the audit's file was delimited text, or this file stores no types, the model gets what
    # `pandas.read_csv` would give it. That function takes texts such as NA for missing values.
    if notation.separator or column.table.schema is None:
        missing.add("")
        missing |= as_read.missing_to_pandas([text for text in candidates if text])
    return missing


def _as_text(value: Plain) -> str:
    """Return a value as a file would write it, such as "7" for 7.0."""
    return value if isinstance(value, str) else as_read.level_name(value)


def _in_audited_type(text: str, dtype: str, notation: Notation) -> Plain:
    """Return the value of a new level, in the type `dtype` of the audit's levels if it can be."""
    if dtype == "text":
        return spellings.as_code(text, notation.code_width)
    truth = spellings.truth_of(text)
    if dtype.startswith("bool") and truth is not None:
        return truth
    number = spellings.number_in(text)
    if number is None:
        return text
    if number == int(number) and "float" not in dtype.lower():
        return int(number)
    return float(number)


def _check_written_as_in_the_audit(typer: ColumnTyper, name: str, audited: Notation) -> None:
    """Raise DataError if dates or numbers that the model takes as text are written otherwise."""
    if audited.kind not in ("date", "numeric"):
        return
    later = typer.read(name, audited.kind).notation
    assert later is not None
    is_written_alike = (
        typer.table.holds_text(name)
        and later.decimal in (None, audited.decimal)
        and later.unit == audited.unit
        and later.day_first == audited.day_first
    )
    if not is_written_alike:
        raise DataError(
            f"{typer.table.place_of_column(name)}: the model takes these values as text, and they "
            "are not written as in the audit's file. Write them in the same way."
        )
