"""Without an id column, a row's id is its place in the file, whatever is skipped."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxda
from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import iter_table, read_table

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"a": RANDOM.normal(50, 9, 60), "b": RANDOM.normal(9, 2, 60)}).round(3)
TOTAL = ROWS.sum().round(3).to_frame().T
EMPTY = pd.DataFrame({"a": [np.nan], "b": np.nan})
GAPPED = pd.concat([TOTAL, ROWS[:2], EMPTY, ROWS[2:30], EMPTY, EMPTY, ROWS[30:]], ignore_index=True)
PLACES = [1, 2, *range(4, 32), *range(34, 64)]


def ids(path, **options):
    options = TableOptions(**options)
    whole = read_table(path, options).ids.tolist()
    assert [x for chunk in iter_table(path, options) for x in chunk.ids] == whole
    return whole


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 23)


@pytest.mark.parametrize("above", ["", "Sales\n\n", "sep=,\n"])
@pytest.mark.parametrize("empty", [",", "", '"",""'])
def test_in_a_text_file(save, above, empty):
    text = GAPPED.to_csv(index=False).replace("\n,", f"\n{empty}")
    assert ids(save(above + text)) == PLACES


def test_without_a_header(save):
    assert ids(save(GAPPED.to_csv(index=False, header=False)), header=False) == PLACES


def test_a_row_of_several_lines_is_one_row(save):
    noted = GAPPED.assign(**{"a\nnote": np.where(GAPPED.a > 50, "one\n\ntwo", "")})
    assert ids(save(noted.to_csv(index=False))) == PLACES
    assert read_table(save(noted.loc[PLACES].to_csv(index=False)), TableOptions()).ids is None


def test_in_json_lines(save):
    rows = ["" if np.isnan(row["a"]) else json.dumps(row) for row in GAPPED.to_dict("records")]
    assert ids(save("\n".join(rows), "a.jsonl")) == PLACES


def test_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], ["Sales"], ["a", "b"], *GAPPED.replace(np.nan, None).to_numpy().tolist()]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert ids(tmp_path / "a.xlsx") == PLACES


def test_in_parquet_where_a_row_of_nulls_is_a_row(tmp_path):
    GAPPED.to_parquet(tmp_path / "a.parquet")
    assert ids(tmp_path / "a.parquet") == list(range(1, 64))


@pytest.mark.slow
def test_through_the_loop(cli, tmp_path):
    source, target, run = tmp_path / "s.csv", tmp_path / "t.csv", tmp_path / "run"
    ROWS.assign(y=np.where(ROWS.a > 50, "yes", "no")).to_csv(source, index=False)
    GAPPED.to_csv(target, index=False)
    assert cli("adapt", source, target, "--label=y", "--workdir", run)[0] == 0
    assert cli("predict", run, target, "--output", tmp_path / "p.csv")[0] == 0
    for file in (run / "predictions.csv", tmp_path / "p.csv", run / "unfamiliar.csv"):
        assert sorted(pd.read_csv(file)["id"]) == PLACES
    sheet = pd.read_csv(run / "to_label.csv")
    np.testing.assert_array_equal(sheet[["a", "b"]], GAPPED.loc[sheet["id"]])

    sheet.assign(y=(sheet.a > 50).astype(int))[["id", "y"]].to_csv(tmp_path / "l.csv", index=False)
    assert cli("refine", run, tmp_path / "l.csv", "--workdir", tmp_path / "next")[0] == 0
    labels = pd.read_csv(tmp_path / "next" / "labels.csv")
    np.testing.assert_array_equal(labels[["a", "b"]], GAPPED.loc[labels["id"]])
    assert sorted(labels["id"]) == sorted(sheet["id"])


@pytest.mark.slow
def test_an_estimator_gives_positions_in_the_frame_that_it_was_given():
    def fitted(target):
        return jaxda.DomainAdaptiveClassifier("linear").fit(ROWS, ROWS.a > 50, X_target=target)

    plain, totalled = fitted(ROWS), fitted(pd.concat([TOTAL, ROWS]))
    assert len(plain.to_label_)
    np.testing.assert_array_equal(totalled.to_label_, plain.to_label_ + 1)
    np.testing.assert_array_equal(totalled.unfamiliar_, [np.nan, *plain.unfamiliar_])
