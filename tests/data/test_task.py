"""Amounts are regression, and grades and codes are classes."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from jaxda.data import numeric_labels, task
from jaxda.data.benchmarks.catalogue import data_root
from jaxda.data.dataset import Dataset
from jaxda.data.read import read
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError

ROWS = 600
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 4))
SIGNAL = X[:, 0] + 0.5 * X[:, 1] + 0.3 * RANDOM.normal(size=ROWS)
EVEN = SIGNAL.argsort().argsort() / ROWS
PRICES = 1500 + 300 * SIGNAL

AMOUNTS = {
    "round prices": PRICES.round(-2).astype(int) * 1000,
    "cents": [f"{x:.2f}" for x in PRICES],
    "dollars": [f"${x:,.0f}" for x in PRICES],
    "a decimal comma": [f"{x / 100:.1f}".replace(".", ",") for x in PRICES],
    "a unit": [f"{x / 20:.0f} kg" for x in PRICES],
    "per cent": [f"{100 * x:.0f}%" for x in EVEN],
    "counts": RANDOM.poisson(np.exp(0.7 + 0.3 * SIGNAL)),
    "mostly zeros": RANDOM.poisson(np.exp(SIGNAL)) * (RANDOM.random(ROWS) < 0.5),
    "a long tail": np.exp(3 + 1.5 * SIGNAL).astype(int),
    "ages": (18 + 70 * EVEN).astype(int),
    "young ages": (45 + 2 * SIGNAL).astype(int),
    "signed": (5 * SIGNAL).astype(int),
    "doses": 10 * (1 + 10 * EVEN).astype(int),
    "a price list": np.array([4.99, 9.99, 12.5, 19.99, 24, 39, 49.9, 99])[(8 * EVEN).astype(int)],
    "with a stray word": ["pending", *(f"{x:.0f}" for x in PRICES[1:])],
}
GRADES = {
    "1 to 5": (1 + 5 * EVEN).astype(int),
    "1 to 10": np.clip(5.5 + 1.5 * SIGNAL, 1, 10).round().astype(int),
    "3 to 9": np.clip(5.8 + 0.8 * SIGNAL, 3, 9).round().astype(int),
    "years": (2015 + 8 * EVEN).astype(int),
    "ordered codes": np.array([101, 205, 310, 422, 507, 613, 790, 801])[(8 * EVEN).astype(int)],
}
CODES = {
    "0 to 99": np.arange(100),
    "1 to 40": np.arange(1, 41),
    "from 101": np.arange(101, 131),
    "three": [101, 205, 310],
    "years": np.arange(2005, 2021),
    "postcodes": RANDOM.choice(np.arange(10_000, 99_999), 30, replace=False),
    "padded": [f"{x:05}" for x in range(990, 1030)],
    "lettered": [f"{x}{letter}" for x in range(1, 15) for letter in "AB"],
    "named": [f"Bus {x}" for x in range(20, 60)],
}


@pytest.fixture
def table(tmp_path):
    def table(features, labels, **options):
        pd.DataFrame(features).add_prefix("x").assign(y=labels).to_csv(path, index=False)
        return read(str(path), TableOptions(label="y", **options))

    path = tmp_path / "a.csv"
    return table


def clusters(classes):
    rng = np.random.default_rng(1)
    return 2 * rng.normal(size=(classes.max() + 1, 6))[classes] + rng.normal(size=(len(classes), 6))


@pytest.mark.parametrize("name", AMOUNTS)
def test_amounts(table, name):
    assert task.is_regression(table(X, AMOUNTS[name]))


@pytest.mark.parametrize("name", ["round prices", "counts", "ages", "a long tail", "signed"])
def test_amounts_that_the_columns_say_nothing_about(name):
    assert task.is_regression(Dataset("a.npz", X[::-1], np.asarray(AMOUNTS[name])))


def test_an_amount_that_each_patient_repeats(table):
    patients = np.arange(ROWS) % 50
    for amounts in (AMOUNTS["ages"], PRICES.round(1)):
        assert task.is_regression(table(clusters(patients), amounts[patients]))


@pytest.mark.parametrize("name", GRADES)
def test_grades(table, name):
    source = table(X, GRADES[name])
    assert not task.is_regression(source)
    assert task.distinct_numbers(source) == len({*GRADES[name]})


@pytest.mark.parametrize("name", CODES)
def test_codes_whatever_the_columns_say(table, name):
    classes = np.random.default_rng(2).integers(len(CODES[name]), size=ROWS)
    for features in (clusters(classes), X):
        assert not task.is_regression(table(features, np.array(CODES[name])[classes]))


def test_codes_that_look_like_amounts_are_known_by_their_rows(table):
    by_size = np.minimum(np.random.default_rng(3).geometric(0.15, ROWS) - 1, 24)
    assert not task.is_regression(table(clusters(by_size), by_size))
    assert not task.is_regression(Dataset("a", sparse.csr_array(clusters(by_size)), by_size))
    assert not task.is_regression(table([f"about topic{x}" for x in by_size], by_size))
    tens = np.arange(ROWS) % 10
    assert not task.is_regression(table(clusters(tens), 10 + 10 * tens))


def test_labels_that_leave_no_choice(table):
    declared = table(X, AMOUNTS["ages"], categorical="y")
    for source in (declared, table(X, SIGNAL > 0), table(X, np.where(SIGNAL > 0, "a", "b"))):
        assert (task.is_regression(source), task.distinct_numbers(source)) == (False, 0)


@pytest.mark.parametrize("marker", [-1, -999, 99_999])
def test_a_number_that_stands_for_no_label(table, marker):
    source = table(X, [*PRICES[:3], marker, *PRICES[4:]])
    assert np.flatnonzero(np.isnan(numeric_labels.values(source))).tolist() == [3]
    with pytest.raises(InputError, match="no label, the first being line 5"):
        numeric_labels.source_values(source)


@pytest.mark.parametrize("name", ["signed", "a long tail"])
def test_such_a_number_among_its_neighbours_is_a_label(name):
    labels = np.append(AMOUNTS[name], -1 if name == "signed" else 999)
    np.testing.assert_array_equal(numeric_labels.values(Dataset("a", X, labels)), labels)


@pytest.mark.slow
def test_real_data_sets(caplog):
    abouts = sorted(data_root().glob("shifts/*/about.json"))
    if not abouts:
        pytest.skip("there is no shifts/ under JAXDA_DATA")
    wrong = []
    for path in abouts:
        about = json.loads(path.read_bytes())
        is_regression = about.get("answer", about["kind"]) == "regression"
        # Classes are words or few numbers in all of a set's files, so one stands for the rest.
        for file in sorted({*path.parent.iterdir()} - {path})[: None if is_regression else 1]:
            source = read(str(file), TableOptions(label="label"))
            if task.is_regression(source) != is_regression:
                wrong.append(str(file))
    assert wrong == []
    assert "sums up" not in caplog.text


@pytest.mark.parametrize(
    ("entry", "folder"),
    [
        ("wine:red", "wine_quality"),
        ("wine:white", "wine_quality"),
        pytest.param("amazon:books/train", "amazon_reviews", marks=pytest.mark.slow),
        pytest.param("office_caltech_surf:dslr", "office_caltech10", marks=pytest.mark.slow),
        ("digits:upright", None),
    ],
)
def test_benchmarks_have_classes(entry, folder):
    if folder and not (data_root() / folder).exists():
        pytest.skip(f"there is no {folder}/ under JAXDA_DATA")
    assert not task.is_regression(read(entry))
