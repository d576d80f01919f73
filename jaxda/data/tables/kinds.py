"""Whether a source column holds numbers, dates or categories, or is of no use."""

import numpy as np

from jaxda.data.folding import fold_name
from jaxda.data.tables import spread
from jaxda.data.tables.cells import Cells, origin
from jaxda.data.tables.identifiers import ID_NAME
from jaxda.data.tables.values import LIKE_EXPONENT, ZERO_PADDED, is_currency, matches

UNIQUE = "different in nearly every row"
COUNTER = "a counter, which later rows would outgrow"

_HANDFUL = 10
# What is surely meant as a number or a date, even if it cannot be read.
_NUMBER = r"^[-+−(<>]?[$€£¥]? ?-?[\d.,' ]*\d([eE][+-]?\d+)? ?[-)%$€£]?$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|(?:\d\d?\.?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d{{4}}"
    rf"|(?:\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?-{_MONTH}-)\d\d)(?:[ T,]+\d{{1,2}}:\d\d.*)?$"
)


def is_declared(cells: Cells) -> bool:
    return fold_name(cells.name) in origin(cells.dataset).categorical


def kind_of(cells: Cells) -> str:
    """Number, date or category, or else why the column is of no use."""
    present = int(cells.series.count())
    if not present:
        return "empty"
    if cells.holds_numbers or cells.holds_times:
        if present == len(cells.series) and cells.series.min() == cells.series.max():
            if cells.holds_numbers:
                cells.numbers()  # infinity is an error even here
            return "constant"
        return "date" if cells.holds_times else "number"
    text = cells.coded[1]
    if len(text) == 1 and present == len(cells.series):
        return "constant"
    if is_declared(cells):
        return "category"
    words = UNIQUE if len(text) > max(20, 0.9 * present) else "category"
    if not matches(text, r"\d").any():  # the patterns below are slow to compile
        return words
    if cells.count(matches(text, _DATE)) > present / 2 or _holds_dates(cells):
        return "date"
    if not _holds_codes(cells) and (_mostly_numbers(cells) or _holds_measures(cells)):
        return "number"
    return words


def _holds_dates(cells: Cells) -> bool:
    return cells.count(cells.are_dates()) > 0.9 * cells.count(~cells.gaps)


def _holds_codes(cells: Cells) -> bool:
    """Whether what looks like numbers is codes, such as 007, 1E2 or 1.2.10."""
    text = cells.coded[1]
    if cells.count(cells.numerals.readable) < cells.count(~cells.gaps) / 2:
        return cells.numerals.readable.sum() <= _HANDFUL
    if matches(text, "[.,]").any():
        return False
    return bool(matches(text, ZERO_PADDED).any() or matches(text, LIKE_EXPONENT).mean() > 0.1)


def _mostly_numbers(cells: Cells) -> bool:
    """Numbers with a few words among them are a damaged column of numbers.

    A handful of values that all recur, such as 2, 3, 4 and "more", are categories.
    """
    numeric = matches(cells.coded[1], _NUMBER)
    words = cells.count(~numeric)
    present = cells.series.count()
    few_words = words <= max(1, present / 10) and words < present / 2
    return few_words or numeric.sum() > max(_HANDFUL, len(numeric) / 2)


def _holds_measures(cells: Cells) -> bool:
    """Numbers with a unit, or with marks for missing ones. Reading them reports any misfit."""
    numerals = cells.numerals
    text = cells.coded[1]
    found = numerals.readable
    words = ~found & ~cells.gaps
    many = found.sum() > _HANDFUL
    are_words_rare = many and cells.count(words) < cells.count(found) / 10
    if not found.any() or (words.any() and not are_words_rare):
        return False
    units = set(numerals.units[found]) - {""}
    if all(map(is_currency, units)):
        return True
    has_marks = matches(text, r"\d[.,]\d").any()
    # "Bus 12", "4G", "12B" and "3rd" are names.
    lettered = numerals.named | matches(text, r"^\d+([A-Z]|st|nd|rd|th)$")
    if lettered.any() and not has_marks:
        return False
    return (len(units) == 1 and bool(cells.unit)) or (many and len(units) <= 3)


def is_record_number(source: Cells) -> bool:
    """Whether it is named as an id, and nearly all its numbers are whole and differ."""
    if not ID_NAME.search(source.name) or source.unit:
        return False
    numbers = source.numbers()
    numbers = numbers[~np.isnan(numbers)]
    differ = len(np.unique(numbers)) >= max(_HANDFUL, 0.9 * len(numbers))
    return differ and bool((numbers == np.round(numbers)).all())


def is_counter(source: Cells, target: Cells | None) -> bool:
    """Whether a column of numbers only tells the rows apart."""
    if source.unit:
        return False
    numbers = source.numbers()
    index = source.series.index
    if index.nlevels > 1:  # each of several sources may count from 1
        numbers = numbers[index.codes[0] == np.bincount(index.codes[0]).argmax()]
    numbers = numbers[~np.isnan(numbers)]
    if not spread.are_serial(numbers):
        return False
    if ID_NAME.search(source.name) or spread.are_evenly_spaced(numbers):
        return True
    # With gaps it may be a measure that the file is sorted by, unless the target counts on.
    if target is None or not target.holds_numbers:
        return False
    return bool(target.series.min() > numbers.max())
