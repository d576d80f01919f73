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

#: So many rows must share a spelling to make it a class: one that looks like a slip of the finger,
#: and one that is only a letter away from a class, as "Stage III" is from "Stage II".
_DESPITE_A_SLIP = 3
_DESPITE_A_LIKENESS = 2
#: In a shorter word, another letter often makes another word.
_LONG_WORD = 5
_ROMAN = re.compile(r"[ivx]+[abc]?")
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NO_ANSWER = re.compile(
    r"|skip(ped)?|un(sure|clear)|not sure|do(n.?t| not) know|can(.?t|not) (tell|say)|no idea|idk"
    r"|tbd|to ?do|.*\?"
)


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
    spellings = {x: fold_name(x) for x in classes}
    slips = [x for x, known in spellings.items() if _is_slip(typed, known)]
    if typed not in spellings.values() and count >= _DESPITE_A_SLIP:
        slips = []
    if len(slips) == 1:
        return slips[0], notice(
            "typo", place=place, label=label, meant=slips[0], rows=_DESPITE_A_SLIP
        )
    label = _typed_like(label, classes[0])
    alike = slips or [x for x, known in spellings.items() if _is_alike(typed, known)]
    needed = _DESPITE_A_SLIP if slips else _DESPITE_A_LIKENESS
    if slips or (alike and count < needed):
        return None, notice("unclear_typo", place=place, label=label, meant=alike, rows=needed)
    if meant := _abbreviated(typed, spellings):
        return None, notice("text_among_numbers", place=place, label=label, meant=meant)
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


def _abbreviated(typed: str, spellings: dict[Label, str]) -> list[Label]:
    """The classes that a single letter may stand for, unless letters are themselves classes."""
    if len(typed) > 1 or not typed.isalpha() or any(len(x) == 1 for x in spellings.values()):
        return []
    return [
        label for label, known in spellings.items() if known.startswith(typed) and known.isalpha()
    ]


def _is_alike(typed: str, known: str) -> bool:
    """A letter wrong, missing, added or swapped. Other digits make another class."""
    if re.findall(r"\d", typed) != re.findall(r"\d", known):
        return False
    blocks = difflib.SequenceMatcher(None, typed, known, autojunk=False).get_matching_blocks()
    longer = max(len(typed), len(known))
    return longer > 2 and longer - sum(block.size for block in blocks) <= 1


def _is_slip(typed: str, known: str) -> bool:
    """Whether they differ only in their spacing, or in one word and as a finger slips."""
    ours, theirs = _words(typed), _words(known)
    if "".join(ours) == "".join(theirs):
        return True
    pairs = [(x, y) for x, y in zip(ours, theirs, strict=False) if x != y]
    return len(ours) == len(theirs) and len(pairs) == 1 and _is_slip_in_word(*pairs[0])


def _words(text: str) -> list[str]:
    """A sign after a word, as in "B-", is a part of it."""
    return re.split(r"(?<=[^\W\d])[ _-]+(?=\w)|(?<=\d)[ _-]+(?=[^\W\d])", text.rstrip(".!"))


def _is_slip_in_word(typed: str, known: str) -> bool:
    is_code = len({*known}) < 3 or _ROMAN.fullmatch(known) or not (typed + known).isalpha()
    if is_code:
        return False
    places = range(len(known))
    swapped = {known[:at] + known[at : at + 2][::-1] + known[at + 2 :] for at in places}
    doubled = {known[:at] + known[at] + known[at:] for at in places}
    if typed in swapped | doubled:
        return True
    # Another first letter makes "atypical" of "typical".
    if len(known) < _LONG_WORD or typed[0] != known[0]:
        return False
    if len(typed) != len(known):
        shorter, longer = sorted((typed, known), key=len)
        return any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))
    wrong = [x + y for x, y in zip(typed, known, strict=True) if x != y]
    return len(wrong) == 1 and any(wrong[0] in row + " " + row[::-1] for row in _KEYBOARD)
