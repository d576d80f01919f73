"""Corrects typos in the labels that people have typed."""

import contextlib
import difflib
import logging
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from jaxda.data.folding import fold_name
from jaxda.data.labels import MISSING, Label, class_numbers
from jaxda.data.tables.cells import quoted
from jaxda.data.tables.values import is_gap
from jaxda.errors import InputError

_log = logging.getLogger(__name__)
#: A spelling that this many rows have is meant.
_DELIBERATE = 3
_NO_ANSWER = re.compile(r"|skip(ped)?|un(sure|clear)|not sure|do(n.t| not) know|tbd|todo")


def correct(labels: np.ndarray, classes: Sequence[Label], places: Sequence[str]) -> np.ndarray:
    """Each label as its class is spelled, or as a new class, or None if it is left out.

    `places` say where each was given, for messages.
    """
    numbers, strangers = class_numbers(labels, classes)
    counts = np.bincount(numbers[numbers != MISSING], minlength=len(classes) + len(strangers))
    meanings: dict[int, Label | None] = dict(enumerate(classes))
    known = list(classes)
    for number in sorted(range(len(classes), len(counts)), key=lambda n: -counts[n]):
        label = strangers[number - len(classes)]
        place = places[int(np.argmax(numbers == number))]
        meaning = _meaning(label, counts[number], known, place)
        meanings[number] = meaning
        if meaning is not None and meaning not in known:
            known.append(meaning)
    found = [meanings.get(number) for number in numbers]
    if len(known) > len(classes) + 1 and not {*found} & {*classes}:
        raise InputError(
            f"{places[0]}: none of the labels {quoted(strangers, 4)} is one of the classes "
            f"{quoted(list(classes), 4)}; spell them as the source does"
        )
    return np.array(found, object)


def _meaning(label: Label, count: int, classes: list[Label], place: str) -> Label | None:
    typed = fold_name(label)
    # scikit-learn marks unlabelled rows with −1.
    is_mark = typed in ("-1", "-1.0") and not any(str(x).startswith("-") for x in classes)
    if is_mark or _NO_ANSWER.fullmatch(typed) or is_gap(pa.array([typed]))[0]:
        _log.warning("labels: %s: %r is taken for no label", place, label)
        return None
    insist = f"; it becomes a class of its own once {_DELIBERATE} rows have it"
    alike = [x for x in classes if _is_typo(typed, fold_name(x), count)]
    if len(alike) == 1:
        _log.warning("labels: %s: %r is taken for %r%s", place, label, alike[0], insist)
        return alike[0]
    label = _typed_like(label, classes[0])
    if alike or isinstance(label, str) != isinstance(classes[0], str):
        shown = " or ".join(map(repr, (alike or classes)[:4]))
        message = "labels: %s: %r is left out, as it may be meant for %s%s"
        _log.warning(message, place, label, shown, insist if alike else "")
        return None
    message = "labels: %s: %r is a new class, with %d of the labels; if it is a slip, correct it"
    _log.warning(message, place, label, count)
    return label


def _typed_like(label: Label, known: Label) -> Label:
    if isinstance(known, str):
        return str(label)
    with contextlib.suppress(ValueError):
        number = float(label)
        return int(number) if number.is_integer() and not isinstance(known, float) else number
    return label


def _is_typo(typed: str, known: str, count: int) -> bool:
    """A letter wrong, missing, added or swapped. Other digits make another class."""
    if typed == known:
        return True
    if count >= _DELIBERATE or re.findall(r"\d", typed) != re.findall(r"\d", known):
        return False
    blocks = difflib.SequenceMatcher(None, typed, known, autojunk=False).get_matching_blocks()
    longer = max(len(typed), len(known))
    return longer > 2 and longer - sum(block.size for block in blocks) <= 1
