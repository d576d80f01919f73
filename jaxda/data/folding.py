"""The forms in which names, categories and labels are compared."""

import re
import unicodedata
from collections.abc import Iterable

BOOLEANS = {"true": 1.0, "false": 0.0}
# "None" and "Na" are not here: they are common as real categories.
MISSING = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
NOT_APPLICABLE = ("NA", "na", "N/A", "n/a")  # of those, the ones that may be a class

_YES = ("1.0", "yes", "ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "verdadero", "y", "t")
_NO = ("0.0", "no", "nein", "nee", "non", "não", "falsch", "faux", "falso", "n", "f")
_PLAIN_NUMBER = re.compile(r"[+-]?0*(\d{1,15}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?")


def fold_name(name: object) -> str:
    """Without letter case, padding or Unicode variants."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).lstrip("\ufeff").casefold().split())


def fold_value(text: str) -> str:
    """As `fold_name`; "01", "1.0" and "true" also equal "1", as a file may have retyped them."""
    text = fold_name(text)
    if text in BOOLEANS:
        return repr(BOOLEANS[text])
    return repr(float(text)) if _PLAIN_NUMBER.fullmatch(text) else text


def fold_code(text: str) -> str:
    """As `fold_value`, but "1E2" is not "100"."""
    if re.fullmatch(r"\d+e\d+", folded := fold_name(text)):
        return folded
    return fold_value(text)


def is_number(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(fold_value(text)))


def truth_values(labels: Iterable[str]) -> dict[str, bool]:
    """Those of a file's labels that plainly say yes or no, and which they say.

    Beside a 2, 1 is no yes. Nor is T beside N, which may be a tumour and normal tissue.
    """
    folded = {label: fold_value(label) for label in labels}
    words = set(folded.values())
    numbers = set(filter(is_number, words))
    meant = words & {*_YES, *_NO}
    if not numbers <= meant:
        meant -= numbers
    for pair in ({"y", "n"}, {"t", "f"}):
        if not (pair <= words or words <= pair):
            meant -= pair
    return {label: word in _YES for label, word in folded.items() if word in meant}
