"""Keeps the values of features that name people out of the reports, which are mailed.

A column of names, ids or free text is a feature only where the config or a loaded model insists.
Its values then turn up in rules, findings and tables, so they are replaced in a copy of the results
before any page is built. A level (a category) becomes "(hidden 12)", and a bound on a number, as in
"account > 7310042", becomes "(hidden)". The stored results keep the true values.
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

# A column with fewer levels holds categories, and does not name people, whatever it is called.
_MANY_LEVELS = 30

# The names of columns that are about people, in lower case and without punctuation.
_PERSON = "(customer|client|person|patient|applicant|employee|user|member|borrower|account)"
_PERSONAL_NUMBER = re.compile(rf"{_PERSON}(id|no|number|ref|key)|(tele)?phone(number)?|ssn")
_PERSONAL_TEXT = re.compile(
    rf"{_PERSON}(name)?|(first|last|full|sur|given|family)?name|e?mail(address)?"
    r"|(street|home)?address|iban|comments?|notes?|remarks?"
)

_EMAIL_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_WORD = re.compile(r"\w+")
# A text in single or double quotes, with escapes. A message that was cut short may lack the end.
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:(?!\1)[^\\]|\\.)*(?:\1|$)""")
_LONG_NUMBER = re.compile(r"\d{4,}")
_NUMBER = r"\d[\d,]*\d(?:\.\d+)?(?:e\+?\d+)?"
# A number in a condition: after a comparison, "up to", "over" or "is", or before "<" or "≤".
_BOUND = re.compile(
    rf"(?:(?<=[<>≤≥=] )|(?<=\bup to )|(?<=\bover )|(?<=\bis )){_NUMBER}|{_NUMBER}(?= [<≤])"
)

# These fields hold keywords and the names of columns. They stay, even if a level is spelt alike.
_KEYWORD_FIELDS = frozenset(
    {"id", "check", "kind", "status", "state", "follows", "feature", "column", "role", "shapes"}
)
# These fields hold the messages of libraries, which may quote a cell of any column.
_MESSAGE_FIELDS = frozenset({"failures", "warnings"})


def identifying(config: Config, data: DataSummary) -> set[str]:
    """Return the features whose values name people or are free text, and any derived ones."""
    ids = {*data.id_like, data.id_column}
    names = [column.name for column in data.columns if column.name in ids or _is_personal(column)]
    return masks.with_derived(names, config, data)


def without_quotations(text: str, columns: Container[str]) -> str:
    """Return a message without the cells that it quotes. Quoted names of `columns` stay."""

    def replacement(quotation: re.Match[str]) -> str:
        quoted = quotation.group()
        return quoted if quoted[1:-1] in columns else HIDDEN

    return _QUOTED.sub(replacement, text)


def for_reports(results: Results, config: Config) -> Results:
    """Return the results with stand-ins for the values of identifying features."""
    data = results.data
    if data.split_method == "time" and data.split_column == data.id_column:
        # The rows were ordered by their ids, so the first and last value of each part is an id.
        update = {"first": None, "last": None}
        parts = {name: part.model_copy(update=update) for name, part in data.parts.items()}
        results = results.model_copy(update={"data": data.model_copy(update={"parts": parts})})
    names = identifying(config, data)
    if not names:
        return results
    return _Rewriter(data, names, config.report.labels).rewrite(results, in_scope=False)


def in_comparison(comparison: Comparison, results: Results, config: Config) -> Comparison:
    """Return a comparison without the values of the identifying features of one of its runs."""
    names = identifying(config, results.data)
    if not names:
        return comparison
    return _Rewriter(results.data, names, config.report.labels).rewrite(comparison, in_scope=False)


