"""Sheets of rows for a person to label: an id, the row's own cells, and the label.

A table's cells are as its file has them. A matrix has a column for each feature, or if it is sparse
or very wide, one of `index:value` pairs. An image is named by its file.
"""

import codecs
import dataclasses
import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from jaxda.data import numeric_labels
from jaxda.data.arrays import converted
from jaxda.data.dataset import Dataset, NumericLabels
from jaxda.data.folding import fold_name
from jaxda.data.formats import table_path
from jaxda.data.images.collection import Images
from jaxda.data.read import is_named, read
from jaxda.data.signals import flattened, holds_windows
from jaxda.data.tables.columns import Scaled
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.labels import to_labels, to_numeric_labels
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.prose import texts_of
from jaxda.data.tables.raw import Chunk, RawTable
from jaxda.data.tables.read import decimal_of, open_table, read_rows
from jaxda.data.tables.values import TEXT, as_text
from jaxda.data.tables.write import write_table
from jaxda.errors import InputError, reading

Row = dict[str, str]  # cells by their column's name
ID, FEATURES, FILE = "id", "features", "file"
_OWN_ID = "id (own)"
_WIDEST = 10_000  # a spreadsheet has 16,384 columns


class Sheet(NamedTuple):
    """The rows of a sheet that have a label.

    Attributes:
        places: where each is in the file, for messages.
        ids: empty where there is none.
        cells: as text, but for the id and the label. Only a table has them.
        examples: makes a data set of the cells, or raises an InputError.
    """

    name: str
    places: list[str]
    ids: list[str]
    cells: list[Row]
    labels: np.ndarray
    examples: Callable[[], Dataset]
    amounts: NumericLabels


def label_column(options: TableOptions) -> str:
    return "label" if options.label is None else str(options.label)


def reading_options(options: TableOptions) -> TableOptions:
    """How a run's sheets are read. They are UTF-8 with a header, whatever its own files are."""
    kept = options.model_dump(
        include={"id", "group", "weight", "array", "ignore", "categorical", "day_first"}
        | {"robust", "revision"}
    )
    own = {key: x for key, x in options.files.items() if key == "validation"}
    return TableOptions(label=label_column(options), files=own, **kept)


def as_csv(ids: Sequence[Any], cells: Sequence[Row], label: str, labels: Sequence[Any]) -> bytes:
    names = [*dict.fromkeys(name for row in cells for name in row)]
    columns = [ids, *([row.get(name, "") for row in cells] for name in names), labels]
    table = pa.table([pa.array(map(str, x), TEXT) for x in columns], [ID, *names, label])
    write_table(file := io.BytesIO(), Path("sheet.csv"), table.column_names, [table])
    # Without the mark, Excel would take accents for another encoding's.
    return codecs.BOM_UTF8 * (not file.getvalue().isascii()) + file.getvalue()


def table_cells(path: Path, options: TableOptions, lines: np.ndarray) -> list[Row]:
    """Those lines of a table as they are written, with ignored columns but no id or label."""
    table, options = open_table(path, options)
    left_out = {fold_name(x) for x in ("", options.id or ID, label_column(options))}
    # With `data.id` set, a column that is called "id" is a feature.
    names = {
        at: _OWN_ID if fold_name(name) == ID else name
        for at, name in enumerate(table.columns)
        if fold_name(name) not in left_out
    }
    found: dict[int, Row] = {}
    for numbers, cells in table.chunks([*names]):
        if (wanted := np.isin(numbers, lines)).any():
            text = {name: _text(cells[at].filter(wanted)) for at, name in names.items()}
            found |= zip(numbers[wanted].tolist(), _by_row(text), strict=True)
    return [found[line] for line in lines.tolist()]


def own_cells(dataset: Dataset, pictures: Path | None) -> list[Row]:
    """Of examples in memory. Images that have no file of their own get one in `pictures`."""
    inputs = dataset.inputs
    if dataset.kind == "table":
        return inputs.astype(object).fillna("").astype(str).to_dict("records")
    if dataset.kind == "images":
        if pictures is None:
            return [{}] * len(dataset)
        images = inputs if isinstance(inputs, Images) else Images.from_array(inputs)
        return [{FILE: str(_file_of(images, at, pictures))} for at in range(len(images))]
    if not sparse.issparse(inputs) and inputs.shape[1] <= _WIDEST:
        return [{str(at): str(value) for at, value in enumerate(row)} for row in inputs]
    rows = (sparse.csr_array(inputs[[at]]).sorted_indices() for at in range(len(dataset)))
    pairs = (zip(row.indices, row.data, strict=True) for row in rows)
    return [{FEATURES: " ".join(f"{at}:{value!s}" for at, value in each)} for each in pairs]


def plain_cells(table: Dataset, encoder: TableEncoder, text: Sequence[Any]) -> list[Row]:
    """With numbers and dates spelled one way, so that rows of several files can share a sheet."""
    columns = {str(name): texts_of(table, name) for name in text}
    for column, cells in encoder.cells(table):
        columns[column.name] = texts_of(table, cells.name)
        if isinstance(column, Scaled) and not column.unit:
            values = pd.Series(column.values(cells))
            values = pd.to_datetime(values, unit="s") if column.kind == "date" else values
            columns[column.name] = values.astype(str).fillna("").tolist()
    return _by_row({_OWN_ID if fold_name(name) == ID else name: x for name, x in columns.items()})


