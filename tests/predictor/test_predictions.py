import csv
import functools
import io
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jaxda.data.tables import limits, write
from jaxda.errors import InputError
from jaxda.predictor import predictions
from jaxda.problem.classes import Classes


def write_predictions(path, labels, chunks):
    return predictions.write_predictions(path, Classes(tuple(labels)), chunks)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_rows_are_numbered_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 1)
    chunks = np.array([[0.75, 0.25], [0.1, 0.9]]), np.zeros((0, 2)), np.array([[0.0, 1.0]])
    assert write_predictions(tmp_path / "p.csv", [-1, 1], [(None, p) for p in chunks]) == 3
    assert (tmp_path / "p.csv").read_text().splitlines() == [
        "id,prediction,confidence,p_-1,p_1",
        "0,-1,0.75,0.75,0.25",
        "1,1,0.9,0.1,0.9",
        "2,1,1,0,1",
    ]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\rx", " =A1", "-"])
def test_formulas_stay_text(tmp_path, text):
    write_predictions(tmp_path / "p.csv", [text], [(np.array([text]), np.ones((1, 1)))])
    header, row = rows(tmp_path / "p.csv")
    assert (header[3], row[:2]) == ("p_" + text, ["'" + text] * 2)


@pytest.mark.parametrize("value", ["-1", -0.5, "-1e-3", "007", 'a,"b"\nc', "Köln", True])
def test_other_values_come_back_as_they_were(tmp_path, value):
    write_predictions(tmp_path / "p.csv", [value], [(np.array([value], object), np.ones((1, 1)))])
    assert rows(tmp_path / "p.csv")[1] == [str(value), str(value), "1", "1"]


def test_an_error_leaves_the_old_file_and_nothing_else(tmp_path):
    def chunks():
        yield None, np.ones((1, 2))
        raise InputError("a bad row")

    (path := tmp_path / "p.csv").write_text("old")
    with pytest.raises(InputError, match="a bad row"):
        write_predictions(path, [0, 1], chunks())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", [".", "file/p.csv"])
def test_a_place_that_cannot_be_written(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        write_predictions(tmp_path / name, [0], [])


read_excel = functools.partial(pd.read_excel, engine="openpyxl")


def write_two(path):
    chunks = [(np.array([i]), np.array([p])) for i, p in [("007", [0.75, 0.25]), ("b", [0.1, 0.9])]]
    write_predictions(path, ["Łódź", "z"], chunks)


TWO = "id,prediction,confidence,p_Łódź,p_z\n007,Łódź,0.75,0.75,0.25\nb,z,0.9,0.1,0.9\n"


@pytest.mark.parametrize(
    ("name", "load"),
    [
        *((f"p.csv{packing}", pd.read_csv) for packing in (".gz", ".bz2", ".xz", ".zip")),
        ("p.tsv", pd.read_table),
        ("p.XLSX", read_excel),
        ("p.parquet", pd.read_parquet),
        ("p.jsonl", lambda path: pd.read_json(path, lines=True, precise_float=True)),
    ],
)
def test_the_suffix_chooses_the_format(tmp_path, name, load):
    write_two(tmp_path / name)
    assert load(tmp_path / name).to_csv(index=False, lineterminator="\n") == TWO


@pytest.mark.parametrize("name", ["p.xls", "p.json", "p.parquet.gz"])
def test_a_format_that_is_not_written_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"name it \.xlsx or \.parquet"):
        write_two(tmp_path / name)


def test_text_stays_text_in_a_workbook(tmp_path):
    ids = np.array([1234567890123456789])
    write_predictions(tmp_path / "p.xlsx", ["=1+1"], [(ids, np.ones((1, 1)))])
    cells = openpyxl.load_workbook(tmp_path / "p.xlsx").active[2][:2]
    assert [(cell.value, cell.data_type) for cell in cells] == [(str(ids[0]), "s"), ("=1+1", "s")]


def test_a_sheet_is_never_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_SHEET_ROWS", 2)
    with pytest.raises(InputError, match=r"2 rows of a sheet; name it \.csv"):
        write_two(tmp_path / "p.xlsx")
    assert list(tmp_path.iterdir()) == []


posix_only = pytest.mark.skipif(os.name != "posix", reason="links, pipes and modes")


@posix_only
def test_a_link_is_written_through_and_the_file_keeps_its_mode(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "p.csv").symlink_to(real)
    write_two(link)
    assert link.is_symlink()
    assert (real.read_bytes().decode(), real.stat().st_mode & 0o777) == (TWO, 0o600)


@posix_only
@pytest.mark.parametrize(
    ("name", "load"),
    [("p", pd.read_csv), ("p.parquet", pd.read_parquet), ("p.xlsx", read_excel)],
)
def test_a_pipe_is_written_through(tmp_path, name, load):
    os.mkfifo(pipe := tmp_path / name)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_two(pipe)
        assert load(io.BytesIO(reader.read())).to_csv(index=False) == TWO
    assert pipe.is_fifo()


@posix_only
def test_a_descriptor_that_the_shell_opened_is_added_to(tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    with log.open("ab") as file:
        write_two(Path(f"/dev/fd/{file.fileno()}"))
    assert log.read_bytes().decode() == "before\n" + TWO
