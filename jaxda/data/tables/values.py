"""What a cell's text means: nothing, a number or a date.

Numbers are read as people write them: 1.234,5 or ($5.00), 72 kg or 9:30. So are dates: 2024-01-31
or 1/31/24, 31Jan2024 or Wednesday, January 31, 2024.
"""

import contextlib
import dataclasses
import functools
import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.folding import MISSING

TEXT = pa.large_string()

_MISSING = pa.array(MISSING, TEXT)
_GAP = (
    r"(?i)^(\p{Sc}? *[\p{Pd}−.…?*_/#]+ *\p{Sc}?"  # a dash or a dot
    r"|#\pL[\pL/0]*[!?]|#NV|\\N"  # a spreadsheet's error, or a database's null
    r"|n[./]?[ad]\.?|na[nt]|null|none|nil|missing|unknown|\(?blank\)?)$"
)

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
_CLOCK = (
    r"(?i)^-?(?P<h>\d{1,6}):(?P<m>[0-5]\d)(?P<s>:[0-5]\d(?:\.\d+)?|)\pZ?(?P<half>[ap]\.?m\.?|)$"
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?i:({'|'.join(_MONTHS)})[a-z]*\.?)"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(\d{4}|\d\d)\b"
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?$"

# Each rewrites a date with a month's name as day-month-year.
_NAMED_FORMS = (
    (r"^(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )", ""),
    (rf"^{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}", r"\1-\2-\3"),
    (rf"^{_MONTH}[ -]{_DAY},?[ -]{_YEAR}", r"\2-\1-\3"),
    (rf"^(\d{{4}})[ /-]{_MONTH}[ /-](\d\d?)\b", r"\3-\2-\1"),
    (rf"^{_MONTH}[ -](\d{{4}})$", r"1-\1-\2"),
    (r"^(\d+-\pL+-\d+)(?::| at )", r"\1 "),
)
_BEFORE_SHORT_YEAR = r"^(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d-\d\d-|\d\d?-\pL{3}-)"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_UNORDERED = r"^(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)[-/.]\d\d"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def is_present(cells: pa.Array) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def is_gap(text: pa.Array) -> np.ndarray:
    """What marks a missing value among numbers or dates, though it may be a category elsewhere."""
    return matches(text, _GAP)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as text. Whole numbers have neither a point nor an exponent."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        whole = (values == np.round(values)) & (np.abs(values) < 2.0**63)
        integers = pa.array(np.where(whole, values, 0).astype(np.int64))
        return pc.if_else(whole, integers.cast(TEXT), cells.cast(TEXT))
    return cells.cast(TEXT)


def clean(text: pa.Array) -> pa.Array:
    """Text without padding, and null where it marks a missing value."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, _MISSING), None, text)


def _cast(text: pa.Array) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_numbers(text: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, with NaN for missing or unreadable cells, and a mask of the unreadable."""
    if decimal == ".":  # plain numbers are the bulk of large files, so they skip the patterns
        for prepare in (lambda cells: cells, clean):
            with contextlib.suppress(pa.ArrowInvalid):
                return _cast(prepare(text)), np.zeros(len(text), bool)
    text = pc.replace_substring(clean(text), "−", "-")
    mark = re.escape(decimal)
    thousands = _THOUSANDS[decimal]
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
        if not matches(text, r"\d").any():  # the pattern takes 30 ms to compile, at each call
            count = len(text)
            units, seconds = np.full(count, "", object), np.full(count, np.nan)
            digits = pa.nulls(count, text.type)
            return cls(digits, np.ones(count, int), units, np.zeros(count, bool), seconds)
        found = pc.extract_regex(pc.replace_substring_regex(text, "[−–]", "-"), _WITH_UNIT)
        before, prefix, sign, digits, suffix, after = found.flatten()
        signs = _joined(before, sign, after)
        negative = matches(signs, r"^(-|\(\))$")
        digits = pc.if_else(negative | matches(signs, r"^\+?$"), digits, None)
        written = pc.if_else(digits.is_valid(), _joined(prefix, suffix), "").dictionary_encode()
        folded = np.array([_fold_unit(unit) for unit in written.dictionary.to_pylist()], object)
        seconds = _clock_seconds(text)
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


