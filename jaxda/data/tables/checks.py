"""Warnings about columns that make a result look better or worse than it is."""

import contextlib
import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.tables.cells import Cells, column_names
from jaxda.data.tables.kinds import kind_of
from jaxda.data.tables.spread import wild_values
from jaxda.errors import InputError

_SAMPLE = 4000
_GIVEAWAY = 0.99  # balanced accuracy from one column; the best of the iris data reaches 0.96
_FEWEST = 10  # rows of a class, or values of a column, that can support a warning


class UnitChange(NamedTuple):
    """A column's typical size in two files. `factor` is None between °C and °F."""

    old: float
    new: float
    factor: float | None


def column_warnings(source: Dataset, target: Dataset) -> list[str]:
    """Columns that alone give away the source's label, hold wild values, or changed their unit."""
    source, target = _with_numbers(source), _with_numbers(target)
    rng = np.random.default_rng(0)
    rows, classes = _sample_by_class(source.labels, rng)
    ours, theirs = (
        rng.choice(len(d), min(len(d), _SAMPLE), replace=False) for d in (source, target)
    )
    others = column_names(target)
    giveaways = {}
    warnings = []
    for name, column in source.inputs.items():
        if len(rows) and (score := _score_alone(column.iloc[rows], classes)) >= _GIVEAWAY:
            giveaways[fold_name(name)] = (
                f"column {name!r} alone gives away the label ({score:.0%} right on held-out "
                "source rows); if it is not known before the label is, add it to data.ignore"
            )
        if (other := others.get(fold_name(name))) is None:
            continue
        before, after = column.iloc[ours], target.inputs[other].iloc[theirs]
        if before.dtype.kind == after.dtype.kind == "f" and (change := unit_change(before, after)):
            how = f"a factor of {change.factor:.4g}" if change.factor else "as between °C and °F"
            warnings.append(
                f"column {name!r} may have changed its unit: it is typically {change.old:.4g} in "
                f"the source and {change.new:.4g} in the target, {how}; if so, convert one file"
            )
    # The far values of a giveaway are a rare class's.
    wild = _wild_columns([source, target], column_names(source).keys() - giveaways)
    return [*giveaways.values(), *warnings, *wild]


def _with_numbers(dataset: Dataset) -> Dataset:
    """The table, with text such as "$5" as numbers."""
    frame = dataset.inputs.copy(deep=False)
    for name in frame.select_dtypes("category"):
        with contextlib.suppress(InputError):  # the encoder reports it, if it needs the column
            cells = Cells(dataset, name)
            if kind_of(cells) == "number":
                frame[name] = cells.numbers()
    return dataclasses.replace(dataset, inputs=frame)


def _wild_columns(datasets: list[Dataset], learned: set[str]) -> list[str]:
    """One warning for each file, since a sentinel is often in every column."""
    warnings = []
    for dataset in datasets:
        found = []
        for name, column in dataset.inputs.items():
            if column.dtype.kind != "f" or fold_name(name) not in learned:
                continue
            numbers = column.to_numpy()
            if len(wild := wild_values(numbers[np.isfinite(numbers)])):
                found.append(f"{name!r} ({len(wild):,}, such as {wild[0]:g})")
        if found:
            more = f" and {len(found) - 8:,} more" if len(found) > 8 else ""
            warnings.append(
                f"{dataset.name} has values far from all others in column {', '.join(found[:8])}"
                f"{more}; if they are mistakes or stand for 'missing', leave those cells empty"
            )
    return warnings


def _sample_by_class(
    labels: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their classes from 0, sorted by class, with rare classes well represented."""
    codes = np.zeros(0, int) if labels is None else pd.factorize(labels)[0]
    counts = np.bincount(codes[codes >= 0])
    common = [code for code in np.argsort(-counts)[:100] if counts[code] >= _FEWEST]
    if len(common) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    parts = [
        rng.choice(np.flatnonzero(codes == code), min(counts[code], _SAMPLE // len(common)), False)
        for code in common
    ]
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _score_alone(column: pd.Series, classes: np.ndarray) -> float:
    """Balanced accuracy of the commonest class at the nearest value, over two folds."""
    ordered = column.dtype.kind in "fM"
    codes, distinct = pd.factorize(column, sort=ordered, use_na_sentinel=False)
    sizes, right = np.bincount(classes), np.zeros(len(classes))
    # Numbers are placed by value, and missing ones, which sort last, beyond them all.
    places = np.arange(len(distinct), dtype=float)
    if column.dtype.kind == "f":
        places = np.nan_to_num(np.clip(distinct.to_numpy(np.float64), -1e300, 1e300), nan=1e301)
    for fold in (0, 1):
        train = np.arange(len(classes)) % 2 == fold
        votes = np.zeros((len(distinct), len(sizes)))
        np.add.at(votes, (codes[train], classes[train]), 1 / sizes[classes[train]])
        seen, asked = np.flatnonzero(votes.any(axis=1)), codes[~train]
        nearest = seen[np.searchsorted((places[seen][1:] + places[seen][:-1]) / 2, places[asked])]
        known = ordered | (nearest == asked)
        right[~train] = known & (votes.argmax(axis=1)[nearest] == classes[~train])
    return float((np.bincount(classes, right) / sizes).mean())


def unit_change(source: Any, target: Any) -> UnitChange | None:
    """A unit scales a column's size and its spread alike, which a real shift rarely does."""
    quantiles = []
    for column in (source, target):
        sizes = np.abs(np.asarray(column, np.float64))
        if len(sizes := sizes[np.isfinite(sizes) & (sizes > 0)]) < 2 * _FEWEST:
            return None
        quantiles.append(np.quantile(sizes, [0.1, 0.25, 0.5, 0.75, 0.9]))
    small, large = sorted(quantiles, key=lambda q: q[2])
    if small[1] == small[3]:
        return None
    size = float(large[2] / small[2])
    spread = (large[3] - large[1]) / (small[3] - small[1])
    apart = large[0] > small[4]
    old, new = (float(each[2]) for each in quantiles)
    # Small factors, as from kilograms to pounds, need more evidence than large ones.
    if (size > 6 and spread > 4) or (apart and size > 2 and 0.7 < spread / size < 1.4):
        return UnitChange(old, new, size)
    if apart and 1.4 < spread < 2.3 and small[1] < (large[2] - 32) / 1.8 < small[3]:
        return UnitChange(old, new, None)
    return None
