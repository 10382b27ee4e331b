"""Numbers as people write them: either decimal mark, grouped digits, currency, percent, units."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.data.parsing.masks import as_mask as flags

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GAP = r"[ '’\x{a0}\x{202f}\x{2009}]"
_SPACE = r"[ \x{a0}\x{202f}]"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD"
_DRESSED = (
    rf"^'?(?P<open>\(?)(?P<sign>[-+−–]?){_SPACE}*(?P<currency>(?:{_CURRENCY})?){_SPACE}*"
    rf"(?P<inner>[-−(]?)(?P<digits>[.,]?\d(?:(?:[\d.,]|{_GAP})*[\d.])?)"
    rf"(?P<exponent>(?:[eE][-+]?\d+)?)(?P<gap>{_SPACE}*)"
    r"(?P<unit>(?:%|\p{Sc}|[\pL°][\pL/²³]{0,9})?)(?P<close>[-)]?)$"
)


def _written_with(decimal: str, group: str) -> str:
    gap = f"(?:{group}|{_GAP})"
    grouped = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return rf"^(?:(?:\d+|{grouped})(?:{decimal}\d*)?|{decimal}\d+)$"


_GRAMMAR = {".": _written_with(r"\.", ","), ",": _written_with(",", r"\.")}


@dataclass(frozen=True)
class NumberScan:
    """What could be read of each text, before the decimal mark is settled."""

    digits: pa.Array
    exponent: pa.Array | None
    negative: np.ndarray
    units: np.ndarray
    attached: np.ndarray  # letters that touch the digits, as in the code 12A
    fits: dict[str, np.ndarray]  # by decimal mark

    @property
    def numeric(self) -> np.ndarray:
        return self.fits["."] | self.fits[","]

    def marks(self) -> set[str]:
        """The decimal marks that some text can only be read with."""
        return {mark for mark, other in (".,", ",.") if (self.fits[mark] & ~self.fits[other]).any()}

    def has_mark(self) -> np.ndarray:
        return flags(pc.match_substring_regex(self.digits, "[.,]"))

    def distinct_units(self) -> list[str]:
        return sorted(set(self.units[self.numeric & (self.units != "")].tolist()))

    def likeliest_values(self) -> np.ndarray:
        """Return the values with a decimal point, unless the texts only suit a decimal comma."""
        return self.values("," if self.marks() == {","} else ".")

    def codes(self) -> bool:
        """Whether reading the texts as numbers would lose leading zeros or digits."""
        return bool(pc.any(pc.match_substring_regex(self.digits, r"^(0\d+|\d{16,})$")).as_py())

    def values(self, mark: str) -> np.ndarray:
        plain = pc.if_else(self.fits[mark], self.digits, "nan")
        if self.exponent is not None or mark == ",":
            plain = pc.replace_substring_regex(plain, rf"[^\dna{mark}]", "")
            plain = pc.replace_substring(plain, ",", ".")
        if self.exponent is not None:
            plain = pc.binary_join_element_wise(
                plain, pc.if_else(self.fits[mark], self.exponent, ""), ""
            )
        return np.where(self.negative, -1, 1) * plain.cast(pa.float64()).to_numpy() + 0.0


def scan(texts: pa.Array) -> NumberScan:
    plain = flags(pc.match_substring_regex(texts, _PLAIN))
    either = flags(pc.match_substring_regex(texts, r"^[-+]?(\d+|[1-9]\d{0,2}\.\d{3})$"))
    # The common cases, plain numbers and plain words, need none of the costly patterns.
    no_digits = not flags(pc.match_substring_regex(texts, r"\d")).any()
    whole = not flags(pc.match_substring(texts, ".")).any()
    if no_digits or (plain.all() and (whole or not either.all())):
        negative, none = flags(pc.starts_with(texts, "-")), np.zeros(len(texts), bool)
        digits = pc.if_else(plain, pc.utf8_ltrim(texts, "+-"), "")
        return NumberScan(
            digits, None, negative, np.full(len(texts), ""), none, {".": plain, ",": either}
        )
    found = pc.extract_regex(texts, _DRESSED)
    part = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}
    signs = pc.binary_join_element_wise(
        part["open"], part["sign"], part["inner"], part["close"], ""
    )
    well_signed = flags(pc.is_in(signs, pa.array(["", "+", "-", "−", "–", "()"])))
    units = pc.binary_join_element_wise(part["currency"], part["unit"], "")
    return NumberScan(
        part["digits"],
        part["exponent"],
        ~flags(pc.is_in(signs, pa.array(["", "+"]))),
        np.array(units.to_pylist(), str),
        flags(pc.and_(pc.utf8_is_alpha(part["unit"]), pc.equal(part["gap"], ""))),
        {
            mark: well_signed & flags(pc.match_substring_regex(part["digits"], grammar))
            for mark, grammar in _GRAMMAR.items()
        },
    )


def among(texts: list[str]) -> np.ndarray:
    """The values of those that are plain numbers, with either decimal mark."""
    found = scan(pa.array([text.strip() for text in texts], pa.string()))
    values = np.where(found.fits["."], found.values("."), found.values(","))
    return values[found.numeric & (found.units == "")] if texts else values


def decimals_needed(values: np.ndarray) -> int:
    """Decimals in the data, but no more than resolve a thousandth of its spread."""
    spread = float(np.std(values)) if len(values) else 0.0
    most = int(np.clip(3 - np.floor(np.log10(spread)), 1, 15)) if spread > 0 else 6
    return next((d for d in range(most) if (np.round(values, d) == values).all()), most)
