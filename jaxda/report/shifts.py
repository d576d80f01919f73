"""What changed in the columns, in plain words, for a run and a check alike."""

from collections.abc import Sequence
from typing import Any

from jaxda.report.shift_sentences import SHIFTS
from jaxda.report.wording import Wording
from jaxda.result import Shift, ShiftKind

KINDS: dict[ShiftKind, str] = {
    "missing": "missing values",
    "filled": "fewer missing values",
    "sentinel": "a value that may mean none",
    "constant": "stuck at one value",
    "unit": "another unit",
    "respelled": "spelled differently",
    "new_categories": "new categories",
    "categories": "another mix of categories",
    "offset": "another level",
    "scale": "another spread",
    "shape": "other values",
    "frequency": "more or less common",
    "words": "other words",
    "appearance": "they look different",
    "jump": "a sudden jump",
    "out_of_step": "out of step",
    "relation": "another relation",
    "recurring": "as in the source",
}
_LISTED = 100


def gist(shift: Shift, wording: Wording) -> str:
    """What has happened to the column, without what to do about it."""
    if shift.advice.code not in SHIFTS:  # as an earlier release worded it
        return wording.say(shift.advice)
    return wording.fill(SHIFTS[shift.advice.code][0], **shift.advice.arguments)


def how_many(shifts: Sequence[Shift]) -> str:
    if not shifts:
        return "No single column has changed much."
    if shifts[0].kind == "appearance":
        return "The images look different."
    return "1 column has changed." if len(shifts) == 1 else f"{len(shifts):,} columns have changed."


def in_brief(shift: Shift, wording: Wording) -> str:
    """Only a fault comes with advice. That on other changes might go against the next step."""
    return wording.say(shift.advice) if shift.is_fault else gist(shift, wording)


def as_json(shifts: Sequence[Shift], wording: Wording) -> list[dict[str, Any]]:
    return [
        {
            "column": shift.column,
            "kind": shift.kind,
            "size": shift.size,
            "importance": shift.importance,
            "advice": wording.say(shift.advice),
        }
        for shift in shifts[:_LISTED]
    ]
