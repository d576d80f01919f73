"""CSV and TSV files as people save them."""

import gzip
import logging

import numpy as np
import pytest

from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import iter_table, read_table
from jaxda.errors import InputError

CLEAN = "id,size,weight,city,y\n007,1.5,1200.25,Köln,a\n008,-2,3,Paris,b\n009,0.25,,Paris,a\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "capitals": f"{HEADER.upper()}\n{BODY}",
    "padded names": f"{HEADER.replace(',', ' ,')} \n{BODY}",
    "space after commas": CLEAN.replace("Paris", '"Paris"').replace(",", ", "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,,,\nExported,2024-01-31,,,\n,,,,\n" + CLEAN,
    "title and decimal commas": "Sales, by city\n" + EUROPEAN,
    "underlined names": f"{HEADER}\n--,----,------,----,-\n{BODY}",
    "separator line": "sep=;\n" + EUROPEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "saved index": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ", ? ,"),
    "minus sign": CLEAN.replace("-", "−"),
}


def assert_clean(dataset):
    frame = dataset.inputs.rename(columns=str.lower)
    assert list(frame) == ["size", "weight", "city"]
    np.testing.assert_array_equal(frame["size"], [1.5, -2, 0.25])
    np.testing.assert_array_equal(frame["weight"], [1200.25, 3, np.nan])
    assert list(frame["city"]) == ["Köln", "Paris", "Paris"]
    assert list(dataset.ids) == ["007", "008", "009"]
    assert list(dataset.labels) == ["a", "b", "a"]


@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize("form", SAVED)
def test_gives_the_clean_files_result(read, monkeypatch, form, rows):
    monkeypatch.setattr(limits, "CHUNK_ROWS", rows)
    assert_clean(read(SAVED[form], label="y"))


@pytest.mark.parametrize(("line", "rows"), [("----,-", 2), ("-,-", 3)])
def test_an_underline_is_no_row_but_dashes_for_missing_values_are(read, line, rows):
    dataset = read(f"size,w\n{line}\n1.5,2\n4,7\n")
    assert len(dataset) == rows
    assert dataset.ids is None  # so each row's id is its position


def test_compressed(read):
    packed = gzip.compress(CLEAN.encode())
    assert_clean(read(packed, "a.CSV.GZ", label="y"))
    with pytest.raises(InputError, match="cannot read"):
        read(packed[:-12], "cut.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_option(read, encoding):
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(CLEAN.encode(encoding))
    assert_clean(read(CLEAN.encode(encoding), label="y", encoding=encoding))


def test_what_is_skipped_is_logged(read, caplog):
    caplog.set_level(logging.INFO)
    read("Sales\n" + EUROPEAN.replace("b\n", "b\n\n"), label="y")
    for note in ("line 2", "'Sales'", "1 empty rows", "'id' is the id", "decimal mark in 'size'"):
        assert note in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4: '4,5' has 2 fields where the table has 3"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: '5,6,7' has 3 fields"),
        ("a,b,c\n1,2\n3,4\n", "line 2: '1,2' has 2 fields"),
        ('a,b\n"x\ny",1\nz,2,3\n', "line 4"),
        ('a,b\nx,1\ny,"2\nz,3\n', "line 3: .*quote"),
        ("a,b, A\n1,2,3\n", "two columns named 'A'"),
        ("a,b,,d\n1,2,3,4\n", "line 2: '3' .* no name"),
        ("5.1,3.5,1.4,x\n4.9,3,1.4,x\n", r"line 1: .*data\.header=false"),
        ("a,b\n1.5,1,0\n2.5,3,4\n", "give line 1 a name for every column"),
        ("a;b\n7;1\n1.234;2\n", r"line 3: '1\.234' in column 'a'.*data\.decimal"),
        ('a,b\n"1,234",2\n', r"line 2: '1,234' .*data\.decimal"),
        ("a;b,c\nx;y,z\n", r"line 2: 'x;y,z'.*data\.separator"),
        ("who,n,y\nAl,1,a\nBo,2,b\nTotal,3,\n", "line 4: 'Total' looks like a row of totals"),
    ],
)
def test_refusals_name_the_place(read, content, message):
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        read(content, "bad.csv")


def test_options_settle_what_is_ambiguous(read):
    assert read("a;b\n1.234;2\n", decimal=",").inputs["a"].item() == 1234
    assert read("a;b\n1.234;2\n", decimal=".").inputs["a"].item() == 1.234
    assert list(read("a;b,c\nx;y,z\n", separator=";").inputs) == ["a", "b,c"]
    assert list(read("a  b\n1   2\n", separator=" ").inputs.iloc[0]) == [1, 2]


def test_options_meant_for_another_file_do_no_harm(read):
    assert_clean(read(CLEAN, label="y", separator=";", decimal=","))


def test_other_columns_settle_the_decimal_mark(read):
    assert list(read("a;b\n1.234;0,5\n").inputs.iloc[0]) == [1234, 0.5]
    assert list(read("a;b\n1.234;0.5\n").inputs.iloc[0]) == [1.234, 0.5]


def test_a_late_row_settles_the_decimal_mark_of_every_chunk(save, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 1)
    chunks = iter_table(save("a;b\n1.234;1\n5,5;2\n"), TableOptions())
    assert [chunk.inputs["a"].item() for chunk in chunks] == [1234, 5.5]


def test_a_quoted_line_break_may_cross_chunks(read, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 2)
    frame = read('a,b\nx,1\n"y\n\n""z""",2\nw,3\n').inputs
    assert list(frame["a"]) == ["x", 'y\n\n"z"', "w"]
    assert list(frame.index) == [2, 3, 6]


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "1,2,y"])
def test_names_may_be_numbers(read, header):
    assert list(read(header + "\n7,3,5\n").inputs) == header.split(",")


def test_without_a_header_columns_are_positions(read):
    dataset = read("p;1,5;9;a\nq;2,5;9;b\n", header=False, label="3", id=0, ignore=2)
    assert dataset.inputs.to_dict("list") == {"1": [1.5, 2.5]}
    assert (list(dataset.ids), list(dataset.labels)) == (["p", "q"], ["a", "b"])
    with pytest.raises(InputError, match="position from 0, not 'y'"):
        read("1,2\n", header=False, label="y")


def test_too_many_columns(read):
    with pytest.raises(InputError, match=r"10,001 columns.*10,000.*npz"):
        read(",".join(f"c{n}" for n in range(10_001)) + "\n" + "1," * 10_000 + "1\n")


def test_a_huge_file_is_refused_before_it_is_read(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match=r"1,000 cells.*sample"):
        read_table(save("a,b\n" + "1,2\n" * 2000 + "ragged\n"), TableOptions())


def test_the_cell_limit_is_exact_and_spares_prediction(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    path = save("a,b\n" + "1,2\n" * 501)
    with pytest.raises(InputError, match="1,000 cells"):
        read_table(path, TableOptions())
    assert sum(map(len, iter_table(path, TableOptions()))) == 501
