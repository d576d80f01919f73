import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.pool import pool
from jaxda.data.read import is_named, read, read_chunks
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError


@pytest.mark.parametrize("entry", ["amazon:books/train", "tfds:a:1.0.0/test", "ofice31:dslr"])
def test_names(entry):
    assert is_named(entry)


@pytest.mark.parametrize("entry", ["amazon", "C:/data", "a/b:c", "run:1.csv", "s3://bucket/rows"])
def test_paths(entry):
    assert not is_named(entry)


def test_asking_for_a_name_imports_nothing_heavy():
    code = (
        "import sys; from jaxda.data.read import is_named; is_named('toy:source');"
        "print(*{'jax', 'pandas', 'scipy', 'sklearn', 'PIL', 'pooch', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("reader", [read, lambda entry: list(read_chunks(entry))])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.npz", None, "does not exist"),
        ("empty.mat", "", "is empty"),
        ("rows.arff", "x", r"has the unknown suffix '\.arff'.*\.csv.*\.svmlight"),
        ("rows.pkl", "x", "is a pickle"),
    ],
)
def test_files_that_no_reader_takes(tmp_path, reader, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name} {cause}"):
        reader(str(tmp_path / name))


def test_an_empty_entry_is_not_the_current_folder():
    with pytest.raises(InputError, match="entry is empty"):
        read("")


def test_a_hash_in_a_file_name_names_no_keys(tmp_path):
    np.save(tmp_path / "run#2.npy", np.eye(2))
    assert read(str(tmp_path / "run#2.npy")).inputs.tolist() == [[1, 0], [0, 1]]


def test_tables_get_their_options(tmp_path):
    (path := tmp_path / "rows.CSV").write_text("x,kind\n1,a\n2,b\n")
    options = TableOptions(label="kind")
    assert pool([read(str(path), options)] * 2).labels.tolist() == ["a", "b", "a", "b"]
    assert [len(chunk) for chunk in read_chunks(str(path), options)] == [2]


def rows(name, values, labels=(1,), **fields):
    return Dataset(name, values, None if labels is None else np.array(labels), **fields)


def test_pool_keeps_order_labels_and_ids():
    a = rows("a", np.ones((1, 2)), [1], ids=np.array(["x"]))
    b = rows("b", np.zeros((2, 2)), [2, 7], ids=np.array(["yy", "z"]))
    pooled = pool([a, b])
    assert pooled.inputs.tolist() == [[1, 1], [0, 0], [0, 0]]
    assert (pooled.labels.tolist(), pooled.ids.tolist()) == ([1, 2, 7], ["x", "yy", "z"])
    assert pool([a, rows("c", np.ones((1, 2)))]).ids is None


def test_pool_pads_only_open_widths():
    narrow = rows("narrow", sparse.csr_array([[1.0]]), open_width=True)
    wide = rows("wide", sparse.csr_array([[0.0, 2.0]]), open_width=True)
    assert pool([narrow, wide]).inputs.toarray().tolist() == [[1, 0], [0, 2]]
    assert pool([narrow, wide]).open_width
    mixed = pool([narrow, rows("dense", np.ones((1, 3)))])
    assert mixed.inputs.toarray().tolist() == [[1, 0, 0], [1, 1, 1]]
    assert not mixed.open_width
    with pytest.raises(InputError, match="wide has 2 columns, but fixed has 1"):
        pool([wide, rows("fixed", sparse.csr_array([[1.0]]))])


def test_pool_joins_images_of_different_sizes():
    small = rows("a", Images.from_array(np.full((1, 4, 4), 10)))
    large = rows("b", np.full((1, 9, 9, 3), 20, np.uint8))
    assert (
        ImageEncoder(size=1).encode(pool([small, large]))[:].ravel().tolist() == [10] * 3 + [20] * 3
    )


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (rows("b", np.ones((1, 4, 4))), "a holds a matrix, but b holds images"),
        (rows("b", np.ones((1, 3))), "b has 3 columns, but a has 2"),
        (rows("b", np.ones((1, 2)), None), "but b has no labels"),
        (rows("b", np.ones((1, 2)), ["cat"]), "a has numbers for labels, but b has text"),
    ],
)
def test_sources_that_do_not_pool(other, cause):
    with pytest.raises(InputError, match=cause):
        pool([rows("a", np.ones((1, 2))), other])
