"""Finds the audit's levels in a later file's column, and adds those that are new."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.columns import as_read, value_labels
from xaudit.data.columns.column_texts import ColumnTexts
from xaudit.data.columns.column_typer import ColumnTyper, gaps_among_levels, two_letter
from xaudit.data.parsing import spellings
from xaudit.data.parsing.spellings import FALSE, TRUE, CaseMatters
from xaudit.data.reading.table import as_text
from xaudit.data.records import Feature, Notation, Plain

_LARGEST_EXACT_FLOAT = 2**53


def flags(typist: ColumnTyper, feature: Feature, notation: Notation) -> np.ndarray:
    """Return a flag by row. It may have other words than in the audit, but not further codes."""
    column = _codes_or_labels(typist, feature, notation)
    values = typist.flag(column).values
    texts = column.texts.to_pylist()
    is_foreign = np.array([spellings.flag_word(text) not in notation.flag_words for text in texts])
    merges_all = notation.merges_codes or feature.name in typist.options.types
    if is_foreign.any() and not merges_all and not spellings.are_one_flag(texts):
        column.refuse(
            is_foreign,
            "is a further code in a column that the audit read as a flag. Correct it. If it "
            "does mean yes or no, audit with data.types set to boolean for this column.",
        )
    return values


def levels(typist: ColumnTyper, feature: Feature, notation: Notation) -> tuple[Feature, np.ndarray]:
    """Return the feature with any new levels at the end, and each row's level."""
    column = _codes_or_labels(typist, feature, notation)
    verbatim = feature.name in typist.options.verbatim
    is_gap = gaps_among_levels(column, verbatim, _na_is_level(feature, notation))
    texts = column.cells.texts.filter(~is_gap).to_pylist()
    case_matters: CaseMatters = "never" if notation.merges_codes else "in codes"
    places = _match(column, texts, feature.levels, "always" if verbatim else case_matters)

    names = list(feature.levels)
    unmatched = [at for at, place in enumerate(places) if place is None]
    new_texts = [spellings.as_code(texts[at], notation.code_width) for at in unmatched]
    audited = set(names)
    new_texts = [texts[at] if new in audited else new for at, new in zip(unmatched, new_texts)]
    keys = new_texts if verbatim else spellings.level_keys(new_texts)
    place_of_key: dict[str, int] = {}
    for at, text, key in zip(unmatched, new_texts, keys):
        if key not in place_of_key:
            place_of_key[key] = len(names)
            names.append(text)
        places[at] = place_of_key[key]
    by_text = np.full(len(is_gap), np.nan)
    by_text[~is_gap] = places
    return feature.model_copy(update={"levels": names}), by_text.take(column.cells.codes)


def of_loaded_model(
    typist: ColumnTyper, feature: Feature, notation: Notation
) -> tuple[Feature, np.ndarray]:
    """Return what `levels` does, for a column whose own values a loaded model is handed.

    The model gets each value in the type that the audit's file gave it. Another spelling of a
    text is another level, since it is that to the model in production too.
    """
    raw = feature.raw
    assert raw is not None and raw.values is not None
    is_text = raw.dtype == "text"
    column = _codes_or_labels(typist, feature, notation)
    texts, codes = _untrimmed(column) if is_text and not notation.labelled else _trimmed(column)
    place_of = {_text_of(value): at for at, value in enumerate(raw.values) if value is not None}
    known: dict[str, float] = dict(place_of)
    if raw.missing is not None:
        known[_text_of(raw.missing)] = np.nan

    gaps = set(column.cells.texts.filter(column.declared_missing).to_pylist())
    if not is_text:
        gaps |= set(column.cells.texts.filter(~column.present & ~column.marked).to_pylist())
    if notation.separator or typist.table.schema is None:
        gaps |= as_read.gaps_to_pandas([text for text in texts if text and text not in known])
        gaps.add("")
    present = [text for text in texts if text is not None and (text in known or text not in gaps)]
    places = _match(column, present, list(known), "always" if is_text else "never")

    values = list(raw.values)
    names = list(feature.levels)
    known_codes = list(known.values())
    code_of_text = {}
    for text, place in zip(present, places):
        if place is None:
            value = _new_value(text, raw.dtype, notation)
            if is_text and _text_of(value) in known:
                value = text
            if _text_of(value) not in place_of:
                place_of[_text_of(value)] = len(values)
                values.append(value)
                names.append(as_read.level_name(value))
        code_of_text[text] = place_of[_text_of(value)] if place is None else known_codes[place]
    if is_text and len(values) > len(raw.values):
        _check_written_alike(typist, feature.name, notation)
    by_text = np.array([code_of_text.get(text or "", np.nan) for text in texts], float)
    by_text[[text is None for text in texts]] = np.nan
    extended = {"levels": names, "raw": raw.model_copy(update={"values": values})}
    return feature.model_copy(update=extended), by_text.take(codes)


