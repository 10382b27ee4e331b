"""Keeps the values of features that name people out of the reports, which are mailed.

Such a column is a feature only where the config or a loaded model insists. Its values then turn up
in rules, findings and tables, so they are replaced in the results before any page is built.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

from xaudit.analysis.display import masks
from xaudit.analysis.schema.comparison import Comparison
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.core.records import Record
from xaudit.data.records import DataSummary, Decision, Feature

_MANY_LEVELS = 30
_PERSON = "(customer|client|person|patient|applicant|employee|user|member|borrower|account)"
_PERSONAL_NUMBER = re.compile(rf"{_PERSON}(id|no|number|ref|key)|(tele)?phone(number)?|ssn")
_PERSONAL_TEXT = re.compile(
    rf"{_PERSON}(name)?|(first|last|full|sur|given|family)?name|e?mail(address)?"
    r"|(street|home)?address|iban|comments?|notes?|remarks?"
)
_EMAIL_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:(?!\1)[^\\]|\\.)*(?:\1|$)""")  # It may be cut off.
_LONG_NUMBER = re.compile(r"\d{4,}")
_NUMBER = r"\d[\d,]*\d(?:\.\d+)?(?:e\+?\d+)?"
_BOUND = re.compile(
    rf"(?:(?<=[<>≤≥=] )|(?<=\bup to )|(?<=\bover )|(?<=\bis )){_NUMBER}|{_NUMBER}(?= [<≤])"
)
# These fields hold our own words and the names of columns, whatever a level may be spelt like.
_STRUCTURE = frozenset(
    {"id", "check", "kind", "status", "state", "follows", "feature", "column", "role", "shapes"}
)
_QUOTING = frozenset({"failures", "warnings"})  # A library's message may quote any cell.


def identifying(config: Config, data: DataSummary) -> set[str]:
    """Return the features whose values name people or are free text, and those made of them."""
    ids = {*data.id_like, data.id_column}
    names = [column.name for column in data.columns if column.name in ids or _is_personal(column)]
    return masks.with_derived(names, config, data)


def without_quotations(text: str, columns: Container[str]) -> str:
    """Return a message without the cells that it quotes. Quoted names of `columns` stay."""

    def replacement(quotation: re.Match[str]) -> str:
        return quotation[0] if quotation[0][1:-1] in columns else HIDDEN

    return _QUOTED.sub(replacement, text)


def for_reports(results: Results, config: Config) -> Results:
    """Return the results with stand-ins for the values of identifying features."""
    data = results.data
    if data.split_method == "time" and data.split_column == data.id_column:
        update = {"first": None, "last": None}
        parts = {name: part.model_copy(update=update) for name, part in data.parts.items()}
        results = results.model_copy(update={"data": data.model_copy(update={"parts": parts})})
    names = identifying(config, data)
    if not names:
        return results
    return _Rewriter(data, names, config.report.labels).rewrite(results, is_about=False)


def in_comparison(comparison: Comparison, results: Results, config: Config) -> Comparison:
    """Return a comparison without the values of the identifying features of one of its runs."""
    names = identifying(config, results.data)
    if not names:
        return comparison
    return _Rewriter(results.data, names, config.report.labels).rewrite(comparison, is_about=False)


def _is_personal(feature: Feature) -> bool:
    """Return whether a column is about people. With several rows each, it looks like no id."""
    name = re.sub(r"[\W_]", "", feature.name.lower())
    if feature.kind == "numeric":
        return feature.integer and bool(_PERSONAL_NUMBER.fullmatch(name))
    if len(feature.levels) < _MANY_LEVELS:
        return False
    if _PERSONAL_NUMBER.fullmatch(name) or _PERSONAL_TEXT.fullmatch(name):
        return True
    return bool(_EMAIL_ADDRESS.fullmatch(feature.levels[len(feature.levels) // 2]))


class _Rewriter:
    """A pass over records that replaces some features' values wherever they are the subject."""

    def __init__(self, data: DataSummary, names: set[str], labels: Mapping[str, str]) -> None:
        self._names = names
        self._columns = {decision.column for decision in data.decisions}
        self._mention = _any_of({*names, *(labels.get(name, name) for name in names)})
        self._has_numbers = any(not data.features[name].has_levels for name in names)
        levels = sorted({level for name in names for level in data.features[name].levels})
        # Each level has a stand-in of its own, so that charts can still tell them apart.
        self._stand_ins = {level: f"(hidden {number})" for number, level in enumerate(levels, 1)}
        for level in levels:  # In code and in errors, a level stands as Python writes it.
            self._stand_ins.setdefault(repr(level)[1:-1], self._stand_ins[level])
        # There may be very many levels, so a text is searched only for those whose word it has.
        self._by_longest_word: dict[str, list[str]] = defaultdict(list)
        for level in self._stand_ins:
            self._by_longest_word[max(_WORD.findall(level), key=len, default="")].append(level)

    def rewrite(self, value: Any, is_about: bool) -> Any:
        """Return any part of a record. `is_about` says that it belongs to one of the features."""
        if isinstance(value, str):
            return self._text(value, is_about)
        if isinstance(value, list | tuple):
            return type(value)(self.rewrite(item, is_about) for item in value)
        if isinstance(value, dict):
            rewritten = {}
            for key, item in value.items():
                new_key = self._stand_ins.get(key, key) if is_about else key
                rewritten[new_key] = self.rewrite(item, is_about or key in self._names)
            return rewritten
        return self._record(value, is_about) if isinstance(value, Record) else value

    def _record(self, record: Record, is_about: bool) -> Record:
        """Return a record with its fields rewritten. Its own fields may say what it is about."""
        fields = dict(record.fields())
        subjects = [fields.get("feature"), fields.get("column"), *(fields.get("also") or ())]
        if isinstance(fields.get("features"), list | tuple):
            subjects += fields["features"]
        is_about = is_about or not self._names.isdisjoint(subjects)
        for field in fields.keys() - _STRUCTURE:
            fields[field] = self.rewrite(fields[field], is_about or field in _QUOTING)
        if isinstance(record, ModelResults):  # An error may quote a cell in any form.
            fields["failures"] = {
                stage: _LONG_NUMBER.sub(HIDDEN, without_quotations(error, self._columns))
                for stage, error in fields["failures"].items()
            }
        if is_about and isinstance(record, Decision):  # It may quote another spelling.
            fields["text"] = without_quotations(fields["text"], self._columns)
        return record.with_fields(fields)

    def _text(self, text: str, is_about: bool) -> str:
        """Return a text without the features' levels and bounds, if it is about or names one."""
        if text in self._columns:
            return text
        if is_about and text in self._stand_ins:
            return self._stand_ins[text]
        if not (is_about or self._mention.search(text)):
            return text
        words = set(_WORD.findall(text))
        candidates = (level for word in words for level in self._by_longest_word.get(word, ()))
        if levels := {level for level in candidates if level in text}:
            text = _any_of(levels).sub(lambda match: self._stand_ins[match[0]], text)
        if not self._has_numbers:
            return text
        return "\n".join(
            _BOUND.sub(HIDDEN, line) if is_about or self._mention.search(line) else line
            for line in text.split("\n")
        )


def _any_of(texts: set[str]) -> re.Pattern[str]:
    """Return a pattern for the longest of these texts that is no part of a word or a number."""
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?<!\d[.,])(?:{choices})(?![\w%]|(?<=\d)[.,]\d)")
