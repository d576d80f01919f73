import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from jaxda.data.tables.checks import column_warnings
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame


def warnings(source, target, label="y"):
    options = TableOptions(label=label)
    return column_warnings(from_frame(source, options, "S"), from_frame(target, options, "T"))


def patients(seed, rows=1000, positive=0.3):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < positive
    columns = {
        "weight": rng.normal(70 + 10 * y, 12),
        "heat": rng.normal(15, 5, rows),
        "change": rng.normal(0, 1, rows),
        "ward": rng.choice(["a", "b"], rows),
        "name": [f"n{row}" for row in range(rows)],
        "seen": pd.to_datetime(rng.integers(0, 999, rows), unit="D"),
    }
    return pd.DataFrame(columns | {"y": y})


@pytest.mark.parametrize("positive", [0.3, 0.02])
@pytest.mark.parametrize(
    "leak",
    [
        lambda f: f.y * 100 + f.change,
        lambda f: f.y.map({True: "ill", False: "well"}),
        lambda f: f.weight.where(f.y),
    ],
    ids=["number", "category", "missing"],
)
def test_a_column_that_gives_away_the_label(leak, positive):
    source = patients(0, positive=positive).assign(bill=leak)
    (warning,) = warnings(source, source)
    assert "'bill' alone gives away the label" in warning


def test_the_targets_labels_are_not_looked_at():
    source = patients(0).assign(bill=np.arange(1000) % 2)
    assert warnings(source, patients(1).assign(bill=lambda f: f.y * 1)) == []


@pytest.mark.parametrize(
    ("name", "factor", "offset"),
    [("weight", 1000, 0), ("weight", 2.2, 0), ("change", 0.1, 0), ("heat", 1.8, 32)],
)
def test_a_changed_unit(name, factor, offset):
    target = patients(1)
    target[name] = target[name] * factor + offset
    (warning,) = warnings(patients(0), target.rename(columns=str.upper))
    assert f"'{name}' may have changed its unit" in warning


def test_a_real_shift_and_a_rare_class_are_no_alarm():
    target = patients(1).assign(weight=lambda f: f.weight + 25, change=lambda f: 2 * f.change + 1)
    assert warnings(patients(0, 20_000, positive=0.002), target) == []


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_ordinary_data_is_no_alarm(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert warnings(frame, frame[len(frame) // 2 :], "target") == []
