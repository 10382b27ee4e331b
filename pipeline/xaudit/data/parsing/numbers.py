"""Reads numbers as people write them: with either decimal mark, grouped digits, currency or a unit.

A text such as 1,234 has two readings, and only its column or its file can tell which is meant. So
`scan` only takes the texts apart and notes which decimal marks each can be read with. The caller
then settles the mark, and asks the scan for the values. The patterns are in RE2's syntax.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.data.parsing.masks import as_mask, matches

_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_PLAIN_WITH_EITHER_MARK = r"^[-+]?(\d+|[1-9]\d{0,2}\.\d{3})$"  # such as 12 or 1.234
_GROUP_SPACE = r"[ '’\x{a0}\x{202f}\x{2009}]"  # the spaces and apostrophes that may group digits
_SPACE = r"[ \x{a0}\x{202f}]"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD"
# Any number, such as -1.5e3, "($1,200.50)", "$-3", "12-" or "1 248 cm³".
_PARTS_OF_A_NUMBER = (
    r"^'?"  # Spreadsheets put an apostrophe before a number that is kept as text.
    rf"(?P<open_bracket>\(?)(?P<sign>[-+−–]?){_SPACE}*"
    rf"(?P<currency>(?:{_CURRENCY})?){_SPACE}*(?P<sign_after_currency>[-−(]?)"
    rf"(?P<digits>[.,]?\d(?:(?:[\d.,]|{_GROUP_SPACE})*[\d.])?)"
    r"(?P<exponent>(?:[eE][-+]?\d+)?)"
    rf"(?P<space>{_SPACE}*)(?P<unit>(?:%|\p{{Sc}}|[\pL°][\pL/²³]{{0,9}})?)"
    r"(?P<closing_sign>[-)]?)$"
)
_POSITIVE_SIGNS = ["", "+"]
_NEGATIVE_SIGNS = ["-", "−", "–", "()"]
_DECIMALS_OF_A_CONSTANT = 6


def _digits_pattern(decimal_mark: str, group_mark: str) -> str:
    """Return the pattern of a number's digits with these marks, which are given as patterns."""
    in_threes = rf"[1-9]\d{{0,2}}(?:(?:{group_mark}|{_GROUP_SPACE})\d{{3}})+"
    as_in_india = r"[1-9]\d?(?:,\d\d)+,\d{3}"  # such as 12,34,567
    whole_part = rf"(?:\d+|{in_threes}|{as_in_india})"
    return rf"^(?:{whole_part}(?:{decimal_mark}\d*)?|{decimal_mark}\d+)$"


_DIGITS_BY_DECIMAL_MARK = {".": _digits_pattern(r"\.", ","), ",": _digits_pattern(",", r"\.")}


@dataclass(frozen=True)
class NumberScan:
    """The parts of some texts as numbers. Every array has an entry for each text."""

    digits: pa.Array  # with their decimal and grouping marks, or empty if the text is no number
    # Such as "e-3". It is None if all numbers are plain, and `digits` then include any exponent.
    exponents: pa.Array | None
    is_negative: np.ndarray
    units: np.ndarray  # the currency or unit, or empty
    has_attached_letters: np.ndarray  # whether letters touch the digits, as in the code 12A
    fits: dict[str, np.ndarray]  # for "." and ",": whether it is a number with that decimal mark

    @property
    def is_number(self) -> np.ndarray:
        """Return a mask of the texts that are a number with one decimal mark or the other."""
        return self.fits["."] | self.fits[","]

    def required_marks(self) -> set[str]:
        """Return each decimal mark for which some text has no other reading."""
        marks = set()
        if (self.fits["."] & ~self.fits[","]).any():
            marks.add(".")
        if (self.fits[","] & ~self.fits["."]).any():
            marks.add(",")
        return marks

    def has_mark(self) -> np.ndarray:
        """Return a mask of the texts that have a point or a comma among their digits."""
        return matches(self.digits, "[.,]")

    def distinct_units(self) -> list[str]:
        """Return the units that the numbers come with, in sorted order."""
        return sorted(set(self.units[self.is_number & (self.units != "")].tolist()))

    def would_lose_digits(self) -> bool:
        """Return whether some text has leading zeros, or more digits than a float can hold."""
        return bool(matches(self.digits, r"^(0\d+|\d{16,})$").any())

    def likeliest_values(self) -> np.ndarray:
        """Return the values with a decimal point, unless the texts only suit a decimal comma."""
        return self.values("," if self.required_marks() == {","} else ".")

    def values(self, mark: str) -> np.ndarray:
        """Return each text's value with this decimal mark, or NaN where it has none."""
        fits = self.fits[mark]
        plain = pc.if_else(fits, self.digits, "nan")
        if self.exponents is not None or mark == ",":
            # This drops the grouping marks, and keeps the letters of "nan".
            plain = pc.replace_substring_regex(plain, rf"[^\dna{mark}]", "")
            plain = pc.replace_substring(plain, ",", ".")
        if self.exponents is not None:
            plain = _joined(plain, pc.if_else(fits, self.exponents, ""))
        signs = np.where(self.is_negative, -1, 1)
        return signs * plain.cast(pa.float64()).to_numpy() + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def scan(texts: pa.Array) -> NumberScan:
    """Return the parts of each text as a number. The texts must have no surrounding spaces."""
    return _scan_plain_texts(texts) or _scan_any_texts(texts)


