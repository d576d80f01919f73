"""What people meant by the classes that they typed."""

import contextlib
import difflib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from jaxda.data.folding import fold_name
from jaxda.data.labels import MISSING, Label, class_numbers
from jaxda.data.tables.cells import quoted
from jaxda.data.tables.values import is_gap
from jaxda.errors import InputError
from jaxda.result import Notice, Notices, notice

#: A spelling that this many rows have is meant.
_DELIBERATE = 3
_NO_ANSWER = re.compile(r"|skip(ped)?|un(sure|clear)|not sure|do(n.t| not) know|tbd|todo")


def corrected(
    labels: np.ndarray, classes: Sequence[Label], places: Sequence[str]
) -> tuple[np.ndarray, Notices]:
    """Each label as its class is spelled, or as a new class, or None if it is left out.

    There is a warning for each spelling that is no class's. `places` say where each was given.
    """
    numbers, strangers = class_numbers(labels, classes)
    counts = np.bincount(numbers[numbers != MISSING], minlength=len(classes) + len(strangers))
    meanings: dict[int, Label | None] = dict(enumerate(classes))
    known = list(classes)
    warnings = []
    for number in sorted(range(len(classes), len(counts)), key=lambda n: -counts[n]):
        label = strangers[number - len(classes)]
        place = places[int(np.argmax(numbers == number))]
        meaning, warning = _meaning(label, int(counts[number]), known, place)
        meanings[number] = meaning
        warnings.append(warning)
        if meaning is not None and meaning not in known:
            known.append(meaning)
    found = [meanings.get(number) for number in numbers]
    if len(known) > len(classes) + 1 and not {*found} & {*classes}:
        raise InputError(
            f"{places[0]}: none of the labels {quoted(strangers, 4)} is one of the classes "
            f"{quoted(list(classes), 4)}; spell them as the source does"
        )
    return np.array(found, object), tuple(warnings)


def _meaning(
    label: Label, count: int, classes: list[Label], place: str
) -> tuple[Label | None, Notice]:
    """Of a label that `count` rows have, and that is none of the classes."""
    typed = fold_name(label)
    # scikit-learn marks unlabelled rows with −1.
    is_mark = typed in ("-1", "-1.0") and not any(str(x).startswith("-") for x in classes)
    if is_mark or _NO_ANSWER.fullmatch(typed) or is_gap(pa.array([typed]))[0]:
        return None, notice("no_answer", place=place, label=label)
    alike = [x for x in classes if _is_typo(typed, fold_name(x), count)]
    if len(alike) == 1:
        return alike[0], notice("typo", place=place, label=label, meant=alike[0], rows=_DELIBERATE)
    label = _typed_like(label, classes[0])
    if alike:
        return None, notice("unclear_typo", place=place, label=label, meant=alike, rows=_DELIBERATE)
    if isinstance(label, str) != isinstance(classes[0], str):
        return None, notice("text_among_numbers", place=place, label=label, meant=classes[:4])
    return label, notice("new_class", place=place, label=label, count=count)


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
