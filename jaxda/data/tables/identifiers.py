"""Which values may name a person or a record, and the digests that a model keeps in their place."""

import hashlib
import re
from collections.abc import Collection, Mapping

from jaxda.data.folding import fold_name

#: A value that is in fewer rows is rare.
FEWEST_ROWS = 5
#: A column with more values than this is no short list of options.
_OPTIONS = 20
_MARK = "#"

ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")
_PERSON_NAME = re.compile(
    r"((first|last|full|sur|user)?name|e?mail(address)?|(tele)?phone(number)?|mrn|ssn|iban"
    r"|(patient|subject|participant|person|customer|client|user|member|employee|student|account)"
    r"(id|name|no|nr|number|code|key)?)"
)
# An email address, or a long number however it is spaced.
_CONTACT = re.compile(r"\w@\w|(\d[ ()./-]{0,2}){7}")
# Those that no date and no range of numbers looks like.
_PLAIN_CONTACT = re.compile(r"\w@[\w-]+\.\w|^\+(\d[ ()./-]{0,2}){7}|\d{3}\)?[ .-]\d{3}[ .-]\d{4}$")
_CODE = re.compile(r"^\S*\d{3}\S*$")
_NUMBERED = re.compile(r"\d\d|[^\W\d]\W?\d|@")


def digest(text: str) -> str:
    """It is the same for "P7" and " p7", and for "007" and "7.0"."""
    return exact_digest(fold_name(text).lstrip("0").removesuffix(".0"))


def exact_digest(text: str) -> str:
    return _MARK + hashlib.sha256(text.encode()).hexdigest()[:15]


def is_digest(term: str) -> bool:
    return term.startswith(_MARK)


def as_number(digested: str) -> int:
    return int(digested.removeprefix(_MARK), 16)


def are_identifiers(name: str, counts: Mapping[str, int]) -> bool:
    """By the column's name, or else by the look of its values or by how few rows each has."""
    is_personal = _PERSON_NAME.fullmatch(re.sub(r"[\W_]", "", fold_name(name)))
    if _most_match(_PLAIN_CONTACT, counts) or (is_personal and _most_match(_NUMBERED, counts)):
        return True
    if is_personal or ID_NAME.search(name) or _most_match(_CONTACT, counts):
        return len(counts) > _OPTIONS // 2
    if len(counts) <= _OPTIONS:
        return False
    in_rare_values = sum(count for count in counts.values() if count < FEWEST_ROWS)
    return _most_match(_CODE, counts) or bool(in_rare_values > 0.1 * sum(counts.values()))


def _most_match(pattern: re.Pattern[str], values: Collection[str]) -> bool:
    return sum(bool(pattern.search(value)) for value in values) > len(values) / 2


def withheld(counts: Mapping[str, int]) -> set[str]:
    """Of other columns: the rare values of a long list, and rare phone numbers and addresses."""
    rare = {value for value, count in counts.items() if count < FEWEST_ROWS}
    if len(counts) > _OPTIONS:
        return rare
    found = {value for value in rare if _CONTACT.search(value)}
    return found if len(found) < len(counts) else set()
