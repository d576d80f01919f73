"""Later rows as a series: several inputs, or one that is cut by a column."""

import collections
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.read import is_named, read
from jaxda.data.tables.cells import Cells, column_names, origin
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.kinds import kind_of
from jaxda.data.tables.options import TABLE_SUFFIXES, TableOptions, split_suffixes
from jaxda.errors import InputError, unknown
from jaxda.monitor.calendars import place_in_cycle
from jaxda.problem.inputs import Inputs, as_dataset
from jaxda.runtime import notices

_MOST_PERIODS = 400
#: Dates are cut by the first of these that they span so many of: years, months, weeks or days.
_LENGTHS = {"Y": 7, "M": 3, "W": 3, "D": 0}


class Period(NamedTuple):
    """Some later rows.

    Attributes:
        entry: the file that they are from, if any.
        cut_by: the model's column that has one value here by design, if any.
        warnings: from reading them.
    """

    name: str
    dataset: Dataset
    entry: str | None = None
    cut_by: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def from_entries(entries: Sequence[str], inputs: Inputs, by: str | None) -> Iterator[Period]:
    """Each file is read when its turn comes."""
    return _periods(_by_file_name(entries), {}, inputs, by)


def from_python(X: Any, y: Any, inputs: Inputs, by: Any) -> Iterator[Period]:
    """The arguments are those of `Predictor.check`."""
    parts = several(X)
    if parts is None:
        (name,) = _by_file_name([os.fspath(X)]) if isinstance(X, str | os.PathLike) else ["X"]
        return _periods({name: X}, {name: y}, inputs, by)
    if y is None:
        y = {}
    elif not isinstance(y, Mapping) and len(y) == len(parts):
        y = dict(zip(parts, y, strict=True))
    if not isinstance(y, Mapping) or {*map(str, y)} - parts.keys():
        raise InputError("X has several periods, so y needs their labels in the same form")
    return _periods(parts, {str(name): labels for name, labels in y.items()}, inputs, by)


def several(X: Any) -> dict[str, Any] | None:
    """By name, the inputs in a mapping, or in a list of tables or their files. None if X is one."""
    if isinstance(X, Mapping):
        return {str(name): part for name, part in X.items()}
    if not (isinstance(X, list | tuple) and X):
        return None
    if hasattr(X[0], "columns"):
        return {str(number): part for number, part in enumerate(X, 1)}
    if isinstance(X[0], str | os.PathLike) and split_suffixes(Path(X[0]))[0] in TABLE_SUFFIXES:
        return _by_file_name([*map(os.fspath, X)])
    return None


def _by_file_name(entries: Sequence[str]) -> dict[str, str]:
    """By the files' names, with as many of their folders as it takes to tell them apart."""
    if twice := [entry for entry, count in collections.Counter(entries).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice")
    parts = [(entry,) if is_named(entry) else Path(entry).parts for entry in entries]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(each[-depth:]) or "." for each in parts]
        if len(set(names)) == len(names):
            return dict(zip(names, entries, strict=True))
    return {entry: entry for entry in entries}


def _periods(
    parts: Mapping[str, Any], labels: Mapping[str, Any], inputs: Inputs, by: Any
) -> Iterator[Period]:
    """`parts` are data entries or rows in memory, and `labels` take the place of their own."""
    if not parts:
        raise InputError("there is nothing to check")
    options = _keeping(inputs.options, by)
    for name, part in parts.items():
        entry = os.fspath(part) if isinstance(part, str | os.PathLike) else None
        with notices.collected() as logged:
            dataset = as_dataset(part, name, options) if entry is None else read(entry, options)
        if labels.get(name) is not None:
            dataset = _labelled(dataset, labels[name])
        whole = Period(name, dataset, entry, warnings=tuple(logged))
        if by is None:
            yield whole
            continue
        for period in _cut(whole, by, inputs):
            yield period if len(parts) == 1 else period._replace(name=f"{name}: {period.name}")


def _labelled(dataset: Dataset, y: Any) -> Dataset:
    """A NaN among the labels makes whole numbers floats, and that is undone."""
    given = np.asarray(y, object)
    if given.shape not in ((len(dataset),), (len(dataset), 1)):
        raise InputError(f"{dataset.name} has {len(dataset):,} rows, but {given.size:,} labels")
    labels = pd.Series(given.ravel()).convert_dtypes().to_numpy(object, na_value=None)
    return dataclasses.replace(dataset, labels=labels, numeric_labels=None)


def _keeping(options: TableOptions, by: Any) -> TableOptions:
    """So that the column is read, even if the model leaves it out."""
    if not isinstance(by, str | int):
        return options
    ignore = tuple(name for name in options.ignore if fold_name(name) != fold_name(by))
    roles = [x for x in ("group", "weight") if fold_name(getattr(options, x)) == fold_name(by)]
    return options.model_copy(update={"ignore": ignore, **dict.fromkeys(roles)})