def _clock_seconds(text: pa.Array) -> np.ndarray:
    hours, minutes, seconds, half = pc.extract_regex(text, _CLOCK).flatten()
    hours = np.where(matches(half, "."), _cast(hours) % 12, _cast(hours))
    hours += 12 * matches(half, "[pP]")
    if matches(seconds, "[1-9]").any():  # beside 1:02:03, 59:30 may be minutes and seconds
        hours[~matches(seconds, ":")] = np.nan
    seconds = _cast(pc.replace_substring_regex(seconds, "^:|^$", "0"))
    return np.where(matches(text, "^-"), -1, 1) * (3600 * hours + 60 * _cast(minutes) + seconds)


def is_currency(unit: str) -> bool:
    is_symbol = any(unicodedata.category(letter) == "Sc" for letter in unit)
    return (is_symbol or bool(re.fullmatch(_CURRENCIES, unit))) and not changes_size(unit)


def changes_size(unit: str) -> bool:
    """Whether the same value may be another number without it: 5% is 0.05, and 5k is 5,000."""
    return bool(re.search(r"[%‰:]|(^|\W)([kKMB]|bn|mn|million|billion)$", unit))


def to_seconds(times: pd.Series) -> np.ndarray:
    """Seconds since 1970, NaN where missing. A time without a zone counts as UTC."""
    stamps = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6)


def _named_alike(text: pa.Array) -> pa.Array:
    if matches(text, _MONTH).any():
        for pattern, replacement in _NAMED_FORMS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def lacks_century(text: pa.Array) -> np.ndarray:
    return matches(_named_alike(text), rf"{_BEFORE_SHORT_YEAR}\d\d\b")


def _year_first(text: pa.Array, *, day_first: bool) -> pa.Array:
    text = _named_alike(text)
    text = pc.replace_substring_regex(text, rf"{_BEFORE_SHORT_YEAR}([0-4]\d)\b", r"\120\2")
    text = pc.replace_substring_regex(text, rf"{_BEFORE_SHORT_YEAR}([5-9]\d)\b", r"\119\2")
    text = pc.replace_substring_regex(text, r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", r"\1-\2-\3")
    if matches(text, _MONTH).any():
        for number, month in enumerate(_MONTHS, 1):
            named = rf"(?i)^(\d\d?)-{month}-(\d{{4}})"
            text = pc.replace_substring_regex(text, named, rf"\2-{number}-\1")
    return pc.replace_substring_regex(text, _YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2")


def parse_dates(text: pa.Array, *, day_first: bool) -> np.ndarray:
    """Seconds since 1970, NaN where the text is no date with the day and month in this order."""
    iso = _year_first(text, day_first=day_first)
    # pandas would swap an impossible month with the day.
    pending = matches(iso, rf"^\d{{4}}-(?:0?[1-9]|1[0-2])-\d\d?{_TIME}")
    seconds = np.full(len(text), np.nan)
    for form in ("ISO8601", "mixed"):  # the second reads AM and PM, far more slowly
        times = pd.to_datetime(
            iso.filter(pending).to_pandas(), format=form, utc=True, errors="coerce"
        )
        seconds[pending] = to_seconds(times)
        pending = pending & np.isnan(seconds)
    return seconds


def day_first_votes(text: pa.Array) -> int:
    """How many dates must have the day first, less how many must have the month first."""
    first, _, second = pc.extract_regex(text, _UNORDERED).drop_null().flatten()
    first, second = (part.cast(pa.int32()).to_numpy() for part in (first, second))
    return int((first > 12).sum() - (second > 12).sum())


def date_style(text: pa.Array) -> str | None:
    """How dates that could have either order are written: "00." for 01.02.2024, "0/" for 1/2/24."""
    first, separator, second = pc.extract_regex(text, _UNORDERED).drop_null().flatten()
    if not len(separator):
        return None
    if matches(first, "^.$").any() or matches(second, "^.$").any():
        return f"0{separator[0]}"
    return f"00{separator[0]}"
