"""The target examples that the model is least sure of."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy import sparse

from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.errors import reading

_EXAMPLES, _CELLS = 12, 24
_THUMBNAIL = 192


class Example(NamedTuple):
    """A line of `predictions.csv`, and on request its `cells` or its `image`."""

    row: int
    id: str
    prediction: str
    confidence: float
    cells: tuple[tuple[str, str], ...] = ()
    more_cells: int = 0
    image: str | None = None


def least_confident(path: Path) -> list[Example]:
    types = {"id": pa.string(), "prediction": pa.string(), "confidence": pa.float32()}
    with reading(path, "a run's predictions"):
        table = csv.read_csv(
            path,
            parse_options=csv.ParseOptions(newlines_in_values=True),
            convert_options=csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
    rows = np.argsort(table["confidence"].to_numpy(), kind="stable")[:_EXAMPLES]
    lines = table.take(rows).to_pylist()
    return [Example(row, **line) for row, line in zip(rows.tolist(), lines, strict=True)]


def with_content(example: Example, target: Dataset) -> Example:
    inputs, row = target.inputs, example.row
    if target.kind == "images":
        return example._replace(image=_thumbnail(inputs, row))
    if target.kind == "table":
        line = inputs.iloc[row : row + 1]
        cells = [(str(name), "" if x.isna().all() else str(x.iloc[0])) for name, x in line.items()]
    elif sparse.issparse(inputs):
        line = inputs[row : row + 1]
        cells = [(str(i), f"{x:g}") for i, x in zip(line.indices, line.data, strict=True)]
    else:
        cells = [(str(i), f"{x:.4g}") for i, x in enumerate(inputs[row])]
    return example._replace(cells=tuple(cells[:_CELLS]), more_cells=max(0, len(cells) - _CELLS))


def _thumbnail(images: Images | np.ndarray, row: int) -> str:
    from jaxda.report import charts  # and so the plotting library

    if not isinstance(images, Images):
        images, row = Images.from_array(images[row : row + 1]), 0
    image = images.decode(row, _THUMBNAIL, images.take([row]).white())
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.info.clear()  # a photograph's comments stay behind
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return charts.address(file.getvalue(), "image/jpeg")