def open_sheet(entry: str, options: TableOptions, kind: str) -> Sheet:
    """A table is read as a sheet, and anything else as labelled examples without ids."""
    if not is_named(entry) and (path := table_path(entry)):
        return read_sheet(path, options, kind)
    dataset = read(entry, options)
    if dataset.labels is None:
        raise InputError(f"{entry} has no labels")
    filled = np.flatnonzero([label is not None for label in dataset.labels])
    labels = dataset.labels[filled]
    if holds_windows(dataset):
        dataset = flattened(dataset) if kind == "matrix" else converted(dataset)
    examples = dataset.take(filled)
    places = [f"{entry}, example {at} (counting from 0)" for at in filled]
    ids = [""] * len(places)
    amounts = numeric_labels.from_dataset(examples)
    return Sheet(entry, places, ids, [], labels, lambda: examples, amounts)


def read_sheet(path: Path, options: TableOptions, kind: str) -> Sheet:
    """`kind` is that of the examples which its cells stand for."""
    table, options = open_table(path, options)
    table = _unescaped(table)
    positions = {fold_name(name): at for at, name in enumerate(table.columns)}
    if (label := positions.get(fold_name(options.label))) is None:
        raise InputError(
            f"{path} has no column {options.label!r} for the labels; rename one of "
            f"{table.columns[:10]}, or name it with --set data.label=COLUMN"
        )
    chunks = [*table.chunks(range(len(table.columns)))]
    columns = [[as_text(cells[at]) for _, cells in chunks] for at in range(len(table.columns))]
    labels = to_labels(pa.concat_arrays(columns[label]), typed=False) if chunks else None
    if labels is None:
        raise InputError(f"{path} has no labels yet; fill in its column {table.columns[label]!r}")
    filled = np.array([x is not None for x in labels])
    lines = np.concatenate([numbers for numbers, _ in chunks])
    text = [_text(pa.concat_arrays(column).filter(filled)) for column in columns]
    cells = {name: text[at] for at, name in enumerate(table.columns)}
    own_id = positions.get(ID, positions.get(fold_name(options.id)) if options.id else None)

    def examples() -> Dataset:
        if kind != "table":
            return Dataset(str(path), _decode(path, cells, kind), open_width=FEATURES in cells)
        rows, own = table.without(lines[~filled].tolist()), options
        if _OWN_ID in table.columns:
            names = [{ID: f"{ID} (sheet)", _OWN_ID: ID}.get(x, x) for x in table.columns]
            rows = dataclasses.replace(rows, columns=names)
        if own_id is not None:
            own = options.model_copy(update={"id": rows.columns[own_id]})
        return read_rows(rows, own)

    amounts = to_numeric_labels(
        pa.concat_arrays(columns[label]).filter(filled), decimal_of(table, options)
    )
    ids = [""] * filled.sum() if own_id is None else [x.strip() for x in text[own_id]]
    others = {name: text[at] for at, name in enumerate(table.columns) if at not in (own_id, label)}
    places = [table.at(line) for line in lines[filled]]
    return Sheet(str(path), places, ids, _by_row(others), labels[filled], examples, amounts)


def _decode(path: Path, cells: dict[str, list[str]], kind: str) -> Any:
    if kind == "images":
        if FILE not in cells:
            raise InputError(f"{path} has no column {FILE!r} to name the images")
        return Images.from_paths(path.parent / file for file in cells[FILE])
    from sklearn.datasets import load_svmlight_file

    with reading(path, "a sheet with each row's features"):
        if FEATURES in cells:
            text = io.BytesIO("".join(f"0 {pairs}\n" for pairs in cells[FEATURES]).encode())
            return sparse.csr_array(load_svmlight_file(text, dtype=np.float32, zero_based=True)[0])
        numbered = [cells[str(at)] for at in range(max(sum(map(str.isdecimal, cells)), 1))]
        return np.strings.replace(np.transpose(numbered), ",", ".").astype(np.float32)


def _unescaped(table: RawTable) -> RawTable:
    """Without the apostrophes that kept a spreadsheet from running text as a formula."""

    def plain(cells: pa.Array) -> pa.Array:
        if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
            return cells
        return pc.replace_substring_regex(cells, r"^'(\s*[=+\-@]|[\t\r])", r"\1")

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        for numbers, cells in table.chunks(positions):
            yield numbers, {at: plain(column) for at, column in cells.items()}

    names = plain(pa.array(table.columns, TEXT)).to_pylist()
    return dataclasses.replace(table, columns=names, chunks=chunks)


def _file_of(images: Images, at: int, pictures: Path) -> Path:
    """A picture of ours is named from the run's folder, so that the folder can be moved."""
    stored = images.stored(at)
    if isinstance(stored, Path) and not (stored.parent.parent / "asked.json").exists():
        return stored.resolve()
    images.decode(at, white=images.white()).save(content := io.BytesIO(), "PNG")
    name = f"{hashlib.sha256(content.getvalue()).hexdigest()[:12]}.png"
    pictures.mkdir(parents=True, exist_ok=True)
    (pictures / name).write_bytes(content.getvalue())
    return Path(pictures.name, name)


def _text(cells: pa.Array) -> list[str]:
    return as_text(cells).fill_null("").to_pylist()


def _by_row(columns: dict[str, list[str]]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