def _cut(whole: Period, by: Any, inputs: Inputs) -> Iterator[Period]:
    dataset, cut_by = whole.dataset, whole.cut_by
    if isinstance(by, str | int):
        cells = _column(dataset, by)
        dataset, cut_by = _without_a_stranger(dataset, cells, inputs)
    elif np.shape(by) == (len(dataset),):
        cells = Cells(Dataset(dataset.name, pd.DataFrame({"by": pd.Series(by).array})), "by")
    else:
        raise InputError(f"{dataset.name} has {len(dataset):,} rows, but by has {np.size(by):,}")
    numbers, names = _numbered(cells, inputs.options)
    if dataset.ids is None:
        dataset = dataclasses.replace(dataset, ids=np.arange(len(dataset)))
    for number, name in enumerate(names):
        rows = dataset.take(np.flatnonzero(numbers == number))
        if rows.kind == "table":  # each period has its own warnings
            rows.inputs.attrs["origin"] = dataclasses.replace(origin(dataset), said=set())
        yield whole._replace(name=name, dataset=rows, cut_by=cut_by)


def _column(dataset: Dataset, by: str | int) -> Cells:
    if dataset.kind != "table":
        raise InputError(f"only a table can be cut by a column, and {dataset.name} is none")
    names = column_names(dataset)
    if fold_name(by) not in names:
        known = map(str, names.values())
        raise InputError(f"{dataset.name}: {unknown('column to cut by:', str(by), known)}")
    return Cells(dataset, names[fold_name(by)])


def _without_a_stranger(
    dataset: Dataset, cells: Cells, inputs: Inputs
) -> tuple[Dataset, tuple[str, ...]]:
    """The table less the column, unless the model reads it. Then its name there is given too."""
    read_names = inputs.column_names if isinstance(inputs.encoder, TableEncoder) else []
    if own := tuple(name for name in read_names if fold_name(name) == fold_name(cells.name)):
        return dataset, own
    return dataclasses.replace(dataset, inputs=dataset.inputs.drop(columns=cells.series.name)), ()


def _numbered(cells: Cells, options: TableOptions) -> tuple[np.ndarray, list[str]]:
    """Each row's period from 0, and the periods' names, in order."""
    if (gaps := int(cells.series.isna().sum())) > 0:
        raise InputError(
            f"{cells.dataset.name}: column {cells.name!r} is empty in {gaps:,} rows, so they are "
            "of no period; fill it in, or leave those rows out"
        )
    if cells.holds_times or (not cells.holds_numbers and kind_of(cells) == "date"):
        seconds = cells.seconds(options.day_first, cells.date_orders())
        cells.refuse(np.isnan(seconds), "is no date, so its row is of no period")
        return _of_dates(seconds)
    codes, distinct = cells.coded
    if len(distinct) > _MOST_PERIODS:
        raise InputError(
            f"{cells.dataset.name}: column {cells.name!r} has {len(distinct):,} values, too many "
            "for periods; cut by a column of dates, or by one such as the month"
        )
    names = [re.sub(r"^(-?\d+)\.0$", r"\1", name) for name in distinct.to_pylist()]
    order = _order(names, in_blocks=bool(np.all(np.diff(codes) >= 0)))
    return np.argsort(order)[codes], [names[at] for at in order]


def _of_dates(seconds: np.ndarray) -> tuple[np.ndarray, list[str]]:
    dates = pd.DatetimeIndex(seconds.astype("M8[s]"))
    cuts = (pd.factorize(dates.to_period(length), sort=True) for length in _LENGTHS)
    pairs = zip(cuts, _LENGTHS.values(), strict=True)
    numbers, spans = next(cut for cut, fewest in pairs if len(cut[1]) >= fewest)
    return numbers, [str(span).partition("/")[0] for span in spans]  # a week goes by its Monday


def _order(names: list[str], *, in_blocks: bool) -> list[int]:
    """Of names that are listed as the file first has them.

    Months and numbers have an order of their own, which a file may begin anywhere in, as one from
    November to February does. Other names keep the file's order, unless their rows are mixed.
    """
    listed = [*range(len(names))]
    order = sorted(listed, key=lambda at: _sort_key(names[at]))
    start = order.index(0)
    has_own_order = all(re.search(r"\d", x) or place_in_cycle(x) is not None for x in names)
    is_cyclic = not any(re.search(r"\d{3}", name) for name in names) and len(names) > 2
    is_rotation = is_cyclic and order[start:] + order[:start] == listed
    return listed if in_blocks and (is_rotation or not has_own_order) else order


def _sort_key(name: str) -> list[tuple[float, str]]:
    """Any year comes first, so `Q4 2023` is before `Q1 2024`, and `Dec-23` before `Jan-24`."""
    words = re.findall(r"(?:^-)?\d+(?:\.\d+$)?|[^\W\d_]+", name)
    places = [place_in_cycle(word) for word in words]
    if any(place is not None for place in places):
        numbers = [(float(word), "") for word in words if word[-1].isdigit()]
        return numbers[::-1] + [(place, "") for place in places if place is not None]
    words.sort(key=lambda word: not re.fullmatch(r"(19|20)\d\d", word))
    return [(float(x), "") if x[-1].isdigit() else (np.inf, x.casefold()) for x in words]
