"""Which source rows stay together in validation, and which target rows are source rows."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jaxda.config.schema import DataConfig
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.folding import fold_name
from jaxda.data.tables import entities
from jaxda.data.tables.columns import Scaled
from jaxda.data.tables.encoder import TableEncoder
from jaxda.problem.dependence import Dependence, are_copies, blocks
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output, is_labelled
from jaxda.problem.problem import Labelled
from jaxda.result import Notice, Notices, Overlap, notice

#: Fewer copies than this share of the rows change no score.
_NOTICED_COPIES = 0.01
_FEWEST_NEW_ROWS = 20


class Grouping(NamedTuple):
    """Each source row's group, if they have any, and how that was found."""

    groups: np.ndarray | None = None
    findings: Notices = ()


@dataclasses.dataclass(frozen=True)
class Declared:
    """What the source's own columns say, before they are encoded.

    Attributes:
        id_columns: those of entities that the target lacks. They are no features.
        times: by the column's name, each order that the rows may be in.
    """

    entities: Grouping = dataclasses.field(default_factory=Grouping)
    id_columns: tuple[Any, ...] = ()
    times: Mapping[Any, np.ndarray] = dataclasses.field(default_factory=dict)

    @classmethod
    def find(cls, data: DataConfig, source: Dataset, target: Dataset, output: Output) -> "Declared":
        times = {}
        if data.time is not None:
            times[data.time] = entities.times(source, data.time, day_first=data.day_first)
        if source.groups is not None:
            count = len(pd.unique(source.groups))
            found = notice("grouped_as_told", column=data.group, groups=count)
            return cls(Grouping(source.groups, (found,)), (), times)
        if data.folds == "random" or source.kind != "table":
            return cls(times=times)
        meant = {*map(fold_name, (*data.scores, *data.text, *times))}
        columns = entities.find_entities(source, target, output.encode(source)[0])
        columns = [each for each in columns if fold_name(each.column) not in meant]
        if columns and len(columns) < len(source.inputs.columns):
            name, groups = columns[0]
            found = notice("grouped_by_id", column=name, groups=groups.max() + 1)
            return cls(Grouping(groups, (found,)), tuple(each.column for each in columns), times)
        if (numbers := entities.from_ids(source, target)) is not None:
            found = notice("grouped_by_id", column=data.id or "id", groups=numbers.max() + 1)
            return cls(Grouping(numbers, (found,)), (), times)
        return cls(times=times)

    def with_dates(self, source: Dataset, inputs: Inputs) -> "Declared":
        """Unless `data.time` has named the order, any column of dates may give it."""
        if self.times or not isinstance(inputs.encoder, TableEncoder):
            return self
        times = {
            column.name: column.values(cells)
            for column, cells in inputs.encoder.cells(source)
            if isinstance(column, Scaled) and column.kind == "date"
        }
        return dataclasses.replace(self, times=times)

    def without_ids(self, table: Dataset) -> Dataset:
        ids = {*map(fold_name, self.id_columns)}
        if not ids:
            return table
        own = [name for name in table.inputs.columns if fold_name(name) in ids]
        return dataclasses.replace(table, inputs=table.inputs.drop(columns=own))


def group_rows(
    data: DataConfig,
    declared: Declared,
    source: Labelled,
    target: Rows,
    *,
    inputs: Inputs,
    row_keys: np.ndarray,
) -> Grouping:
    """Entities stay whole, a series is cut into blocks, and copies go with their first row."""
    grouping = declared.entities
    if data.time is not None:
        found = notice("blocks_by_time", column=data.time)
        grouping = _in_blocks(grouping, declared.times[data.time], source, found)
    if data.folds == "random":
        return grouping
    copies = _copies(source.rows, row_keys)
    if grouping.groups is None and Dependence.can_test(source.rows, target):
        grouping = _recognised(declared, source, target, inputs, copies)
    return grouping if copies is None else _with_copies(grouping, copies)


def find_overlap(
    encoded: Mapping[str, Labelled], row_keys: Mapping[str, np.ndarray]
) -> tuple[Overlap, Notices]:
    """From the data sets and their rows' hashes, by role. Enough rows are always left to score."""
    findings = []
    rows = len(row_keys["target"])
    shared = _source_rows_among(encoded["target"].rows, row_keys["target"], row_keys["source"])
    in_target = shared if rows - len(shared) >= _FEWEST_NEW_ROWS else shared[:0]
    if in_target.size:
        findings.append(notice("shared_rows", shared=len(in_target), rows=rows))

    scored = encoded.get("test", encoded["target"])
    if "test" in encoded:
        shared = _source_rows_among(scored.rows, row_keys["test"], row_keys["source"])
    labelled = np.flatnonzero(is_labelled(scored.labels))
    in_scored = np.flatnonzero(np.isin(labelled, shared))
    if in_scored.size and len(labelled) - len(in_scored) < _FEWEST_NEW_ROWS:
        findings.append(notice("only_shared_rows"))
        in_scored = in_scored[:0]
    if in_scored.size and "test" in encoded:
        findings.append(notice("shared_test_rows", shared=len(in_scored), rows=len(labelled)))
    overlap = Overlap(tuple(in_target.tolist()), tuple(in_scored.tolist()), len(labelled))
    return overlap, tuple(findings)


