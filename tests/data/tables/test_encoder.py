import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from jaxda.data.tables import limits, schema
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame, iter_table, read_table
from jaxda.errors import InputError

SOURCE = "size,city,y\n1,Rome,0\n5,Oslo,1\n?,Rome,0\n"
TARGET = "CITY,Size\nLima,7\n ROME,3\n"


@pytest.fixture
def encoder(read):
    return TableEncoder.fit(read(SOURCE, label="y"), read(TARGET))


@pytest.fixture
def column(read):
    """A table with the one column "c"."""

    def column(cells, name=None, **options):
        rows = "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells))
        return read("id,c\n" + rows, name, **options)

    return column


def encoded(source, target):
    return TableEncoder.fit(source, target).encode(target)


def test_features(read, encoder):
    # The size, whether it is missing, Lima, Oslo and Rome.
    source = encoder.encode(read(SOURCE, label="y"))
    assert source.dtype == np.float32
    assert source.tolist() == [[-1, 0, 0, 0, 1], [1, 0, 0, 1, 0], [0, 1, 0, 0, 1]]
    assert encoder.encode(read(TARGET)).tolist() == [[2, 0, 1, 0, 0], [0, 0, 0, 0, 1]]
    assert encoder.describe().startswith("1 numeric, 1 categorical columns as 5 features")


def test_survives_json(encoder):
    assert TableEncoder.model_validate_json(encoder.model_dump_json()) == encoder


def test_labels_play_no_part(read, encoder):
    target = dataclasses.replace(read(TARGET), labels=np.array([1, 0]))
    source = dataclasses.replace(read(SOURCE, label="y"), labels=None)
    assert TableEncoder.fit(source, target) == encoder


def test_unseen_categories_and_extra_columns_warn_once_a_file(save, encoder, monkeypatch, caplog):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 1)
    chunks = iter_table(save("size,city,more\n5,Bern,1\n5,Graz,1\n"), TableOptions())
    assert [encoder.encode(chunk).tolist() for chunk in chunks] == [[[1, 0, 0, 0, 0]]] * 2
    assert caplog.text.count("not seen in training") == caplog.text.count("'more'") == 1


def test_a_missing_column(read, encoder):
    with pytest.raises(InputError, match=r"new\.csv lacks .*'size'; if 'sizes' is 'size', rename"):
        encoder.encode(read("sizes,city\n1,Rome\n", "new.csv"))


def test_a_headerless_target_that_lacks_a_leading_label(read):
    source, target = (read(t, header=False, label=0) for t in ("a,1,2\nb,3,4\n", "1,2\n3,4\n"))
    with pytest.raises(InputError, match="needs the label's column too"):
        TableEncoder.fit(source, target)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (["01", "02"], ["2", "1.0"], [[0, 1], [1, 0]]),
        (["1", "3"], ["03", "01"], [[1], [-1]]),
        (["2", "2", "more", "more"], ["2"], [[1, 0]]),
        (["FALSE", "True"], ["1"], [[0, 1]]),
        (["0", "1"], ["true", "false"], [[1], [-1]]),
        (["a", "b"], ["", "NA"], [[0, 0, 1]] * 2),
        (["1", "3"], [""], [[0, 1]]),
        (["1", ""], ["", "1"], [[0, 1], [0, 0]]),
        (["Köln", "Rome"], ["KO\u0308LN"], [[1, 0]]),
    ],
)
def test_a_column_written_differently_in_two_files(column, source, target, expected):
    assert encoded(column(source), column(target)).tolist() == expected


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("1 2", "1 lots", r"target\.csv, line 3: 'lots' in column 'c'.*data\.categorical"),
        ("1 2", "1,5 lots", r"target\.csv, line 3: 'lots'"),
        ("1 2 lots 4", "1", r"source\.csv, line 4: 'lots'"),
        ("1 -inf", "1", r"source\.csv, line 3: '-inf' in column 'c' is infinite"),
        ("1 2", "1e999", r"target\.csv, line 2: .* is infinite"),
        ("F M", "0 1", r"target\.csv, line 2: '0' .* not text like the source's 'F', 'M'"),
        ("01/02/2024 03/04/2024", "2024-01-01", r"line 2: '01/02/2024' .*day or the month first"),
        ("31/01/2024 01/02/2024", "30/1/2024 31/1/2024 1/31/2024", "line 4: .* with the day first"),
        ("2024-01-01 2024-02-30", "2024-01-01", "line 3: '2024-02-30' .*not a date"),
        ("2024-01-01 2024-01-02", "45294", r"target\.csv, line 2: '45294' .*not a date"),
    ],
)
def test_refusals_name_the_line_and_value(column, source, target, message):
    with pytest.raises(InputError, match=message):
        TableEncoder.fit(column(source.split(), "source.csv"), column(target.split(), "target.csv"))


