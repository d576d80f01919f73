"""The sentences of shifts and of alarms, by their notices' codes. `sentences` has the rest."""

_STUCK = (
    "If that stands for a value that was not recorded, restore it, or add the column to "
    "data.ignore."
)
_UNIT = (
    "Its unit may have changed: it is typically {old:number} in {earlier} and {new:number} in "
    "{later}, "
)
_MEDIAN = ": its median {way:code} from {old:number} to {new:number}."
_OFFSET = "If an instrument is off by a known amount, correct the file."
_WORDS = "If the two texts were cleaned differently, clean them alike."

#: What has happened to a column, and then what to do about it.
SHIFTS = {
    "missing": (
        "Its missing values rose from {old:.0%} of the rows to {new:.0%}.",
        "Restore the values, or add the column to data.ignore.",
    ),
    "filled": (
        "Its missing values fell from {old:.0%} of the rows to {new:.0%}.",
        "Labelled rows would show how to use it.",
    ),
    "constant": ("It is {value:.4g} in {share:.0%} of the rows in {later}.", _STUCK),
    "constant_category": ("It is {value!r} in {share:.0%} of the rows in {later}.", _STUCK),
    "sentinel": (
        "It is {value:.6g} in {share:.0%} of the rows in {later}, far from all its other values.",
        "If that stands for a missing one, leave those cells empty.",
    ),
    "unit": (_UNIT + "a factor of {factor:.4g}.", "If so, convert one file."),
    "degrees": (_UNIT + "as between °C and °F.", "If so, convert one file."),
    "offset": ("It is {by:number} {side:code}" + _MEDIAN, _OFFSET),
    "offset_by_share": ("It is {by:.0%} {side:code}" + _MEDIAN, _OFFSET),
    "scale": (
        "It varies {ratio:.2g} times as much: most values were from {old_low:number} to "
        "{old_high:number}, and are now from {new_low:number} to {new_high:number}.",
        "Check for another instrument, unit or rounding.",
    ),
    "shape": (
        "Its values are spread differently, and its mean {way:code} from {old:number} to "
        "{new:number}.",
        "Check for a cap, a default value or another population.",
    ),
    "respelled": (
        "It has {left:three} in {earlier}, and {arrived:three} in {later}.",
        "If they mean the same, spell them alike in both.",
    ),
    "new_categories": (
        "{share:.0%} of the rows in {later} have new categories: {arrived:three}.",
        "If they are other names for known ones, rename them.",
    ),
    "categories": (
        "{value!r} {way:code} from {old:.0%} of the rows to {new:.0%}.",
        "If you did not expect that, check how the rows were selected.",
    ),
    "frequency": (
        "The share of rows that have it {way:code} from {old:.0%} to {new:.0%}.",
        "Check that the features of both were made in the same way.",
    ),
    "other_words": (
        "Compared with {earlier}, {later} has more of {more:five}, and less of {less:five}.",
        _WORDS,
    ),
    "more_words": ("Compared with {earlier}, {later} has more of {more:five}.", _WORDS),
    "fewer_words": ("Compared with {earlier}, {later} has less of {less:five}.", _WORDS),
    "appearance": (
        "The images look different: {share:.0%} of the network's features have moved.",
        "Look for another camera, background or size, first in {examples:five}.",
    ),
    "out_of_step": (
        "It no longer goes with {partner!r}: their correlation was {old:.2f}, and is {new:.2f}.",
        "Look for a join or a sort that has put one of them on the wrong rows.",
    ),
    "relation": (
        "Its correlation with {partner!r} {way:code} from {old:.2f} to {new:.2f}.",
        "Labelled rows would show whether that matters.",
    ),
    "recurring": (
        "It differs from {earlier} in {size:.0%} of the rows, but the source had such values too.",
        "It may be seasonal.",
    ),
}

_DIRECTIONS = {"rose": "rose", "fell": "fell", "higher": "higher", "lower": "lower"}

_ALARMS = {
    "broken_column": "Column {column!r} seems to be broken.",
    "broken_columns": "Columns {columns:three} seem to be broken.",
    "columns_out_of_step": (
        "Column {column!r} no longer goes with {partner!r}, as after a bad join."
    ),
    "moved_columns": "What the model relies on has moved: {columns:three}.",
    "beyond_known": (
        "The model relies on {column!r}, and {share:.0%} of the rows have values there that it has "
        "never met."
    ),
    "more_unfamiliar": (
        "About {now:.0%} of the rows are unlike any known class, up from {before:.0%}."
    ),
    "less_sure": "The model's confidence has fallen from {before:.0%} to {now:.0%}.",
    "claims_less": (
        "By the model's own probabilities, its {metric:metric} has fallen from {before:rough} to "
        "{now:rough}."
    ),
    "falls_short": (
        "On {rows:,} labelled rows the {metric:metric} is {score:rough}, where {level:rough} or "
        "better was expected."
    ),
    "picked_rows": (
        "labels: the labelled rows are not a fair sample, so their scores raise no alarm; they "
        "still correct the estimates of later periods"
    ),
    "expected_short": (
        "By the labels of earlier periods, the {metric:metric} is probably about {score:rough}, "
        "where {level:rough} or better was expected."
    ),
}

SHIFT_SENTENCES = {code: " ".join(parts) for code, parts in SHIFTS.items()} | _DIRECTIONS | _ALARMS
