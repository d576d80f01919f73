"""The kinds of file that hold a table, and options for one file alone."""

import gzip
import zipfile

import openpyxl
import pandas as pd
import pytest

from jaxda.data.read import read, read_chunks
from jaxda.data.tables import limits, text_files
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError

OPTIONS = TableOptions(label="y")
FRAME = pd.DataFrame(
    {
        "size": [n / 4 for n in range(12)],
        "at": ["9:30", "10:45"] * 6,
        "photo": ["a.png", "Łódź.png"] * 6,
        "y": [1, 7, 1] * 4,
    }
)


def assert_reads_back(path, options=OPTIONS):
    dataset = read(str(path), options)
    assert dataset.inputs.to_dict("list") == FRAME.drop(columns="y").to_dict("list")
    assert dataset.labels.tolist() == FRAME.y.tolist()
    assert sum(map(len, read_chunks(str(path), options))) == len(FRAME)


@pytest.mark.parametrize(
    "name", ["a.txt", "a.dat", "a.txt.gz", "a.csv.zip", "a.tsv.bz2", "a.csv.xz"]
)
def test_delimited_text(tmp_path, name):
    FRAME.to_csv(tmp_path / name, sep="\t", index=False)
    assert_reads_back(tmp_path / name)


def test_excels_unicode_text_needs_its_encoding(tmp_path):
    FRAME.to_csv(path := tmp_path / "a.txt", sep="\t", index=False, encoding="utf-16")
    with pytest.raises(InputError, match=r"data\.files\.a\.encoding"):
        read(str(path), OPTIONS)
    assert_reads_back(path, TableOptions(label="y", files={"a": {"encoding": "utf-16"}}))


def test_an_archive_holds_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("a.csv", FRAME.to_csv(index=False))
        archive.writestr("__MACOSX/._a.csv", "")
    assert_reads_back(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "")
    with pytest.raises(InputError, match="holds 2 files; unpack it"):
        read(str(path))


@pytest.mark.parametrize("name", ["a.jsonl", "a.ndjson.gz"])
def test_json_lines(tmp_path, name):
    FRAME.to_json(tmp_path / name, orient="records", lines=True)
    assert_reads_back(tmp_path / name)


def test_json_lines_may_differ_in_keys_and_types(save, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 1)
    dataset = read(
        str(save('{"a": 1, "y": 1}\n\n{"b": 2, "a": "2.5", "y": "x"}\n', "a.jsonl")), OPTIONS
    )
    assert dataset.inputs.fillna(-1).to_dict("list") == {"a": [1, 2.5], "b": [-1, 2]}
    assert dataset.labels.tolist() == ["1", "x"]
    with pytest.raises(InputError, match=r"line 2: .* is not a whole JSON object"):
        read(str(save('{"a": 1}\n{"a": \n', "b.jsonl")))


def test_a_folder_of_parquet_parts(tmp_path):
    for part in range(12):
        FRAME[part : part + 1].to_parquet(tmp_path / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_reads_back(tmp_path)


def test_the_folders_of_a_partition_are_a_column(tmp_path):
    FRAME.to_parquet(tmp_path / "set.parquet", partition_cols=["y"])
    dataset = read(str(tmp_path / "set.parquet"), OPTIONS)
    assert dict(zip(dataset.inputs["size"], dataset.labels, strict=True)) == dict(
        zip(FRAME["size"], FRAME.y, strict=True)
    )


def test_a_merged_cell_stands_for_each_of_its_rows(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in [[], ["Title"], ["a", "y"], [1, "cat"], [5], [2], [9, "dog"], [4]]:
        sheet.append([None, *row])
    for cells in ("B2:C2", "C4:C6", "C7:C8"):
        sheet.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert read(str(tmp_path / "a.xlsx"), OPTIONS).labels.tolist() == ["cat"] * 3 + ["dog"] * 2


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_file_just_past_the_limit_is_refused_before_its_rows_are_parsed(save, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    monkeypatch.setattr(text_files, "_BLOCK_BYTES", 50_000)
    content = ("a,b\n" + "1,2\n" * 300 + "ragged\n" + "1,2\n" * 50_700).encode()
    path = save(gzip.compress(content) if name.endswith("gz") else content, name)
    with pytest.raises(InputError, match="more than 100,000 cells"):
        read(str(path))


def test_a_key_may_first_appear_on_the_last_line(read):
    dataset = read('{"a": 1}\n' * 10_001 + '{"a": 2, "b": 3, "y": "k"}', "a.jsonl", label="y")
    assert (dataset.inputs["b"].iloc[-1], dataset.labels[-1]) == (3, "k")
