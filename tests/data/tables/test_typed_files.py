"""Parquet files, workbooks and DataFrames."""

import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jaxda.data.tables import limits
from jaxda.data.tables.cells import Cells
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame, iter_table, read_table
from jaxda.errors import InputError
from jaxda.problem.inputs import as_dataset

LABELLED = TableOptions(label="y")
FRAME = pd.DataFrame(
    {
        "id": [123456789012, 2, 3],
        "size": [1.234, None, 2.5],
        "city": ["Rome", "Oslo", None],
        "member": [True, False, True],
        "seen": pd.to_datetime(["2024-01-02 10:30", "2024-03-04 00:00", None]),
        "y": [1, 7, 1],
    }
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "csv"])
def test_every_format_encodes_like_the_frame(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 2)
    path = tmp_path / f"a.{suffix}"
    getattr(FRAME, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    frame, file = from_frame(FRAME, LABELLED, "X"), read_table(path, LABELLED)
    encoder = TableEncoder.fit(frame, frame)
    assert [column.kind for column in encoder.columns] == ["number", "category", "category", "date"]
    np.testing.assert_array_equal(encoder.encode(file), encoder.encode(frame))
    chunks = [encoder.encode(chunk) for chunk in iter_table(path, LABELLED)]
    np.testing.assert_array_equal(np.concatenate(chunks), encoder.encode(frame))
    assert file.labels.dtype == np.int64
    assert list(file.labels) == [1, 7, 1]
    assert list(map(str, file.ids)) == ["123456789012", "2", "3"]


def test_parquet_keeps_categories_and_leaves_out_a_saved_index(tmp_path):
    frame = pd.DataFrame({"code": pd.Categorical([5, 9, 5])}, index=[4, 1, 8])
    frame.to_parquet(tmp_path / "a.parquet")
    dataset = read_table(tmp_path / "a.parquet", TableOptions())
    assert dataset.inputs.to_dict("list") == {"code": ["5", "9", "5"]}


def test_a_sheet_with_a_title_beside_notes(tmp_path):
    rows = [[], ["Sales"], [], ["a", "b", "y"], [1.234, "1,5", "x"], [], [2, "2,5", "z"]]
    dataset = read_table(workbook(tmp_path / "a.xlsx", notes=[["Hi"], ["Bye"]], d=rows), LABELLED)
    assert dataset.inputs.to_dict("list") == {"a": [1.234, 2], "b": [1.5, 2.5]}
    assert list(dataset.inputs.index) == [5, 7]


def test_two_sheets_with_tables_need_the_option(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["a", "y"], [1, 0]], two=[["a", "y"], [2, 0]])
    with pytest.raises(InputError, match=r"'one', 'two'.*data\.sheet"):
        read_table(path, LABELLED)
    with pytest.raises(InputError, match="did you mean 'two'"):
        read_table(path, TableOptions(sheet="twoo"))
    assert read_table(path, TableOptions(sheet="Two")).inputs["a"].item() == 2


def test_an_empty_workbook(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(tmp_path / "a.xlsx"), LABELLED)


def test_a_large_workbook_is_refused_unopened(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1_000_000)
    with pytest.raises(InputError, match=r"limit for a workbook is 1 MB.*CSV"):
        read(bytes(2_000_000), "a.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet"])
def test_a_damaged_file(read, name):
    with pytest.raises(InputError, match=f"cannot read .*{name}"):
        read("a,b\n1,2\n", name)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (pd.array([1, None, 3], "Int64"), "number"),
        (np.array([1, np.nan, 3], np.float16), "number"),
        (pd.array([1, None, 3], "double[pyarrow]"), "number"),
        (pd.arrays.SparseArray([1, np.nan, 3]), "number"),
        ([decimal.Decimal("1.000"), None, decimal.Decimal("3.000")], "number"),
        ([1, "?", "3"], "number"),
        ([2**70, None, 2**71], "number"),
        (pd.to_timedelta([1, None, 3], unit="D"), "number"),
        (pd.to_datetime(["2024-01-01", None, "2024-07-01"]).tz_localize("Asia/Tokyo"), "date"),
        ([datetime.date(1500, 1, 1), None, datetime.date(2024, 1, 1)], "date"),
        (pd.array([False, None, True], "boolean"), "category"),
        (pd.Categorical([1, None, 3], [0, 1, 3]), "category"),
        (pd.cut([1, np.nan, 3], 2), "category"),
        (pd.PeriodIndex(["2024-01", None, "2024-02"], freq="M"), "category"),
        (pd.array(["a", None, "b"], "string"), "category"),
    ],
)
def test_dtypes(column, kind):
    dataset = from_frame(pd.DataFrame({7: column}), TableOptions(), "X")
    encoder = TableEncoder.fit(dataset, dataset)
    assert encoder.columns[0].kind == kind
    expected = (
        [[1, 0, 0], [0, 0, 1], [0, 1, 0]] if kind == "category" else [[-1, 0], [0, 1], [1, 0]]
    )
    np.testing.assert_allclose(encoder.encode(dataset), expected, atol=1e-6)


