"""From a table's columns to a matrix of features."""

import collections
import difflib
import logging
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
import pydantic
import scipy.sparse

from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.labels import Label, class_numbers
from jaxda.data.tables.cells import Cells, column_names, origin, quoted, warn_once
from jaxda.data.tables.columns import Entry, OneHot, Scaled, fit_column
from jaxda.data.tables.kinds import COUNTER, UNIQUE, is_counter, is_record_number, kind_of
from jaxda.errors import InputError

_log = logging.getLogger(__name__)
_ID_HINT = "; to have one as the predictions' id, name it in data.id, here or in jaxda predict"

# Past either of these, features are sparse if that makes them smaller.
_DENSE_WIDTH = 1000
_DENSE_CELLS = 100_000_000

_LEARNED = ("number", "date", "category")
_FEWEST_TO_LOSE = 20  # target rows; fewer may lack a column's values by chance


def _match(dataset: Dataset, needed: list[str], unused: tuple[str, ...]) -> list[Any]:
    """The table's own name for each needed column."""
    own = column_names(dataset)
    known = {fold_name(name) for name in (*needed, *unused)}
    extra = [key for key in own if key not in known]
    if missing := [name for name in needed if fold_name(name) not in own]:
        if origin(dataset).positional:
            fix = "without a header, every file needs the label's column too, even if it is empty"
        elif near := difflib.get_close_matches(fold_name(missing[0]), extra, n=1):
            fix = f"if {own[near[0]]!r} is {missing[0]!r}, rename it"
        else:
            fix = "add what is missing, or train with it in data.ignore"
        noun = "column" if len(missing) == 1 else "columns"
        raise InputError(f"{dataset.name} lacks the source's {noun} {quoted(missing)}; {fix}")
    if extra:
        names = quoted([own[key] for key in extra])
        warn_once(dataset, "extra", f"left out {names}, which the source does not have")
    return [own[fold_name(name)] for name in needed]


def _kinds(source: Dataset, target: Dataset, *, robust: bool, revision: int) -> dict[Any, str]:
    """Each source column's kind, or why it is of no use."""
    kinds = {name: kind_of(Cells(source, name)) for name in source.inputs.columns}
    if not robust:
        return kinds
    theirs = {key: Cells(target, name) for key, name in column_names(target).items()}
    counters = {
        name: COUNTER
        for name, kind in kinds.items()
        if kind == "number" and is_counter(Cells(source, name), theirs.get(fold_name(name)))
    }
    if revision >= 2:
        numeric = (name for name, kind in kinds.items() if kind == "number")
        counters |= {name: COUNTER for name in numeric if is_record_number(Cells(source, name))}
    if len(counters) == sum(kind in _LEARNED for kind in kinds.values()):
        return kinds  # with nothing else to learn from, they must be meant as features
    return kinds | counters


def _score_kinds(
    source: Dataset, scores: Sequence[Any], classes: Sequence[Label]
) -> dict[Any, str]:
    """A single column is of predicted labels if it has text, or only the source's labels."""
    own = column_names(source)
    if absent := [name for name in scores if fold_name(name) not in own]:
        raise InputError(
            f"data.scores names {absent[0]!r}, which {source.name} lacks or leaves out"
        )
    kinds = {own[fold_name(name)]: "number" for name in scores}
    if len(kinds) < len(scores):
        raise InputError("data.scores names a column twice")
    if len(kinds) == 1 and classes:
        cells = Cells(source, next(iter(kinds)))
        values = np.array(cells.coded[1].to_pylist(), object)
        _, strangers = class_numbers(values, classes)
        if not strangers or not (cells.holds_numbers or cells.numerals.readable.any()):
            return dict.fromkeys(kinds, "category")
    return kinds


def _is_lost(column: Scaled | OneHot, source: Cells, target: Cells) -> bool:
    """Whether the target has no value in it, or none of the source's categories."""
    if len(target.series) < _FEWEST_TO_LOSE:
        return False
    if isinstance(column, Scaled):
        return bool(np.isnan(column.values(target)).all())
    return not {*column.spellings(source)} & {*column.spellings(target)}


