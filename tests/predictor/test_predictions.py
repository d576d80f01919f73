import csv

import numpy as np
import pytest

from jaxda.data.tables import limits
from jaxda.errors import InputError
from jaxda.predictor.predictions import write_predictions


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
