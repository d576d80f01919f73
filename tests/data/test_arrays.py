import gzip
import pickle
import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from jaxda.data import arrays
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.read import read, read_chunks
from jaxda.errors import InputError

X = np.arange(12.0).reshape(4, 3)
Y = np.array([1, 2, 7, 1])


@pytest.fixture
def save(tmp_path):
    def save(suffix, **contents):
        path = tmp_path / f"set{suffix}"
        if suffix == ".mat":
            scipy.io.savemat(path, contents)
        elif suffix == ".npz":
            np.savez(path, **contents)
        elif suffix == ".npy":
            np.save(path, *contents.values())
        else:
            with h5py.File(path, "w") as file:
                file.update(contents)
        return str(path)

    return save


def pixels(dataset, channels=3):
    return ImageEncoder(size=dataset.inputs.typical_size(), channels=channels).encode(dataset)[:]


def random_images(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".h5"])
@pytest.mark.parametrize("shape", [(4,), (4, 1), (1, 4)])
def test_a_matrix_and_a_vector_need_no_keys(save, suffix, shape):
    dataset = read(save(suffix, a=Y.reshape(shape) * 1.0, b=X, version=3, other=np.ones(9)))
    np.testing.assert_array_equal(dataset.inputs, X.astype(np.float32), strict=True)
    np.testing.assert_array_equal(dataset.labels, Y.astype(np.int64), strict=True)
    assert not dataset.open_width


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".npy", ".h5"])
@pytest.mark.parametrize("matrix", [X, X[:1], X[:, :1]], ids=["full", "row", "column"])
def test_a_lone_matrix_is_unlabelled(save, suffix, matrix):
    dataset = read(save(suffix, x=matrix))
    assert dataset.inputs.tolist() == matrix.tolist()
    assert dataset.labels is None


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [(".npz", str), (".npz", bytes), (".mat", str), (".mat", object), (".h5", bytes)],
)
def test_text_labels(save, suffix, kind):
    names = ["cat", "horse", "cat", "ox"]
    assert read(save(suffix, x=X, y=np.array(names, kind))).labels.tolist() == names


def test_nan_is_a_missing_label(save):
    assert read(save(".npz", x=X, y=[1, np.nan, 2, 1])).labels.tolist() == [1, None, 2, 1]


def test_matlab_may_keep_one_example_per_column(save):
    assert read(save(".mat", x=X.T, y=Y)).inputs.tolist() == X.tolist()


def test_matlab_version_7_3(tmp_path):
    path = tmp_path / "set.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({"x": X.T, "#refs#/a": np.ones((2, 2))})
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert read(str(path)).inputs.tolist() == X.tolist()


def test_sparse_matrices_stay_sparse_and_keep_their_width(save, tmp_path):
    matrix = sparse.coo_array(([5.0], ([3], [1])), (4, 100_000))
    sparse.save_npz(tmp_path / "scipy.npz", matrix)
    for path in save(".mat", x=matrix.tocsc(), y=Y), str(tmp_path / "scipy.npz"):
        for dataset in read(path), *read_chunks(path):
            assert isinstance(dataset.inputs, sparse.csr_array)
            assert dataset.inputs.dtype == np.float32
            assert (dataset.inputs != matrix).nnz == 0
            assert not dataset.open_width


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".h5"])
def test_keys_settle_an_ambiguous_file(save, suffix):
    path = save(suffix, train=X, test=-X, y=Y)
    with pytest.raises(InputError, match=rf"several matrices.*set{suffix}#INPUTS,LABELS"):
        read(path)
    dataset = read(f"{path}#test,y")
    assert (dataset.inputs.tolist(), dataset.labels.tolist()) == ((-X).tolist(), Y.tolist())
    assert read(f"{path}#train").labels is None
    with pytest.raises(InputError, match="did you mean 'train'"):
        read(f"{path}#trian,y")


def test_embeddings_keep_their_ids(save):
    ids = ["a.png", "b.png", "c.png", "d.png"]
    assert read(save(".npz", features=X, ids=ids)).labels is None
    dataset = read(save(".npz", features=X, ids=ids, labels=Y))
    assert (dataset.ids.tolist(), dataset.labels.tolist()) == (ids, Y.tolist())


