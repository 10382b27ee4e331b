"""Decides each column's kind from its texts, reads it, and records how it was written."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core import wording
from xaudit.core.config.fields import fold
from xaudit.data.columns import magnitudes, value_labels
from xaudit.data.columns.column_texts import NEARLY_ALL, ColumnTexts, TableTexts
from xaudit.data.columns.conventions import AuditConventions, Conventions
from xaudit.data.parsing import centuries, dates, durations, numbers, spellings, zones
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.reading.table import TICKS_A_SECOND, TextTable, flags
from xaudit.data.records import Feature, Kind, Notation
from xaudit.data.settings import Data

LARGEST = 1e30  # tree libraries work in float32
FEW_VALUES = 12
_NOT_THIS_KIND = (
    "Correct it, list it under data.missing, or set data.types to categorical for this column."
)


@dataclass(frozen=True)
class Typed:
    """A column as it was read, with its value for each row and a note for the report."""

    feature: Feature
    values: np.ndarray
    note: str
    notation: Notation | None = None  # A column that is made of others has none.


class ColumnReader(Protocol):
    """Gives the columns of `table`, each as the given kind, or else as it infers."""

    table: TextTable
    options: Data

    def read(self, name: str, kind: Kind | None = None) -> Typed: ...


class ColumnTyper:
    """Types the columns of one table. For a later file, `audited` says how the audit read them."""

    def __init__(
        self, table: TextTable, options: Data, audited: AuditConventions | None = None
    ) -> None:
        self.table = table
        self.options = options
        self._audited = audited or AuditConventions()
        texts = TableTexts(table, options.missing, self._audited.notations)
        self.column = texts.column
        self.texts_of = texts.of
        self._conventions = Conventions(table, options, self._audited, texts.column)

    def has_labels(self, name: str) -> bool:
        """Say whether the file gives the column's codes labels that can serve as its levels."""
        labels = self.table.codebook(name).labels
        return value_labels.describe_levels(self.table.columns[name], labels)

    def read(
        self, name: str, kind: Kind | None = None, *, as_written: bool = False, codes: bool = False
    ) -> Typed:
        """Return the column as `kind`, or as the kind that its cells suggest.

        `as_written` keeps the local time of dates with a zone, and `codes` ignores value labels.
        """
        column = self.column(name)
        codebook = self.table.codebook(name)
        labelled = not codes and kind not in ("numeric", "date") and self.has_labels(name)
        if labelled:
            column = self.texts_of(name, value_labels.as_labels(column.cells, codebook.labels))
        if kind is None and (name in self.table.categorical or name in self.options.verbatim):
            kind = "categorical"
        why = " as configured" if kind else ""
        if kind is None:
            kind, why = self._infer(column)
            if labelled and kind != "boolean":
                kind = "categorical"
                why = ", from the file's value labels"
        if kind == "date":
            typed = self._date(column, as_written)
        elif kind == "categorical":
            typed = self._categorical(column, codebook.labels if labelled else {})
        else:
            typed = self._numeric(column) if kind == "numeric" else self.flag(column)
        assert typed.notation is not None
        source = {"separator": self.table.separator, "codebook": codebook, "labelled": labelled}
        missing = int(np.count_nonzero(np.isnan(typed.values)))
        return Typed(
            typed.feature.model_copy(update={"missing": missing}),
            typed.values,
            f"{typed.note}{why}.",
            typed.notation.model_copy(update=source),
        )

    def flag(self, column: ColumnTexts) -> Typed:
        """Return the column as a flag, with 1 for yes."""
        texts = column.texts.to_pylist()
        words = [spellings.flag_word(text) for text in texts]
        is_known = np.array([word in TRUE | FALSE for word in words], bool)
        if not is_known.all():
            column.refuse(~is_known, "is neither yes nor no. Correct it, or change data.types.")
        truth = np.array([word in TRUE for word in words], float)
        rows_by_spelling = [Counter({"no": 0}), Counter({"yes": 0})]
        for text, value, rows in zip(texts, truth, column.counts[column.present]):
            rows_by_spelling[int(value)][text] += rows
        levels = list(map(_commonest, rows_by_spelling))
        return Typed(
            Feature(name=column.name, kind="boolean", levels=levels),
            column.spread(truth),
            f"Read as a flag: {levels[1]} or {levels[0]}",
            Notation(kind="boolean", flag_words=sorted(set(words))),
        )

    def _infer(self, column: ColumnTexts) -> tuple[Kind, str]:
        """Return the column's kind, and the end of a sentence that says why, if that is needed."""
        few = len(column.texts) <= FEW_VALUES
        words = set(pc.utf8_lower(column.texts).to_pylist()) if few else set()
        if words & TRUE and words & FALSE and words <= TRUE | FALSE:
            if not spellings.are_one_flag(words):
                return "categorical", "; to merge them into one flag, set data.types to boolean"
            third_answer = column.among(["none", "unknown"]) & ~column.absent
            return "categorical" if third_answer.any() and words != {"0", "1"} else "boolean", ""
        if column.dates and column.share(column.dates.dated) >= NEARLY_ALL:
            return "date", ""
        if not few and column.share(durations.marked(column.texts)) >= NEARLY_ALL:
            return "numeric", ""
        return self._infer_from_numbers(column, few)

    def _infer_from_numbers(self, column: ColumnTexts, few: bool) -> tuple[Kind, str]:
        scan = column.numbers
        infinite = column.among(["inf", "-inf", "+inf", "infinity", "-infinity"])[column.present]
        share = column.share(scan.numeric | infinite)
        change = f"; to read numbers, set data.types to numeric for {column.name!r}"
        if share < NEARLY_ALL or (share < 1 and few):
            return "categorical", f", as only some cells are numbers{change}" if share > 0.5 else ""
        if scan.codes():
            return "categorical", f", since as numbers they would lose digits{change}"
        units = scan.distinct_units()
        if len(units) > 1 or (few and scan.attached.any()):
            shown = wording.listing(units, most=4)
            return "categorical", "" if few else f", as the numbers come with {shown}{change}"
        if share < 1 and any(unit.isalpha() for unit in units):
            odd = column.texts[int(np.argmin(scan.numeric))].as_py()
            return "categorical", f", as cells such as {odd[:40]!r} hold no number{change}"
        return "numeric", ""

    def _numeric(self, column: ColumnTexts) -> Typed:
        if (timed := durations.marked(column.texts)).any():
            return self._duration(column, timed)
        scan = column.numbers
        if not scan.numeric.all():
            infinite = flags(pc.match_substring_regex(column.texts, "(?i)^[-+]?inf"))
            if infinite.any():
                column.refuse(infinite, "is infinite. Correct it, or list it under data.missing.")
            column.refuse(~scan.numeric, f"is not a number. {_NOT_THIS_KIND}")
        mark = self._conventions.decimal_mark(column)
        if not scan.fits[mark].all():
            column.refuse(
                ~scan.fits[mark],
                f"is not a number with the decimal mark {mark!r}, which the rest of the column, "
                "the audit's file or data.decimal uses.",
            )
        values = scan.values(mark)
        if (too_large := np.abs(values) > LARGEST).any():
            column.refuse(too_large, f"is beyond ±{LARGEST:g}, so in effect infinite.")
        units = scan.distinct_units()
        if "%" in units and (bare := (scan.units == "") & (values != 0)).any():
            column.refuse(bare, "has no percent sign, unlike other cells. Write them all one way.")
        note = f"Read as numbers in {wording.listing(units)}" if units else "Read as numbers"
        # The point of a stored number says nothing of how the source writes numbers as text.
        is_written = self.table.holds_text(column.name) and not self.table.from_workbook
        shows_mark = (is_written or mark == ",") and scan.has_mark().any()
        if shows_mark and mark == ",":
            note += " with a decimal comma"
        typed = _of_numbers(column, values, units[0] if len(units) == 1 else "", note)
        stored = self.table.stored_type(column.name)
        if pa.types.is_duration(stored):
            typed = with_notation(typed, ticks_a_second=TICKS_A_SECOND[stored.unit])
        return with_notation(typed, decimal=mark if shows_mark else None)

    def _duration(self, column: ColumnTexts, timed: np.ndarray) -> Typed:
        seconds = np.full(len(timed), np.nan)
        seconds[timed] = durations.seconds(column.texts.filter(timed))
        if np.isnan(seconds).any():
            mostly = column.share(timed) > 0.5
            column.refuse(
                np.isnan(seconds) if mostly else timed,
                f"is not a {'duration' if mostly else 'number'}, unlike the rest. Correct it, or "
                "list it under data.missing.",
            )
        return _of_numbers(column, seconds, "s", "Read as a duration or time of day, in seconds")

    def _date(self, column: ColumnTexts, as_written: bool) -> Typed:
        audited = self._audited.notations.get(column.name)
        scan = self._scan_dates(column, audited)
        day_first = self._conventions.day_first(column, scan)
        order = "day-first" if day_first else "month-first"
        times = scan.written[bool(day_first)]
        if np.isnan(times).any():
            complaint = f"is not {order}, unlike the rest, the audit's file or data.day_first."
            column.refuse(np.isnan(times), complaint)
        if as_written:
            days = zones.as_written(times, scan.offsets, audited)
        else:
            days = zones.as_feature(times, scan.offsets, audited, self.table.where(column.name))
        feature = Feature(name=column.name, kind="date", integer=bool((days % 1 == 0).all()))
        note = "Read as dates" if day_first is None else f"Read as dates, {order}"
        if len(days):
            note += f", from {feature.value(days.min())} to {feature.value(days.max())}"
        if len(scan.short_years) and self.options.first_year is None:
            note += "; data.first_year sets the century of the two-digit years"
        stored_zone = getattr(self.table.stored_type(column.name), "tz", None)
        notation = Notation(
            kind="date",
            day_first=day_first,
            first_year=centuries.window_around(days),
            zone=stored_zone or zones.name_of(scan.offsets),
        )
        return Typed(feature, column.spread(days), note, notation)

    def _scan_dates(self, column: ColumnTexts, audited: Notation | None) -> dates.DateScan:
        """Return the readings of a column that is known to hold dates, in the right century."""
        first_year = self.options.first_year or (audited.first_year if audited else None)
        texts = column.texts.to_pylist()
        scan = column.dates
        if scan is None or not scan.dated.all():
            texts = dates.spelt_out(texts, self.table.from_workbook, first_year)
            scan = dates.scan(texts, known_to_be_dates=True)
        if not scan.dated.all():
            column.refuse(~scan.dated, f"is not a date. {_NOT_THIS_KIND}")
        if not len(scan.short_years):
            return scan
        first_year = first_year or centuries.first_year_for(scan.short_years, column.name)
        if scan.suits(first_year):
            return scan
        return dates.scan(texts, first_year, known_to_be_dates=True)

    def _categorical(self, column: ColumnTexts, labels: dict[str, str]) -> Typed:
        verbatim = column.name in self.options.verbatim
        absent = gaps_among_levels(column, verbatim, column.share(two_letter(column.texts)) >= 0.2)
        present = np.flatnonzero(~absent)
        texts = column.cells.texts.take(present).to_pylist()
        keys = texts if verbatim else spellings.level_keys(texts)
        varied = len(set(keys)) < len(keys)
        rows_by_spelling: dict[str, Counter[str]] = defaultdict(Counter)
        for at, text, key in zip(present.tolist(), texts, keys):
            rows_by_spelling[key][text] += column.counts[at] if varied else 1
        ordered = spellings.in_natural_order(rows_by_spelling)
        if labels:  # The codes carry the order of a scale.
            rank = {fold(name): at for at, name in enumerate(value_labels.in_code_order(labels))}
            ordered.sort(key=lambda key: rank.get(fold(key), len(rank)))
        position = {key: float(at) for at, key in enumerate(ordered)}
        values = np.full(len(absent), np.nan)
        values[present] = [position[key] for key in keys]
        levels = [_commonest(rows_by_spelling[key]) for key in ordered]
        note = f"Read as text with {wording.count(len(levels), 'level')}"
        if merged := [rows for rows in rows_by_spelling.values() if len(rows) > 1]:
            example = " and ".join(map(repr, sorted(merged[0])[:2]))
            note += f"; spellings such as {example} are one level unless in data.verbatim"
        return Typed(
            Feature(name=column.name, kind="categorical", levels=levels),
            values.take(column.cells.codes),
            note,
            Notation(kind="categorical", code_width=spellings.code_width(texts)),
        )


