"""Which of a table's columns are the label, the id, the group and the features."""

import dataclasses
import re

from jaxda.data.folding import fold_name
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import RawTable
from jaxda.errors import InputError, unknown

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
_APART = ("id", "group", "weight", "ignore", "scores", "text")  # from the label
_LABEL_WORDS = {"label", "class", "target", "y", "outcome", "category", "diagnosis", "result"}


@dataclasses.dataclass(frozen=True)
class Roles:
    """Columns by their position. Nameless ones must turn out to be empty."""

    label: int | None
    id: int | None
    group: int | None
    weight: int | None
    features: list[int]
    categorical: frozenset[int]
    nameless: list[int]
    notes: list[str]


def _positions(table: RawTable) -> dict[str, int]:
    positions: dict[str, int] = {}
    for at, name in enumerate(table.columns):
        if name and (first := positions.setdefault(fold_name(name), at)) != at:
            raise InputError(
                f"{table.name} has two columns named {name!r}, at positions {first} and {at} "
                "(letter case does not count); rename one, or set data.header=false "
                "if the file has no header"
            )
    return positions


def _named(options: TableOptions) -> list[tuple[str, str]]:
    """Each column that the options name, with the key that names it."""
    named = [(key, getattr(options, key)) for key in ("label", "id", "group", "weight")]
    for key in ("ignore", "categorical", "scores", "text"):
        named += [(key, name) for name in getattr(options, key)]
    for key, name in named:
        if not options.header and name is not None and not str(name).isdecimal():
            raise InputError(
                f"with data.header=false, data.{key} is a position from 0, not {name!r}"
            )
    return [(key, str(name)) for key, name in named if name is not None]


def assign_roles(table: RawTable, options: TableOptions) -> Roles:
    """Columns that the options name but the table lacks are passed over."""
    positions = _positions(table)
    found: dict[str, list[int]] = {key: [] for key in (*_APART, "label")}
    found["categorical"] = list(table.categorical)
    for key, name in _named(options):
        if (at := positions.get(fold_name(name))) is not None:
            found[key].append(at)
    for key in _APART:
        if set(found["label"]) & set(found[key]):
            raise InputError(f"data.label and data.{key} both name {options.label!r}")

    notes = []
    taken = {*found["label"], *found["ignore"]}
    if options.id is None and (at := positions.get("id")) is not None and at not in taken:
        found["id"] = [at]
        notes.append(f"column {table.columns[at]!r} is the id, and is not learned from")
    taken |= {*found["id"], *found["group"], *found["weight"]}
    for at, name in enumerate(table.columns):
        if at not in taken and (_SAVED_INDEX.fullmatch(name) or (at == 0 and not name)):
            taken.add(at)
            notes.append(f"left out column {name or at!r}, which looks like a saved row index")

    free = [at for at in range(len(table.columns)) if at not in taken]
    features = [at for at in free if table.columns[at]]
    if not features:
        raise InputError(
            f"{table.name} has no columns to learn from: its columns are {table.columns[:10]}"
        )
    label, id_, group, weight = (
        next(iter(found[key]), None) for key in ("label", "id", "group", "weight")
    )
    nameless = [at for at in free if not table.columns[at]]
    categorical = frozenset(found["categorical"])
    return Roles(label, id_, group, weight, features, categorical, nameless, notes)


def check_named_columns(table: RawTable, options: TableOptions) -> None:
    """Raises unless a label is named and the table has every column that the options name."""
    positions = _positions(table)
    names = [name for name in table.columns if name]
    hint = "; if that is several columns, set data.separator" if len(names) == 1 else ""
    if options.label is None:
        likely = [n for n in names if _LABEL_WORDS & set(re.split(r"[\W_]+", fold_name(n)))]
        shown = ", ".join(map(repr, names[:30])) + (", ..." if len(names) > 30 else "")
        raise InputError(
            f"say which column of {table.name} holds the labels, with --label or data.label: "
            f"perhaps {' or '.join(map(repr, likely[:3] or names[-1:]))}. "
            f"Its columns are {shown}{hint}"
        )
    for key, name in _named(options):
        if fold_name(name) in positions:
            continue
        if not options.header:
            raise InputError(
                f"{table.name} has columns 0 to {len(names) - 1}, but data.{key} is {name}{hint}"
            )
        if name.isdecimal():
            hint = "; a column is given by its position only with data.header=false"
        # The nearest name is sought in the letter case that the file uses.
        typed = name.upper() if "".join(names).isupper() else name
        raise InputError(f"{table.name}: data.{key}: {unknown('column', typed, names)}{hint}")
