import io
import sys

import numpy as np
import pytest
from PIL import Image

from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.read import read, read_chunks
from jaxda.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 64, 64, 3), np.uint8)
LABELS = [0, 1, 1, 0, 1, 0, 0]


def png(pixels):
    """TFDS would need TensorFlow to encode an array, but stores bytes as they are."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def prepare(tfds, root, name, features, splits, file_format="array_record", **info):
    folder = root / name / "1.0.0"
    folder.mkdir(parents=True)
    identity = tfds.core.DatasetIdentity(name, tfds.core.Version("1.0.0"), str(folder), __name__)
    info = tfds.core.DatasetInfo(
        builder=identity, features=tfds.features.FeaturesDict(features), **info
    )
    info.set_file_format(file_format)
    adapter = tfds.core.file_adapters.ADAPTER_FOR_FORMAT[info.file_format]
    template = tfds.core.ShardedFileTemplate(folder, dataset_name=name, filetype_suffix=file_format)
    written = []
    for split, examples in splits.items():
        shards = examples[:3], examples[3:]
        for number, shard in enumerate(shards):
            path = folder / f"{name}-{split}.{file_format}-{number:05d}-of-00002"
            if file_format == "array_record":
                adapter.write_examples(path, enumerate(map(info.features.serialize_example, shard)))
        lengths = [len(shard) for shard in shards]
        written.append(tfds.core.SplitInfo(split, lengths, 0, template.replace(split=split)))
    info.set_splits(tfds.core.SplitDict(written))
    info.write_to_directory(folder)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    tfds = pytest.importorskip("tensorflow_datasets")
    root = tmp_path_factory.mktemp("tfds")
    pets = {
        "image": tfds.features.Image(shape=(64, 64, 3), encoding_format="png"),
        "label": tfds.features.ClassLabel(names=["cat", "dog"]),
        "coarse": tfds.features.ClassLabel(names=["animal"]),
    }
    train = [
        {"image": png(x), "label": y, "coarse": 0} for x, y in zip(PIXELS, LABELS, strict=True)
    ]
    splits = {"train": train, "test": [example | {"label": -1} for example in train]}
    keys = {"supervised_keys": ("image", "label")}
    prepare(tfds, root, "pets", pets, splits, **keys)
    prepare(tfds, root, "pets_unclear", pets, splits)
    prepare(tfds, root, "pets_sequential", pets, splits, "tfrecord", **keys)
    points = {
        "x": tfds.features.Tensor(shape=(2,), dtype=np.float32),
        "y": tfds.features.ClassLabel(num_classes=2),
    }
    rows = [{"x": np.float32([i, -i]), "y": y} for i, y in enumerate(LABELS)]
    prepare(tfds, root, "points", points, {"train": rows})
    return root


@pytest.fixture
def data_dir(prepared, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(prepared))


def test_images_and_class_names(data_dir):
    dataset = read("tfds:pets/train")
    assert dataset.labels.tolist() == [["cat", "dog"][label] for label in LABELS]
    np.testing.assert_array_equal(ImageEncoder(size=64).encode(dataset)[:], PIXELS)
    assert len(set(dataset.inputs.fingerprints(range(7)))) == 7
    assert "tensorflow" not in sys.modules


def test_a_version_and_a_slice(data_dir):
    (chunk,) = read_chunks("tfds:pets:1.0.0/train[2:5]")
    np.testing.assert_array_equal(ImageEncoder(size=64).encode(chunk)[:], PIXELS[2:5])


def test_withheld_labels_are_no_labels(data_dir):
    assert read("tfds:pets/test").labels is None


def test_vectors_and_numbered_classes(data_dir):
    dataset = read("tfds:points/train")
    assert dataset.inputs.tolist() == [[i, -i] for i in range(7)]
    assert dataset.labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("tfds:pets", "tfds:NAME/SPLIT"),
        ("tfds:pets/trian", "did you mean 'train'"),
        ("tfds:pets/train[x]", r"tfds:pets/train\[x\]: "),
        ("tfds:plants/train", "tfds build plants --file_format=array_record"),
        ("tfds:pets_unclear/train", "at most one class label"),
        ("tfds:pets_sequential/train", "stored as TFRecord"),
    ],
)
def test_mistakes(data_dir, entry, message):
    with pytest.raises(InputError, match=message):
        read(entry)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(InputError, match=r"\.\[tfds\]"):
        read("tfds:mnist/train")
