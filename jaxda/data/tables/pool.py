"""Several source tables as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxda.data.codings import aligned
from jaxda.data.dataset import Dataset, joined_if_all
from jaxda.data.tables import limits
from jaxda.data.tables.cells import Cells, Origin, column_names, origin, quoted
from jaxda.data.tables.labels import merge_spellings
from jaxda.errors import InputError


def _pool_column(parts: list[Cells]) -> Any:
    if all(part.holds_numbers for part in parts) or all(part.holds_times for part in parts):
        return np.concatenate([part.series.to_numpy() for part in parts])
    # Types that differ go on as text, for the encoder to settle as it does within one file.
    texts = [
        pd.Categorical.from_codes(codes, pd.Index(text.to_pandas(), dtype="str"))
        for codes, text in (part.coded for part in parts)
    ]
    return pd.api.types.union_categoricals(texts)


def _pool_labels(datasets: Sequence[Dataset]) -> np.ndarray | None:
    if all(dataset.labels is None for dataset in datasets):
        return None
    parts = [np.full(len(d), None) if d.labels is None else d.labels for d in datasets]
    if len({part.dtype for part in parts}) == 1 and parts[0].dtype != object:
        return np.concatenate(parts)
    labels = np.concatenate([part.astype(object) for part in parts])
    if any(isinstance(label, str) for label in set(labels)):  # one file's 1 is another's "1"
        return np.array([None if label is None else str(label) for label in labels], object)
    return labels if None in set(labels) else np.array(labels.tolist())


def pool_tables(datasets: Sequence[Dataset]) -> Dataset:
    """The rows of all the tables, in order. They must have the same columns, in any order."""
    name = " + ".join(dataset.name for dataset in datasets)
    limits.check_cells(name, sum(dataset.inputs.size for dataset in datasets))
    names = [column_names(dataset) for dataset in datasets]
    every = {key: own[key] for own in reversed(names) for key in own}
    for dataset, own in zip(datasets, names, strict=True):
        if missing := [column for key, column in every.items() if key not in own]:
            raise InputError(
                f"{dataset.name} lacks {quoted(missing)}, which another source has; "
                "give all sources the same columns, or add these to data.ignore"
            )
    columns = {
        column: _pool_column([Cells(d, own[key]) for d, own in zip(datasets, names, strict=True)])
        for key, column in names[0].items()
    }
    indexes = [dataset.inputs.index for dataset in datasets]
    owners = pd.Categorical([dataset.name for dataset in datasets]).repeat(list(map(len, indexes)))
    unit = "line" if all(index.name == "line" for index in indexes) else "row"
    index = pd.MultiIndex.from_arrays([owners, np.concatenate(indexes)], names=["file", unit])
    frame = pd.DataFrame(columns, index=index, copy=False)
    declared = frozenset().union(*(origin(dataset).categorical for dataset in datasets))
    files = {dataset.name: origin(dataset) for dataset in datasets}
    first = origin(datasets[0])
    frame.attrs["origin"] = Origin(
        categorical=declared,
        positional=first.positional,
        merges_labels=first.merges_labels,
        has_classes=first.has_classes,
        files=files,
    )
    labels = _pool_labels(datasets)
    if labels is not None:
        labels = merge_spellings(name, labels, merge=first.merges_labels)
    if labels is not None and first.merges_labels:
        ends = np.cumsum([len(dataset) for dataset in datasets])
        labels = np.concatenate(aligned(np.split(labels, ends[:-1])))
    ids = joined_if_all([None if origin(d).is_numbered else d.ids for d in datasets])
    groups = joined_if_all([dataset.groups for dataset in datasets])
    return Dataset(name, frame, labels, ids, groups)