@pytest.mark.parametrize(
    ("contents", "keys", "cause"),
    [
        ({"x": X, "y": Y, "z": Y}, "", "several vectors"),
        ({"x": X, "y": Y[:3]}, "", "no vector with a label for each of 4 rows"),
        ({"x": X, "y": Y[:3]}, "#x,y", "4 rows but 3 labels"),
        ({"x": X, "y": np.eye(4)}, "#x,y", "one value per row"),
        ({"x": X, "y": Y}, "#y,x", r"inputs have shape \(4,\)"),
        ({"x": X, "y": Y}, "#x,y,y", "at most two keys"),
        ({"y": Y}, "", "no matrix"),
        ({}, "", "no matrix.*nothing"),
        ({"x": X[:0]}, "", r"shape \(0, 3\)"),
        ({"x": X * 1j}, "", "real numbers"),
        ({"x": np.where(X == 7, np.nan, X)}, "", "row 2, column 1 .* nan"),
        ({"x": np.where(X == 3, 1e300, X)}, "", "row 1, column 0 .* inf in float32"),
        ({"x": X, "y": [0, 1, np.inf, 0]}, "", "label of row 2"),
        ({"x": np.full((2, 5, 5), 255.0)}, "", "image 0 .* 255.0, outside 0..1"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(save, contents, keys, cause):
    with pytest.raises(InputError, match=f"set.npz.*{cause}"):
        read(save(".npz", **contents) + keys)


def test_a_sparse_index_out_of_range_is_refused(save):
    path = save(".npz", format="csr", shape=[1, 2], data=[1.0], indices=[9], indptr=[0, 1])
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_a_non_finite_sparse_value_is_located(save):
    with pytest.raises(InputError, match="row 2, column 5"):
        read(save(".mat", x=sparse.csc_array(([1, np.inf], ([0, 2], [0, 5])), (3, 6))))


@pytest.mark.parametrize("suffix", [".npz", ".npy"])
def test_pickled_objects_are_refused(save, suffix):
    with pytest.raises(InputError, match="pickled Python objects"):
        read(save(suffix, x=X.astype(object)))


@pytest.mark.parametrize("suffix", [".npz", ".npy"])
def test_a_pickle_in_disguise_is_refused(tmp_path, suffix):
    (path := tmp_path / f"set{suffix}").write_bytes(pickle.dumps(X))
    with pytest.raises(InputError, match=f"not a {suffix} file"):
        read(str(path))


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".npy", ".h5"])
@pytest.mark.parametrize("kept", [10, -20])
def test_a_truncated_file_is_named(save, tmp_path, suffix, kept):
    save(suffix, x=X)
    (path := tmp_path / f"set{suffix}").write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"set{suffix} is cut short"):
        read(str(path))


def test_chunks_keep_labels_ids_and_row_numbers(save, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_ROWS", 3)
    chunks = list(read_chunks(save(".npz", features=X, ids=list("abcd"), labels=Y)))
    assert [c.inputs.tolist() for c in chunks] == [X[:3].tolist(), X[3:].tolist()]
    assert (chunks[1].ids.tolist(), chunks[1].labels.tolist()) == (["d"], [1])
    with pytest.raises(InputError, match="row 3, column 2"):
        list(read_chunks(save(".npy", x=np.where(X == 11, np.nan, X))))


def test_npy_streams_in_bounded_memory(save):
    path = save(".npy", x=np.ones((200_000, 10)))
    list(read_chunks(path))  # so that imports are not counted
    tracemalloc.start()
    total = sum(chunk.inputs.sum() for chunk in read_chunks(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 2_000_000
    assert peak < 2_000_000


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat"])
def test_image_arrays(save, suffix):
    images = random_images(4, 6, 6, 3)
    np.testing.assert_array_equal(pixels(read(save(suffix, x=images))), images)


def test_svhn(save):
    images = random_images(3, 32, 32, 3)
    dataset = read(save(".mat", X=images.transpose(1, 2, 3, 0), y=np.uint8([[10], [1], [9]])))
    assert dataset.labels.tolist() == [0, 1, 9]
    np.testing.assert_array_equal(pixels(dataset), images)


def test_ten_stays_ten_outside_svhn(save):
    assert read(save(".mat", X=X, y=[10, 1, 2, 3])).labels.tolist() == [10, 1, 2, 3]


def test_usps(save):
    images = random_images(5, 16, 16, 1)
    flat = images.reshape(5, 256) / 255
    splits = {"train/data": flat[:3], "train/target": [0, 1, 2]}
    path = save(".h5", **splits, **{"test/data": flat[3:], "test/target": [8, 9]})
    assert read(path).labels.tolist() == [0, 1, 2]
    assert read(f"{path}#test").labels.tolist() == [8, 9]
    np.testing.assert_array_equal(pixels(read(f"{path}#test"), channels=1), images[3:])
    assert read(f"{path}#test/data,test/target").inputs.shape == (2, 256)


def write_idx(path, array):
    data = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return str(path)


@pytest.mark.parametrize(
    ("images_name", "labels_name"),
    [
        ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
        ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte.gz"),
        ("t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte"),
    ],
)
def test_idx_finds_its_labels(tmp_path, images_name, labels_name):
    images = random_images(4, 5, 5)
    path = write_idx(tmp_path / images_name, images)
    assert read(path).labels is None
    write_idx(tmp_path / labels_name, Y.astype(np.uint8))
    assert read(path).labels.tolist() == Y.tolist()
    np.testing.assert_array_equal(pixels(read(path), channels=1)[..., 0], images)


def test_idx_mistakes(tmp_path):
    images = tmp_path / "a-images-idx3-ubyte"
    write_idx(images, random_images(4, 5, 5))
    labels = write_idx(tmp_path / "a-labels-idx1-ubyte", np.uint8([1, 2]))
    with pytest.raises(InputError, match="name the images file"):
        read(labels)
    with pytest.raises(InputError, match=r"4 images but .*a-labels-idx1-ubyte has 2 labels"):
        read(str(images))
    images.write_bytes(images.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"cut short.*90 of 100 values"):
        read(str(images))