def _source_rows_among(rows: Rows, own_keys: np.ndarray, source_keys: np.ndarray) -> np.ndarray:
    """The numbers of those rows that are copies of source rows, if they are enough to matter."""
    shared = np.flatnonzero(np.isin(own_keys, source_keys))
    if len(shared) > _NOTICED_COPIES * len(own_keys) and are_copies(rows, shared):
        return shared
    return shared[:0]


def _copies(rows: Rows, row_keys: np.ndarray) -> np.ndarray | None:
    """For each row, the number of the first that is equal to it; or None if copies don't matter."""
    _, firsts, numbers = np.unique(row_keys, return_index=True, return_inverse=True)
    later = np.flatnonzero(firsts[numbers] != np.arange(len(numbers)))
    if len(later) > _NOTICED_COPIES * len(numbers) and are_copies(rows, later):
        return firsts[numbers]
    return None


def _recognised(
    declared: Declared, source: Labelled, target: Any, inputs: Inputs, copies: np.ndarray | None
) -> Grouping:
    """Copies would pass for any kind of dependence, so only the first of each is looked at."""
    every = np.arange(len(source.labels))
    firsts, places = np.unique(every if copies is None else copies, return_inverse=True)
    distinct: Any = source if copies is None else source.take(firsts)
    if not Dependence.can_test(distinct.rows, target):
        return Grouping()
    has_columns = inputs.encoder.kind in ("table", "matrix")
    owners = inputs.owners if has_columns else np.arange(target.shape[1])
    tests = Dependence(distinct.rows, distinct.labels, target, owners)

    for name, times in declared.times.items():
        if tests.is_series(times[firsts]):
            return _in_blocks(Grouping(), times, source, notice("blocks_by_time", column=name))
    found = _entities(tests, inputs, has_columns)
    if (found.groups is None or tests.follow_on(found.groups)) and tests.is_series(firsts):
        return _in_blocks(Grouping(), every, source, notice("blocks_by_order"))
    return found if found.groups is None else found._replace(groups=found.groups[places])


def _entities(tests: Dependence, inputs: Inputs, has_columns: bool) -> Grouping:
    """Where no id shows them."""
    if has_columns and (shared := tests.shared_values()):
        columns: list[Any] = shared[0]
        if inputs.encoder.kind == "table":
            columns = [inputs.column_names[at] for at in columns]
        found = notice("grouped_by_values", columns=columns, groups=shared[1].max() + 1)
        return Grouping(shared[1], (found,))
    if (clumps := tests.clumps()) is not None:
        return Grouping(clumps, (notice("grouped_by_clumps", groups=clumps.max() + 1),))
    return Grouping()


def _in_blocks(grouping: Grouping, times: np.ndarray, source: Labelled, found: Notice) -> Grouping:
    """Each source is cut on its own, and an entity goes with its earliest row."""
    own = np.empty(len(times), int)
    domains = np.zeros(len(times), int) if source.domains is None else source.domains
    for domain in np.unique(domains):
        rows = domains == domain
        own[rows] = blocks(times[rows], source.labels[rows])
    if grouping.groups is not None:
        own = pd.Series(own).groupby(grouping.groups).transform("min").to_numpy()
    return Grouping(own, (*grouping.findings, found))


def _with_copies(grouping: Grouping, copies: np.ndarray) -> Grouping:
    rows = np.arange(len(copies))
    findings = (*grouping.findings, notice("copies", share=np.mean(copies != rows)))
    if grouping.groups is None:
        return Grouping(copies, findings)
    groups = pd.factorize(grouping.groups)[0]
    links = sparse.coo_array((np.ones(len(rows)), (groups, groups[copies])), (len(rows),) * 2)
    joined = connected_components(links, directed=False)[1][groups]
    # Where copies chain most groups together, no fold could be cut, so only the copies move.
    if np.bincount(joined).max() > len(rows) / 3:
        return Grouping(groups[copies], findings)
    return Grouping(joined, findings)