class TableEncoder(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Standardised numbers and dates, and one-hot categories, in the source's column order.

    Attributes:
        unused: the source's columns that nothing could be learned from.
        lost: the columns that tell nothing of the target's rows. They are encoded and watched,
            but no model relies on them.
        sparse: whether `encode` returns a CSR array.
    """

    kind: Literal["table"] = "table"
    columns: tuple[Scaled | OneHot, ...]
    unused: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    sparse: bool = False

    @classmethod
    def fit(
        cls,
        source: Dataset,
        target: Dataset,
        *,
        robust: bool = False,
        revision: int = 2,
        scores: Sequence[Any] = (),
        text: Sequence[Any] = (),
        classes: Sequence[Label] = (),
    ) -> Self:
        """The source decides types and statistics; the target adds categories and indicators.

        If `robust`, tails are squashed, dates stay within the source's, and counters are left out.
        The columns of `scores` come last, in that order. Those of `text` are left to others.
        From `revision` 2, dates have cycles, and identifiers are not kept as text.
        """
        kinds = _kinds(source, target, robust=robust, revision=revision)
        score_kinds = _score_kinds(source, scores, classes)
        kinds = {name: kind for name, kind in kinds.items() if name not in score_kinds}
        prose = [name for name in kinds if fold_name(name) in map(fold_name, text)]
        kinds = {name: kind for name, kind in kinds.items() if name not in prose}
        used = [name for name, kind in kinds.items() if kind in _LEARNED]
        unused = {str(name): kinds[name] for name in kinds.keys() - used}
        for reason in sorted(set(unused.values())):
            names = quoted([name for name in kinds if kinds[name] == reason])
            hint = _ID_HINT if reason in (UNIQUE, COUNTER) else ""
            _log.warning("%s: left out for being %s: %s%s", source.name, reason, names, hint)
        if not (used or prose):
            raise InputError(
                f"{source.name} has nothing to learn from: every column is empty, constant, "
                "or text that differs in nearly every row"
            )
        left_out = tuple(sorted([*unused, *map(str, prose)]))
        used += score_kinds
        kinds |= score_kinds
        columns, lost = [], []
        for name, other in zip(used, _match(target, used, left_out), strict=True):
            theirs = Cells(target, other)
            if not theirs.series.count():
                _log.warning("%s: column %r is empty", target.name, other)
            is_feature = name not in score_kinds
            column = fit_column(
                kinds[name],
                Cells(source, name),
                theirs,
                robust=robust and is_feature,
                revision=revision,
                private=revision >= 2 and is_feature,
            )
            columns.append(column)
            if (
                robust
                and revision >= 2
                and is_feature
                and _is_lost(column, Cells(source, name), theirs)
            ):
                lost.append(column.name)
        if len(lost) == len(used) - len(score_kinds) and not prose:
            lost = []
        if lost:
            _log.warning(
                "%s: not relied on, for being empty there or having none of the source's "
                "categories: %s",
                target.name,
                quoted(lost),
            )
        _log_choices(columns)
        width = sum(column.width for column in columns)
        large = width > _DENSE_WIDTH or width * max(len(source), len(target)) > _DENSE_CELLS
        smaller = width > 2 * sum(column.entries_per_row for column in columns)
        return cls(
            columns=tuple(columns), unused=left_out, lost=tuple(lost), sparse=large and smaller
        )

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def starts(self) -> np.ndarray:
        """Where each column's features begin."""
        return np.cumsum([0, *(column.width for column in self.columns)], dtype=int)[:-1]

    def cells(self, dataset: Dataset) -> Iterator[tuple[Scaled | OneHot, Cells]]:
        names = _match(dataset, [column.name for column in self.columns], self.unused)
        for column, name in zip(self.columns, names, strict=True):
            yield column, Cells(dataset, name)

    def _entries(self, dataset: Dataset) -> Iterator[Entry]:
        offset = 0
        for column, cells in self.cells(dataset):
            for position, value in column.entries(cells):
                yield offset + position, value
            offset += column.width

    def encode(self, dataset: Dataset) -> Any:
        """Finite float32 features of shape (rows, width). No row depends on another."""
        rows = len(dataset)
        if not self.sparse:
            dense = np.zeros((rows, self.width), np.float32)
            every = np.arange(rows)
            for position, value in self._entries(dataset):
                dense[slice(None) if isinstance(position, int) else every, position] = value
            return dense
        per_row = sum(column.entries_per_row for column in self.columns)
        data = np.empty((rows, per_row), np.float32)
        indices = np.empty((rows, per_row), np.int32 if data.size < 2**31 else np.int64)
        for at, (position, value) in enumerate(self._entries(dataset)):
            indices[:, at] = position
            data[:, at] = value
        starts = np.arange(rows + 1, dtype=indices.dtype) * per_row
        matrix = scipy.sparse.csr_array((data.ravel(), indices.ravel(), starts), (rows, self.width))
        matrix.eliminate_zeros()
        return matrix

    def describe(self, text: Sequence[Any] = ()) -> str:
        if not self.columns:
            return "text alone"
        counts = collections.Counter[str](column.kind for column in self.columns)
        words = {"number": "numeric", "date": "date", "category": "categorical"}
        kinds = ", ".join(f"{counts[kind]} {word}" for kind, word in words.items() if counts[kind])
        steps = []
        if counts["number"] or counts["date"]:
            steps.append("standardised by the source")
        if counts["category"]:
            steps.append("one-hot")
        features = f"{self.width:,} sparse feature" if self.sparse else f"{self.width:,} feature"
        if self.width > 1:
            features += "s"
        others = [name for name in self.unused if fold_name(name) not in map(fold_name, text)]
        unused = f"; left out {quoted(others, 3)}" if others else ""
        noun = "column" if len(self.columns) == 1 else "columns"
        return f"{kinds} {noun} as {features} ({', '.join(steps)}){unused}"


def _log_choices(columns: list[Scaled | OneHot]) -> None:
    for choice, names in {
        "Read as categories": [c.name for c in columns if c.kind == "category"],
        "Read as dates": [c.name for c in columns if c.kind == "date"],
        "Missing values are marked in": [c.name for c in columns if c.indicator],
    }.items():
        if names:
            _log.info("%s: %s", choice, quoted(names))
    for column in columns:
        if isinstance(column, OneHot) and column.digested:
            _log.info("Column %r holds identifiers, so only their digests are stored", column.name)
        elif isinstance(column, Scaled) and column.cycles:
            cycles = ", ".join(cycle.name for cycle in column.cycles)
            _log.info("Column %r also gives its %s", column.name, cycles)