def test_spellings_are_merged_aloud_unless_the_column_is_declared(column, caplog):
    cells = ["a", "A", "1.1", "1.10", "b", "b"]
    assert encoded(column(cells), column(["a", "A"])).tolist() == [[0, 1, 0]] * 2
    assert "count as one category" in caplog.text
    declared = column(cells, categorical="c")
    encoder = TableEncoder.fit(declared, declared)
    assert encoder.encode(declared).argmax(axis=1).tolist() == [3, 2, 0, 1, 4, 4]
    with pytest.raises(InputError, match=r"'1\.100' .*any of several"):
        encoder.encode(column(["1.100"], categorical="c"))


def test_domains_with_no_category_in_common(column, caplog):
    TableEncoder.fit(column(["F", "M"]), column(["female", "male"]))
    assert "share no category" in caplog.text


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-01-13", "2024-02-01 12:00"],
        ["2024/1/13", "2024-02-01T14:00:00+02:00"],
        ["13.01.2024", "01.02.2024 12:00"],
        ["1/13/2024", "2/1/2024 12:00 PM"],
        ["13 Jan 2024", "February 1, 2024 12:00"],
    ],
)
def test_dates(column, dates):
    source = column(["2024-01-12", "2024-01-14"])  # so the unit is a day from the 13th
    assert encoded(source, column(dates)).tolist() == [[0], [19.5]]


def test_the_order_of_day_and_month_is_remembered(column):
    source = column(["12/01/2024", "14/01/2024"])
    assert TableEncoder.fit(source, source).encode(column(["01/02/2024"])).item() == 19


def test_useless_columns_are_left_out_aloud_and_not_needed_later(read, caplog):
    rows = "".join(f"{n},7,,person {n}\n" for n in range(30))
    encoder = TableEncoder.fit(read("user_id,same,blank,name\n" + rows), read("user_id\n1\n"))
    assert encoder.width == 1
    for said in ("constant: 'same'", "empty: 'blank'", "every row: 'name'", "if it is an id"):
        assert said in caplog.text
    with pytest.raises(InputError, match="nothing to learn from"):
        TableEncoder.fit(read("a,b\n1,x\n1,x\n"), read("a,b\n1,x\n"))


def test_extreme_values_stay_finite(column):
    assert encoded(column(["-1e308", "1e308"]), column(["1e308"])).item() == 1
    assert encoded(column(["0", "1"]), column(["1e300", "-1e300"])).tolist() == [[1e6], [-1e6]]


def test_a_large_table_is_compact_but_precise_and_its_chunks_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "COMPACT_CELLS", 100)
    monkeypatch.setattr(limits, "CHUNK_ROWS", 33)
    frame = pd.DataFrame(
        {
            "x": np.random.default_rng(0).normal(size=100),
            "time": 1_700_000_000_000 + np.arange(100),
            "code": ["1", "2"] * 40 + ["01", "X"] * 10,
        }
    )
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    whole = read_table(path, TableOptions())
    assert list(whole.inputs.dtypes[:2]) == [np.float32, np.float64]
    encoder = TableEncoder.fit(whole, whole)
    features = encoder.encode(whole)
    steps = np.arange(100)
    np.testing.assert_allclose(features[:, 1], (steps - steps.mean()) / steps.std(), atol=1e-6)
    chunks = [encoder.encode(chunk) for chunk in iter_table(path, TableOptions())]
    assert list(map(len, chunks)) == [33, 33, 33, 1]
    np.testing.assert_array_equal(np.concatenate(chunks), features)
    few = from_frame(frame[:5], TableOptions(), "X")
    np.testing.assert_array_equal(encoder.encode(few), features[:5])


def test_many_categories_are_sparse_up_to_the_limit(monkeypatch):
    frame = pd.DataFrame({"c": [f"c{n % 1500}" for n in range(3000)], "x": np.arange(3000.0)})
    source = from_frame(frame, TableOptions(), "X")
    encoder = TableEncoder.fit(source, source)
    few = from_frame(pd.DataFrame({"c": ["c7", "new"], "x": [0, 9]}), TableOptions(), "X")
    features = encoder.encode(few)
    assert isinstance(features, scipy.sparse.csr_array)
    assert (features.dtype, features.nnz) == (np.float32, 3)
    dense = encoder.model_copy(update={"sparse": False}).encode(few)
    np.testing.assert_array_equal(features.toarray(), dense)
    monkeypatch.setattr(limits, "MAX_CATEGORIES", 1000)
    with pytest.raises(InputError, match=r"1,500 categories.*limit is 1,000.*data\.ignore"):
        TableEncoder.fit(source, source)