def numeric_feature(name: str, values: np.ndarray, unit: str = "") -> Feature:
    """Return the feature for these numbers, with the decimals that they need."""
    decimals = numbers.decimals_needed(np.unique(values[~np.isnan(values)]))
    return Feature(name=name, kind="numeric", integer=decimals == 0, decimals=decimals, unit=unit)


def with_notation(typed: Typed, **changes: object) -> Typed:
    """Return the column with these fields of its notation changed."""
    assert typed.notation is not None
    return replace(typed, notation=typed.notation.model_copy(update=changes))


def two_letter(texts: pa.Array) -> np.ndarray:
    """Mark codes such as DE or EU, beside which NA is Namibia or North America."""
    return flags(pc.match_substring_regex(texts, "^[A-Z]{2}$"))


def gaps_among_levels(column: ColumnTexts, verbatim: bool, na_is_level: bool) -> np.ndarray:
    """Mark the distinct texts that stand for a gap in a column of levels."""
    if verbatim:
        return column.among([""]) | column.marked
    return column.absent if na_is_level else column.absent | column.among(["na"])


def _of_numbers(column: ColumnTexts, values: np.ndarray, unit: str, note: str) -> Typed:
    by_row = column.spread(values)
    typical, largest = magnitudes.sizes_of(values, by_row)
    notation = Notation(kind="numeric", unit=unit, typical=typical, largest=largest)
    return Typed(numeric_feature(column.name, values, unit), by_row, note, notation)


def _commonest(rows_by_spelling: Counter[str]) -> str:
    return min(rows_by_spelling, key=lambda text: (-rows_by_spelling[text], text))