def _codes_or_labels(typist: ColumnTyper, feature: Feature, notation: Notation) -> ColumnTexts:
    """Return the column with its value labels if the audit's levels are those, and else as codes.

    A file's own labels come before the audit's, since it may number the same levels otherwise.
    """
    name = feature.name
    cells = typist.table.columns[name]
    labels = typist.table.codebook(name).labels
    if notation.labelled:
        labels = notation.codebook.labels | labels
    elif not labels or notation.codebook.labels or not _levels_are_among(labels, feature):
        return typist.column(name)
    return typist.texts_of(name, value_labels.as_labels(cells, labels))


def _levels_are_among(labels: dict[str, str], feature: Feature) -> bool:
    """Say whether a file's labels name more of the audit's levels than its codes do."""

    def matched(texts: list[str]) -> int:
        return len(set(spellings.match_levels(texts, feature.levels, "never")) - {None})

    by_label = matched(list(set(labels.values())))
    if spellings.code_width(feature.levels) is None:
        return by_label > 0 and by_label >= matched(list(labels))
    return by_label > matched(list(labels))


def _na_is_level(feature: Feature, notation: Notation) -> bool:
    """Say whether NA is a level: it was one, or joins two-letter codes that never had a gap."""
    if "na" in map(fold, feature.levels):
        return True
    if notation.merges_codes or feature.missing or not feature.levels:
        return False
    return bool(two_letter(pa.array(feature.levels)).mean() >= 0.5)


def _match(
    column: ColumnTexts, texts: list[str], known: list[str], case_matters: CaseMatters
) -> list[int | None]:
    """Return `spellings.match_levels`, unless storing the codes as numbers has blurred them."""
    stored = column.table.stored_type(column.name)
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        check_exact(column)
        level_of_number: dict[object, str] = {}
        stored_numbers = set(map(spellings.number_in, texts)) - {None}
        for level in known:
            number = spellings.number_in(level)
            if number in stored_numbers and level_of_number.setdefault(number, level) != level:
                raise DataError(
                    f"{column.table.where(column.name)} stores its codes as numbers, so it does "
                    f"not tell {level_of_number[number]!r} from {level!r}. Store them as text."
                )
    return spellings.match_levels(texts, known, case_matters)


def check_exact(column: ColumnTexts) -> None:
    """Refuse codes that are stored as floats and are too long for that."""
    if pa.types.is_floating(column.table.stored_type(column.name)):
        rounded = np.abs(column.numbers.values(".")) > _LARGEST_EXACT_FLOAT
        if rounded.any():
            column.refuse(rounded, "is a code that has lost digits as a float. Store it as text.")


def _trimmed(column: ColumnTexts) -> tuple[list[str | None], np.ndarray]:
    return [text or None for text in column.cells.texts.to_pylist()], column.cells.codes


def _untrimmed(column: ColumnTexts) -> tuple[list[str | None], np.ndarray]:
    """Return the distinct texts as the file has them, with None for a null, and each row's."""
    table = column.table
    if not table.holds_text(column.name) or column.name in table.percent_cells:
        return _trimmed(column)
    encoded = pc.dictionary_encode(as_text(table.originals[column.name]), null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _text_of(value: Plain) -> str:
    return value if isinstance(value, str) else as_read.level_name(value)


def _new_value(text: str, dtype: str, notation: Notation) -> Plain:
    """Return a level that the audit never saw, in the type of those that it did see."""
    if dtype == "text":
        return spellings.as_code(text, notation.code_width)
    if dtype.startswith("bool") and spellings.flag_word(text) in TRUE | FALSE:
        return spellings.flag_word(text) in TRUE
    number = spellings.number_in(text)
    if number is None:
        return text
    return int(number) if number == int(number) and "float" not in dtype.lower() else float(number)


def _check_written_alike(typist: ColumnTyper, name: str, notation: Notation) -> None:
    """Refuse new dates or numbers that the model takes as text, if they are written otherwise."""
    if notation.kind not in ("date", "numeric"):
        return
    later = typist.read(name, notation.kind).notation
    assert later is not None
    same_marks = later.decimal in (None, notation.decimal) and later.unit == notation.unit
    if not (typist.table.holds_text(name) and same_marks and later.day_first == notation.day_first):
        raise DataError(
            f"{typist.table.where(name)}: the model takes these values as text, and they are not "
            "written as in the audit's file. Write them in the same way."
        )
