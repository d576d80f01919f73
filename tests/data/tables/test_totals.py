import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame, iter_table, read_table

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "id": [f"r{n}" for n in range(50)],
        "size": RANDOM.normal(50, 10, 50).round(2),
        "change": RANDOM.normal(0, 1, 50).round(3),
        "visits": RANDOM.poisson(3, 50),
        "y": RANDOM.integers(0, 2, 50),
    }
)
OPTIONS = TableOptions(label="y")


def summary(statistic, name="Summe", **cells):
    row = CLEAN.drop(columns="id").agg(statistic).round(3).to_dict()
    return pd.DataFrame([{"id": name} | row | cells])


def assert_clean(dataset):
    np.testing.assert_array_equal(dataset.inputs, CLEAN[["size", "change", "visits"]])
    assert dataset.labels.tolist() == CLEAN.y.tolist()


@pytest.mark.parametrize(
    "parts",
    [
        [CLEAN, summary("sum")],
        [CLEAN, summary("sum", None, y=None, change=None)],
        [CLEAN, summary("sum", None, size="合計")],
        [CLEAN, summary("sum").round()],
        [CLEAN, summary("mean", "Average")],
        [CLEAN, summary("sum", size=CLEAN["size"].mean())],
        [CLEAN, summary("sum"), summary("mean")],
        [CLEAN, *map(summary, ["count", "min", "mean", "std", "max"])],
        [summary("sum"), CLEAN],
        [summary("sum"), CLEAN, summary("sum")],
    ],
)
def test_rows_that_sum_up_the_others_are_left_out_aloud(save, monkeypatch, caplog, parts):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 25)
    path = save(pd.concat(parts).to_csv(index=False))
    assert_clean(read_table(path, OPTIONS))
    assert caplog.text.count("left out, as it sums up the other rows") == len(parts) - 1
    assert [i for chunk in iter_table(path, OPTIONS) for i in chunk.ids] == CLEAN.id.tolist()


def test_in_a_workbook(tmp_path, caplog):
    pd.concat([CLEAN, summary("sum")]).to_excel(tmp_path / "a.xlsx", index=False)
    assert_clean(read_table(tmp_path / "a.xlsx", OPTIONS))
    assert "a.xlsx, row 52: left out" in caplog.text


def test_a_frame_keeps_every_row_if_each_needs_an_answer():
    frame = pd.concat([CLEAN, summary("sum")])
    assert len(from_frame(frame, OPTIONS, "X")) == 51
    assert_clean(from_frame(frame, OPTIONS, "X", every_row=False))


def ordinary_tables():
    rng = np.random.default_rng(0)
    corners = list(itertools.product([100.5, 200.5], [1000, 3000], [10, 90]))
    yield np.array([*corners, [150.5, 2000, 50]])
    yield np.vstack([rng.poisson(0.02, (50, 20)), np.zeros(20)])
    yield datasets.load_diabetes().data
    for rows, width in itertools.product([4, 8, 30], [1, 2, 5]):
        for _ in range(5):
            yield rng.integers(0, 6, (rows, width))
            yield np.sort(rng.lognormal(0, 2, (rows, width)).round(), axis=0)


def test_examples_are_not_taken_for_totals():
    for values in ordinary_tables():
        assert len(from_frame(pd.DataFrame(values), OPTIONS, "X", every_row=False)) == len(values)