@pytest.mark.parametrize("column", [[[1], [2]], [1j, 2j]])
def test_cells_that_are_no_single_value(column):
    frame = pd.DataFrame({"a": [1, 2], "b": column})
    with pytest.raises(InputError, match=r"X: column 'b'.*data\.ignore"):
        from_frame(frame, TableOptions(), "X")
    assert list(from_frame(frame, TableOptions(ignore="b"), "X").inputs) == ["a"]


def test_a_frames_index_may_be_the_id_and_its_labels_keep_their_type():
    frame = pd.DataFrame({0: [1, 2], 1: ["1", "2"]}, index=pd.Index(["p", "q"], name="ID"))
    before = frame.copy()
    dataset = from_frame(frame, TableOptions(label=1), "X")
    assert (list(dataset.ids), list(dataset.labels)) == (["p", "q"], ["1", "2"])
    pd.testing.assert_frame_equal(frame, before)


def test_durations_are_seconds_as_in_a_text_file(tmp_path, read):
    hours = [0.5, 26, 1200.25, -2]
    rows = [["took", "y"], *([datetime.timedelta(hours=x), 0] for x in hours)]
    sheet = read_table(workbook(tmp_path / "a.xlsx", d=rows), LABELLED)
    (column,) = TableEncoder.fit(sheet, sheet).columns
    for table in (sheet, read("took,y\n0:30,0\n26:00,0\n1200:15,0\n-2:00,0\n", label="y")):
        assert column.values(Cells(table, "took")).tolist() == [3600 * x for x in hours]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(tmp_path, state):
    path = workbook(tmp_path / "a.xlsx", lists=[["a", "y"], [1, 0]], rows=[["a", "y"], [2, 0]])
    book = openpyxl.load_workbook(path)
    book["lists"].sheet_state = state
    book.save(path)
    assert read_table(path, LABELLED).inputs["a"].item() == 2
    assert read_table(path, TableOptions(sheet="lists")).inputs["a"].item() == 1


def parquet(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, **options)
    return path


def test_sparks_last_date(tmp_path):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 2)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    path = parquet(tmp_path / "a.parquet", {"until": days}, **options)
    for entry in (path, tmp_path):
        assert read_table(entry, TableOptions()).inputs["until"].tolist() == days


def test_a_partition_keeps_its_spelling(tmp_path):
    for folder in ("zip=01234/y=1", "zip=98765/y=2"):
        parquet(tmp_path / folder / "a.parquet", {"a": [1.5]})
    dataset = read_table(tmp_path, LABELLED)
    assert (list(dataset.inputs["zip"]), list(dataset.labels)) == (["01234", "98765"], [1, 2])


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("inside", ["", "data/year=2024"])
def test_a_table_that_keeps_its_removed_rows_is_refused(tmp_path, log, inside):
    parquet(tmp_path / "data/year=2024/a.parquet", {"a": [1.5]})
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(InputError, match=r"deleted and replaced rows.*plain Parquet"):
        read_table(tmp_path / inside, LABELLED)


@pytest.mark.parametrize("kind", ["arrow", "polars", "lazy"])
def test_other_libraries_frames(kind):
    other = pa.table(FRAME)
    if kind != "arrow":
        other = pytest.importorskip("polars").from_arrow(other)
    dataset = as_dataset(other.lazy() if kind == "lazy" else other, "X", LABELLED)
    assert dataset.ids.tolist() == FRAME["id"].tolist()
    pd.testing.assert_frame_equal(dataset.inputs, from_frame(FRAME, LABELLED, "X").inputs)