def _scan_plain_texts(texts: pa.Array) -> NumberScan | None:
    """Return the scan if the texts are all plain numbers or all words, and None for any others.

    These are the commonest columns by far, and they need none of the costly patterns.
    """
    is_plain = matches(texts, _PLAIN_NUMBER)
    fits_either_mark = matches(texts, _PLAIN_WITH_EITHER_MARK)
    if matches(texts, r"\d").any():
        has_points = as_mask(pc.match_substring(texts, ".")).any()
        points_may_group_digits = has_points and fits_either_mark.all()
        if not is_plain.all() or points_may_group_digits:
            return None
    return NumberScan(
        digits=pc.if_else(is_plain, pc.utf8_ltrim(texts, "+-"), ""),
        exponents=None,
        is_negative=as_mask(pc.starts_with(texts, "-")),
        units=np.full(len(texts), ""),
        has_attached_letters=np.zeros(len(texts), bool),
        fits={".": is_plain, ",": fits_either_mark},
    )


def _scan_any_texts(texts: pa.Array) -> NumberScan:
    """Return the scan of texts that may have any sign, currency, grouping or unit."""
    extracted = pc.extract_regex(texts, _PARTS_OF_A_NUMBER)
    parts = {
        part.name: pc.struct_field(extracted, part.name).fill_null("") for part in extracted.type
    }
    signs = _joined(
        parts["open_bracket"], parts["sign"], parts["sign_after_currency"], parts["closing_sign"]
    )
    has_valid_sign = as_mask(pc.is_in(signs, pa.array(_POSITIVE_SIGNS + _NEGATIVE_SIGNS)))
    has_attached_letters = pc.and_(pc.utf8_is_alpha(parts["unit"]), pc.equal(parts["space"], ""))
    return NumberScan(
        digits=parts["digits"],
        exponents=parts["exponent"],
        is_negative=~as_mask(pc.is_in(signs, pa.array(_POSITIVE_SIGNS))),
        units=np.array(_joined(parts["currency"], parts["unit"]).to_pylist(), str),
        has_attached_letters=as_mask(has_attached_letters),
        fits={
            mark: has_valid_sign & matches(parts["digits"], pattern)
            for mark, pattern in _DIGITS_BY_DECIMAL_MARK.items()
        },
    )


def _joined(*parts: pa.Array) -> pa.Array:
    """Return the arrays' texts, joined element by element."""
    return pc.binary_join_element_wise(*parts, "")


def numbers_among(texts: list[str]) -> np.ndarray:
    """Return the values of those texts that are numbers without a unit, with either mark."""
    if not texts:
        return np.empty(0)
    scanned = scan(pa.array([text.strip() for text in texts], pa.string()))
    values = np.where(scanned.fits["."], scanned.values("."), scanned.values(","))
    return values[scanned.is_number & (scanned.units == "")]


def decimals_needed(values: np.ndarray) -> int:
    """Return how many decimals the values need, up to a thousandth of their standard deviation.

    With a standard deviation of 25, for example, they get at most two. At least one is allowed.
    """
    spread = float(np.std(values)) if len(values) else 0.0
    if spread > 0:
        most = int(np.clip(3 - np.floor(np.log10(spread)), 1, 15))
    else:
        most = _DECIMALS_OF_A_CONSTANT
    for decimals in range(most):
        if (np.round(values, decimals) == values).all():
            return decimals
    return most
