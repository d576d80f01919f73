import bz2
import gzip

import numpy as np
import pytest
from scipy import sparse

from jaxda.data import svmlight
from jaxda.data.read import read, read_chunks
from jaxda.errors import InputError

CLEAN = "1 1:0.5 3:2\n-1 2:-1\n1\n"
DENSE = [[0, 0.5, 0, 2], [0, 0, -1, 0], [0, 0, 0, 0]]


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.svmlight"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


def test_an_index_is_its_column_even_if_none_is_zero(write):
    dataset = read(write(CLEAN))
    assert isinstance(dataset.inputs, sparse.csr_array)
    assert dataset.inputs.dtype == np.float32
    assert dataset.inputs.toarray().tolist() == DENSE
    assert dataset.labels.dtype == np.int64
    assert dataset.open_width


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("\ufeff" + CLEAN, "bom.svm"),
        (CLEAN.replace("\n", "\r\n"), "windows.libsvm"),
        (CLEAN.replace("\n", "\r"), "mac.svm"),
        (CLEAN.replace(" ", "\t").replace("\n", " \n\n"), "tabs.svm"),
        (CLEAN.rstrip(), "UPPER.SVMLIGHT"),
        ("# é 9:9\n+1 qid:4 1:5e-1 3:2.0 # 7:1\n-1.0 qid:4 2:-1\n1", "comments.svm"),
        (CLEAN, "rows.txt"),
        (CLEAN, "a1a"),
        (gzip.compress(CLEAN.encode()), "rows.svm.gz"),
        (bz2.compress(CLEAN.encode()), "rows.svm.bz2"),
    ],
    ids=["bom", "crlf", "cr", "tabs", "upper", "comments", "txt", "bare", "gz", "bz2"],
)
def test_other_spellings_give_the_clean_result(write, content, name):
    dataset = read(write(content, name))
    assert dataset.inputs.toarray().tolist() == DENSE
    assert dataset.labels.tolist() == [1, -1, 1]


@pytest.mark.parametrize(
    ("content", "labels"),
    [("0:1\n1:2\n", None), ("3 0:1\n1:2\n", [3, None]), ("0.5 0:1\n2 1:2\n", [0.5, 2.0])],
)
def test_missing_and_fractional_labels(write, content, labels):
    dataset = read(write(content))
    assert dataset.inputs.toarray().tolist() == [[1, 0], [0, 2]]
    assert (None if dataset.labels is None else dataset.labels.tolist()) == labels


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 4:nan", "index 4 is nan"),
        ("1 4:1e60", "index 4 is inf in float32"),
        ("inf 4:1", "the label is inf"),
        ("cat 4:1", "the label 'cat' is not a single number"),
        ("1,2 4:1", "the label '1,2' is not a single number"),
        ("1 4:", "expected `index:value`"),
        ("1 4", "expected `index:value`"),
        ("1 4:0,5", "expected `index:value`.*0,5"),
        ("1 -4:1", "expected `index:value`"),
        ("1 4:1 4:2", "rising order"),
        ("1 99999999:1", "limit of 16,777,216"),
        ("1 99999999999999999999:1", "limit of 16,777,216"),
    ],
)
def test_a_faulty_line_is_named(write, line, cause):
    with pytest.raises(InputError, match=rf"rows.svmlight, line 9: .*{cause}"):
        read(write(f"# title\n\n{CLEAN * 2}{line}\n{CLEAN}"))


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("# nothing\n\n", "a.svm", "holds no rows"),
        (CLEAN.encode("utf-16"), "a.svm", "is not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "a.svm.gz", "is cut short"),
    ],
    ids=["comments", "utf-16", "truncated"],
)
def test_a_faulty_file_is_named(write, content, name, cause):
    with pytest.raises(InputError, match=f"{name} {cause}"):
        read(write(content, name))


def test_blocks_of_different_widths_join(write, monkeypatch):
    monkeypatch.setattr(svmlight, "_CHUNK_ROWS", 1)
    assert read(write(CLEAN)).inputs.toarray().tolist() == DENSE


def test_chunks_come_before_the_rest_is_parsed(write, monkeypatch):
    monkeypatch.setattr(svmlight, "_CHUNK_ROWS", 3)
    chunks = read_chunks(write(CLEAN + "1 broken\n"))
    assert next(chunks).inputs.toarray().tolist() == DENSE
    with pytest.raises(InputError, match="line 4"):
        next(chunks)