def _is_personal(feature: Feature) -> bool:
    """Return whether a column's name or values show that it is about people.

    This catches columns with several rows for each person, which do not look like ids.
    """
    name = re.sub(r"[\W_]", "", feature.name.lower())
    if feature.kind == "numeric":
        return feature.integer and bool(_PERSONAL_NUMBER.fullmatch(name))
    if len(feature.levels) < _MANY_LEVELS:
        return False
    if _PERSONAL_NUMBER.fullmatch(name) or _PERSONAL_TEXT.fullmatch(name):
        return True
    # One level is taken as a sample of them all.
    middle_level = feature.levels[len(feature.levels) // 2]
    return bool(_EMAIL_ADDRESS.fullmatch(middle_level))


class _Rewriter:
    """Copies records, and replaces the values of the identifying features `names` in them.

    Only text that concerns such a feature is changed, since another feature may have a level that
    is spelt alike. A text concerns a feature if it mentions the feature, or if it is *in scope*: it
    lies under a dictionary key, or in a record, that names the feature. The methods pass
    `in_scope` down to the values within.
    """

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
        # There may be very many levels, so they are indexed by their longest word.
        self._by_longest_word: dict[str, list[str]] = defaultdict(list)
        for level in self._stand_ins:
            longest_word = max(_WORD.findall(level), key=len, default="")
            self._by_longest_word[longest_word].append(level)

    def rewrite(self, value: Any, in_scope: bool) -> Any:
        """Return a rewritten copy of a record, or of any value within one."""
        if isinstance(value, str):
            return self._text(value, in_scope)
        if isinstance(value, list | tuple):
            return type(value)(self.rewrite(item, in_scope) for item in value)
        if isinstance(value, dict):
            rewritten = {}
            for key, item in value.items():
                new_key = self._stand_ins.get(key, key) if in_scope else key
                rewritten[new_key] = self.rewrite(item, in_scope or key in self._names)
            return rewritten
        return self._record(value, in_scope) if isinstance(value, Record) else value

    def _record(self, record: Record, in_scope: bool) -> Record:
        """Return a record with its fields rewritten."""
        fields = dict(record.fields())
        in_scope = in_scope or not self._names.isdisjoint(_named_features(fields))
        for field in fields.keys() - _KEYWORD_FIELDS:
            fields[field] = self.rewrite(fields[field], in_scope or field in _MESSAGE_FIELDS)
        if isinstance(record, ModelResults):  # An error may quote a cell in any form.
            fields["failures"] = {
                stage: _LONG_NUMBER.sub(HIDDEN, without_quotations(error, self._columns))
                for stage, error in fields["failures"].items()
            }
        if in_scope and isinstance(record, Decision):  # It may quote a level's other spellings.
            fields["text"] = without_quotations(fields["text"], self._columns)
        return record.rebuilt_from(fields)

    def _text(self, text: str, in_scope: bool) -> str:
        """Return a text without levels and bounds, if it concerns an identifying feature."""
        if text in self._columns:  # A column's name stays, even if a level is spelt alike.
            return text
        if in_scope and text in self._stand_ins:
            return self._stand_ins[text]
        if not (in_scope or self._mention.search(text)):
            return text
        if levels := self._levels_in(text):
            text = _any_of(levels).sub(lambda match: self._stand_ins[match[0]], text)
        if not self._has_numbers:
            return text
        lines = text.split("\n")
        for index, line in enumerate(lines):
            if in_scope or self._mention.search(line):
                lines[index] = _BOUND.sub(HIDDEN, line)
        return "\n".join(lines)

    def _levels_in(self, text: str) -> set[str]:
        """Return the levels of identifying features that occur in a text."""
        levels: set[str] = set()
        for word in set(_WORD.findall(text)):
            candidates = self._by_longest_word.get(word, ())
            levels.update(level for level in candidates if level in text)
        return levels


def _named_features(fields: Mapping[str, Any]) -> list[Any]:
    """Return the values of those fields of a record that say which features it is about."""
    names = [fields.get("feature"), fields.get("column")]
    names += fields.get("also") or ()
    if isinstance(fields.get("features"), list | tuple):
        names += fields["features"]
    return names


def _any_of(texts: set[str]) -> re.Pattern[str]:
    """Return a pattern that matches any of these texts, but not within a word or a number.

    Where several would match at one place, the longest does.
    """
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?<!\d[.,])(?:{choices})(?![\w%]|(?<=\d)[.,]\d)")
