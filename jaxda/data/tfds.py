"""Prepared TensorFlow Datasets, read without TensorFlow and without the network."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.data.dataset import Dataset, as_matrix
from jaxda.data.images.collection import Images
from jaxda.data.labels import labels_from_names
from jaxda.errors import InputError, reading, unknown

_SCAN_ROWS = 1024


def read_tfds(entry: str) -> Dataset:
    """`tfds:NAME/SPLIT`. NAME may carry a config and a version, and SPLIT a slice."""
    name, _, split = entry.removeprefix("tfds:").rpartition("/")
    if not name or not split:
        raise InputError(f"{entry} should read tfds:NAME/SPLIT, as in tfds:mnist/train")
    tfds = _import_tfds(entry)
    builder = _builder(tfds, entry, name)
    features = builder.info.features
    inputs_key, label_key = _keys(tfds, entry, builder.info)
    # Images stay encoded, so that scanning the labels decodes none of them.
    encoded = _keys_of_type(features, tfds.features.Image)
    source = _source(builder, entry, split, {key: tfds.decode.SkipDecoding() for key in encoded})
    labels = None
    if label_key is not None:
        names = features[label_key].names
        # TFDS writes -1 where a test split's label is withheld.
        numbers = _column(entry, source, label_key)
        labels = labels_from_names([names[number] if number >= 0 else None for number in numbers])
    if inputs_key in encoded:
        return Dataset(entry, Images.from_store(_ImageStore(entry, source, inputs_key)), labels)
    return Dataset(entry, as_matrix(np.stack(_column(entry, source, inputs_key)), entry), labels)


class _ImageStore:
    def __init__(self, entry: str, source: Sequence[Any], key: str) -> None:
        self._entry, self._source, self._key = entry, source, key
        self._lock = threading.Lock()  # the source opens its shards lazily, with no lock of its own

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, row: int) -> bytes:
        with self._lock, reading(self._entry, "a TFDS data set"):
            return bytes(self._source[row][self._key])


def _import_tfds(entry: str) -> Any:
    try:
        import tensorflow_datasets
    except ImportError as error:
        raise InputError(
            f"{entry} needs an extra: in jaxda's folder, run pip install '.[tfds]'"
        ) from error
    return tensorflow_datasets


def _builder(tfds: Any, entry: str, name: str) -> Any:
    # `tfds.builder` would look an unknown name up in a registry in the cloud.
    from tensorflow_datasets.core.read_only_builder import builder_from_files

    root = Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
    with reading(entry, "a TFDS data set"):
        try:
            return builder_from_files(name, data_dir=root)
        except tfds.core.registered.DatasetNotFoundError as error:
            raise InputError(
                f"{entry} is not prepared in {root}; set TFDS_DATA_DIR, or run "
                f"`tfds build {name} --file_format=array_record`"
            ) from error


def _source(builder: Any, entry: str, split: str, decoders: dict[str, Any]) -> Any:
    splits = list(builder.info.splits)
    for part in split.split("+"):
        if (base := part.partition("[")[0].strip()) not in (*splits, "all"):
            raise InputError(f"{entry}: {unknown('split', base, splits)}")
    try:
        return builder.as_data_source(split, decoders=decoders)
    except NotImplementedError as error:
        raise InputError(
            f"{entry} is stored as TFRecord, which has no random access; "
            "prepare it again with `tfds build --file_format=array_record`"
        ) from error
    except (ValueError, AssertionError) as error:
        raise InputError(f"{entry}: {error}") from error


def _keys(tfds: Any, entry: str, info: Any) -> tuple[str, str | None]:
    """The features that hold the inputs and the label: the supervised pair, or the only choice."""
    features = info.features
    vectors = [
        k for k in _keys_of_type(features, tfds.features.Tensor) if len(features[k].shape) == 1
    ]
    inputs = _keys_of_type(features, tfds.features.Image) or vectors
    labels = _keys_of_type(features, tfds.features.ClassLabel)
    supervised = info.supervised_keys or ()
    inputs, labels = ([k for k in keys if k in supervised] or keys for keys in (inputs, labels))
    if len(inputs) != 1 or len(labels) > 1:
        raise InputError(
            f"{entry} needs one image or vector and at most one class label, "
            f"but its features are {', '.join(features.keys())}"
        )
    return inputs[0], labels[0] if labels else None


def _keys_of_type(features: Any, kind: type) -> list[str]:
    return [key for key, feature in features.items() if isinstance(feature, kind)]


def _column(entry: str, source: Any, key: str) -> list[Any]:
    rows = range(len(source))
    with reading(entry, "a TFDS data set"):
        return [
            record[key]
            for start in rows[::_SCAN_ROWS]
            for record in source.__getitems__(list(rows[start : start + _SCAN_ROWS]))
        ]
