import numpy as np
import pandas as pd
import pytest

from jaxda.data.tables.checks import column_warnings
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.pool import pool_tables
from jaxda.data.tables.read import from_frame
from jaxda.predictor.export_inputs import exported_input

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(50, 10, 1000)
MONEY = np.exp(RANDOM.normal(3, 3, 1000))
ORDINARY = {
    "normal": NORMAL,
    "uniform": RANDOM.random(1000),
    "flag": RANDOM.random(1000) < 0.3,
    "rare flag": RANDOM.random(1000) < 0.01,
    "signal strength": np.where(RANDOM.random(1000) < 0.05, RANDOM.integers(-95, -40, 1000), -105),
    "sparse count": RANDOM.poisson(0.1, 1000),
    "sorted income": np.sort(RANDOM.normal(5e6, 1e6, 1000).round()),
}


def table(name="X", **columns):
    return from_frame(pd.DataFrame(columns), TableOptions(), name)


def encoded(values, others=None):
    source = table(x=values)
    encoder = TableEncoder.fit(source, source, robust=True)
    return encoder.encode(source if others is None else table(x=others))[:, 0]


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_column_is_about_standardised_and_no_alarm(name):
    values = ORDINARY[name].astype(float)
    difference = encoded(values) - (values - values.mean()) / values.std()
    assert np.sqrt(np.mean(difference**2)) < 0.1
    assert column_warnings(table(x=values), table(x=values)) == []


@pytest.mark.parametrize("name", ["normal", "flag", "signal strength"])
@pytest.mark.parametrize(("wild", "count"), [(9999, 1), (1e12, 1), (1e300, 1), (-999, 10)])
def test_wild_values_leave_the_others_as_they_were_and_are_named(name, wild, count):
    clean = ORDINARY[name].astype(float)
    dirty = np.append(clean, [wild] * count)
    assert np.sqrt(np.mean((encoded(dirty, clean) - encoded(clean)) ** 2)) < 0.1
    (warning,) = column_warnings(table("S", x=clean), table("T", x=dirty))
    assert f"T has values far from all others in column 'x' ({count}, such as {wild:g})" in warning


def test_far_values_keep_their_order_and_grow_slowly():
    far = encoded(NORMAL, [-1e12, -1e3, 50, 1e3, 1e6, 1e9, 1e12])
    assert (np.diff(far) > 0).all()
    np.testing.assert_allclose(far[6] - far[5], far[5] - far[4], rtol=1e-3)
    assert far[6] < 100


@pytest.mark.parametrize("sign", [1, -1])
def test_money_is_spread_as_its_logarithm_is_and_is_no_alarm(sign):
    assert np.corrcoef(sign * encoded(sign * MONEY), np.log(MONEY))[0, 1] > 0.95
    assert column_warnings(table(x=MONEY), table(x=MONEY)) == []


def test_later_dates_and_numbers_in_order_are_not_extrapolated():
    days = pd.date_range("2023-01-01", periods=300)
    assert encoded(days, days + pd.Timedelta(days=400)).tolist() == [encoded(days)[-1]] * 300
    seconds = np.cumsum(RANDOM.integers(1, 1000, 300))
    assert encoded(seconds, [1e9]).item() == encoded(seconds)[-1]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.arange(1000), np.arange(1000)),
        (RANDOM.permutation(1000) * 10, np.arange(1000)),
        (RANDOM.choice(10**6, 1000, replace=False), 10**6 + np.arange(1000)),
    ],
    ids=["in order", "shuffled", "sampled"],
)
def test_a_counter_is_left_out_aloud(source, target, caplog):
    source, target = table(x=NORMAL, n=source), table(x=NORMAL, n=target)
    assert TableEncoder.fit(source, target, robust=True).unused == ("n",)
    assert "a counter, which later rows would outgrow: 'n'" in caplog.text
    assert TableEncoder.fit(source, target).unused == ()


def test_each_source_may_count_from_the_start():
    source = pool_tables([table(name, x=NORMAL, n=np.arange(1000)) for name in "AB"])
    assert TableEncoder.fit(source, table(x=NORMAL), robust=True).unused == ("n",)


def test_an_export_encodes_alike():
    days = pd.date_range("2023-01-01", periods=1000)
    source = table(x=NORMAL, money=MONEY, meter=1e9 + NORMAL, day=days)
    encoder = TableEncoder.fit(source, source, robust=True)
    later = pd.DataFrame({"x": [1e12, np.nan, 55], "money": [0, 7, 1e5], "meter": 1e9 + 40})
    later["day"] = pd.to_datetime(["2030-01-01", "2001-01-01", "2024-01-01"])
    exported = exported_input(encoder)
    cells = later.assign(day=(later.day - pd.Timestamp(0)).dt.total_seconds()).to_numpy()
    cells = cells - [column["offset"] for column in exported.notes["columns"]]
    expected = encoder.encode(table(**later))
    np.testing.assert_allclose(exported.encode(cells.astype(np.float32)), expected, atol=1e-4)
