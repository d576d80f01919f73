"""Numbers as people write them: 1.234,5 or ($5.00), 72 kg or 9:30."""

import contextlib
import dataclasses
import functools
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables.values import clean, is_present, matches

CLOCK = "h:mm"
ZERO_PADDED = r"^0\d+$"
# Programs write an exponent with a sign, or after a point.
LIKE_EXPONENT = r"^\d+E\d+$"

_THOUSANDS = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}
_CURRENCIES = "(?i:USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|Rs|kr)"
_WITH_UNIT = (
    r"^(?P<before>[-+(]?)"
    rf"(?P<prefix>\pL{{0,3}}\p{{Sc}}|\pL{{2,3}}[.\pZ]|{_CURRENCIES}|)\pZ*"
    r"(?P<sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\pZ]*\d)?\.?(?:[eE][-+]?\d+)?)\pZ*"
    r"(?P<suffix>[\pL\p{Sc}%‰°℃℉][\pL\p{Sc}\p{No}%°/. ]{0,14}[23]?|)"
    r"(?P<after>[-)]?)$"
)
_CLOCK = r"(?i)^(?P<h>\d{1,3}):(?P<m>[0-5]\d)(?P<s>:[0-5]\d(?:\.\d+)?|)\pZ?(?P<half>[ap]\.?m\.?|)$"


def _cast(text: pa.Array) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_numbers(text: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, with NaN for missing or unreadable cells, and a mask of the unreadable."""
    if decimal == ".":  # plain numbers are the bulk of large files, so they skip the patterns
        for prepare in (lambda cells: cells, clean):
            with contextlib.suppress(pa.ArrowInvalid):
                return _cast(prepare(text)), np.zeros(len(text), bool)
    text = pc.replace_substring(clean(text), "−", "-")
    mark, thousands = re.escape(decimal), _THOUSANDS[decimal]
    grouped = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # lakhs and crores
    digits = rf"(\d+|{grouped})({mark}\d*)?|{mark}\d+"
    good = matches(text, rf"(?i)^[+-]?(({digits})(e[+-]?\d+)?|inf|infinity)$")
    plain = pc.replace_substring_regex(pc.if_else(good, text, None), thousands, "")
    return _cast(pc.replace_substring(plain, ",", ".")), is_present(text) & ~good


@dataclasses.dataclass(frozen=True)
class Numerals:
    """Cells parted into a number and its unit, which may stand before or after it.

    Attributes:
        digits: null where a cell is no number, or is a time of day.
        units: empty where there is none.
        named: where letters come first, as in "SEK 5.50", but also in "Bus 12".
        seconds: NaN where a cell is no time of day.
    """

    digits: pa.Array
    signs: np.ndarray
    units: np.ndarray
    named: np.ndarray
    seconds: np.ndarray

    @classmethod
    def split(cls, text: pa.Array) -> "Numerals":
        found = pc.extract_regex(pc.replace_substring_regex(text, "[−–]", "-"), _WITH_UNIT)
        before, prefix, sign, digits, suffix, after = found.flatten()
        signs = _joined(before, sign, after)
        negative = matches(signs, r"^(-|\(\))$")
        digits = pc.if_else(negative | matches(signs, r"^\+?$"), digits, None)
        written = pc.if_else(digits.is_valid(), _joined(prefix, suffix), "").dictionary_encode()
        folded = np.array([_fold_unit(unit) for unit in written.dictionary.to_pylist()], object)
        seconds = _seconds(text)
        units = np.where(np.isnan(seconds), folded[written.indices.to_numpy()], CLOCK)
        named = matches(prefix, r"^\pL+[.\pZ]$") & ~matches(prefix, f"^{_CURRENCIES}")
        return cls(digits, np.where(negative, -1, 1), units, named, seconds)

    @functools.cached_property
    def readable(self) -> np.ndarray:
        """Where a cell is a number with one decimal mark or the other."""
        return ~np.isnan(np.fmax(self.numbers("."), self.numbers(",")))

    def numbers(self, decimal: str) -> np.ndarray:
        """NaN where a cell is no number with this decimal mark."""
        return np.fmax(self.signs * parse_numbers(self.digits, decimal)[0], self.seconds)


def _joined(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, pa.scalar("", parts[0].type))


def _fold_unit(unit: str) -> str:
    """The form in which units are compared: "Lbs." is "lb", but "M" is not "m"."""
    unit = "".join(unit.split()).rstrip(".")
    if sum(map(str.isalpha, unit)) < 2:
        return unit
    return re.sub(r"(?<=[a-z]{2})s$", "", unit.lower())


def _seconds(text: pa.Array) -> np.ndarray:
    hours, minutes, seconds, half = pc.extract_regex(text, _CLOCK).flatten()
    hours = np.where(matches(half, "."), _cast(hours) % 12, _cast(hours))
    hours += 12 * matches(half, "[pP]")
    if matches(seconds, "[1-9]").any():  # beside 1:02:03, 59:30 may be minutes and seconds
        hours[~matches(seconds, ":")] = np.nan
    seconds = _cast(pc.replace_substring_regex(seconds, "^:|^$", "0"))
    return 3600 * hours + 60 * _cast(minutes) + seconds


def is_currency(unit: str) -> bool:
    is_symbol = any(unicodedata.category(letter) == "Sc" for letter in unit)
    return (is_symbol or bool(re.fullmatch(_CURRENCIES, unit))) and not changes_size(unit)


def changes_size(unit: str) -> bool:
    """Whether the same value may be another number without it: 5% is 0.05, and 5k is 5,000."""
    return bool(re.search(r"[%‰:]|(^|\W)([kKMB]|bn|mn|million|billion)$", unit))
