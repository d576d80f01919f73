import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame, iter_table, read_table
from jaxda.errors import InputError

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


@pytest.mark.parametrize("rows", [[0], [49], [45], [0, 48, 49]])
@pytest.mark.parametrize("columns", [["size", "change"], ["size", "change", "visits"]])
@pytest.mark.parametrize("without", [[], ["id", "y"]])
def test_a_row_whose_gaps_were_filled_with_means_is_an_example(read, rows, columns, without):
    table = CLEAN.astype(dict.fromkeys(columns, float)).drop(columns=without)
    table.loc[rows, columns] = table.drop(rows)[columns].mean().to_numpy()
    assert len(read(table.to_csv(index=False), label="y")) == 50


@pytest.mark.parametrize("marks", [{"id": "Keskiarvo", "y": 0}, {"id": "r50"}, {"y": None}])
def test_a_row_of_means_that_is_unlike_an_example(read, marks):
    table = pd.concat([CLEAN, summary("mean", "r50", **marks)])
    assert_clean(read(table.to_csv(index=False), label="y"))


SIZES = [9, 1, 14, 2, 30, 6]
SALES = pd.DataFrame(
    {
        "region": np.repeat(list("ABCDEF"), SIZES),
        "year": np.repeat([2023, 2024], [24, 38]),
        "area": RANDOM.uniform(40, 200, 62).round(1),
        "rooms": RANDOM.integers(1, 7, 62),
        "y": RANDOM.uniform(90, 400, 62).round(2),
    }
)


def totalled(rows, name, statistic="sum", *, above=False, inner=None):
    total = rows[["area", "rooms", "y"]].agg(statistic).round(2).to_frame().T.assign(region=name)
    parts = [rows if inner is None else inner, total]
    return pd.concat(parts[::-1] if above else parts)[list(SALES)]


def by_region(rows, name="{} Yhteensä", **options):
    return pd.concat(totalled(x, name.format(key), **options) for key, x in rows.groupby("region"))


SUBTOTALS = {
    "below": by_region(SALES),
    "nameless": by_region(SALES, ""),
    "under the group's own name and key": by_region(SALES, "{}").ffill(),
    "above": by_region(SALES, above=True),
    "with a grand total": totalled(SALES, "All", inner=by_region(SALES)),
    "under a grand total": totalled(SALES, "All", above=True, inner=by_region(SALES)),
    "above, with a grand total": totalled(SALES, "All", inner=by_region(SALES, above=True)),
    "nested": pd.concat(totalled(x, "Year", inner=by_region(x)) for _, x in SALES.groupby("year")),
    "of the label alone": by_region(SALES)[["region", "year", "y"]],
    "averages": by_region(SALES, "{} Average", statistic="mean"),
    "a total, and then more rows": pd.concat([totalled(SALES[:45], ""), SALES[45:]]),
}


@pytest.mark.parametrize("name", SUBTOTALS)
def test_subtotals_are_left_out(read, monkeypatch, name):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 25)
    table = SUBTOTALS[name]
    dataset = read(table.to_csv(index=False, sep=";", decimal=","), label="y")
    np.testing.assert_array_equal(dataset.numeric_labels.values, SALES.y)
    np.testing.assert_array_equal(table.y.iloc[dataset.ids], SALES.y)
    assert from_frame(table, OPTIONS, "X", every_row=False).labels.tolist() == SALES.y.tolist()


def test_subtotals_that_no_longer_add_up_are_refused(read):
    table = by_region(SALES, "{} Total").sort_values("rooms")
    with pytest.raises(InputError, match=r"line \d+ is called a total.*delete it"):
        read(table.to_csv(index=False), label="y")


def test_patterns_and_names_are_not_taken_for_subtotals():
    rng = np.random.default_rng(0)
    tables = [
        SALES.assign(region=SALES.region.replace("A", "Total")),
        SALES.loc[SALES.index.repeat(2)],
        pd.DataFrame({"visit": [1, 2, 3] * 30, "dose": [100, 200, 300] * 30}),
        pd.DataFrame(rng.poisson(0.3, (500, 2)) * 250),
        *(pd.DataFrame(rng.normal(size=(400, 1)).round(1)) for _ in range(5)),
    ]
    for table in tables:
        assert len(from_frame(table, OPTIONS, "X", every_row=False)) == len(table)
