import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import jaxda
from jaxda.auto.regression import is_offset
from tests.loop.conftest import QUICK, results

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NOISE = 5 * np.sqrt(2 / np.pi)  # the MAE of the true function


def houses(seed, rise=0.0, rows=500):
    random = np.random.default_rng(seed)
    area, town = random.normal(100, 20, rows), random.choice(["a", "b"], rows)
    price = (1 + rise) * (2 * area + 30 * (town == "b")) + random.normal(0, 5, rows)
    return pd.DataFrame({"area": area.round(1), "town": town, "price": price.round(2)})


SOURCE, TARGET = houses(0), houses(1, rise=0.2)
X, XT = (table.drop(columns="price") for table in (SOURCE, TARGET))


def small(method, model=None, **config):
    config |= {"model.hidden": [8]}
    return jaxda.DomainAdaptiveRegressor(
        method, model, steps=150, learning_rate=0.02, config=config
    )


def test_a_quantity_goes_round_the_loop(cli, tmp_path):
    for name, table in {"a": SOURCE, "b": TARGET, "c": houses(2, 0.2), "d": houses(3)}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    run, refined, flags = tmp_path / "run", tmp_path / "run-refined", [f"--set={x}" for x in QUICK]
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    status, output, errors = cli("adapt", *files, "--label", "price", "--workdir", run, *flags)
    assert status == 0 and "Mean absolute error" in output, errors
    found = results(run)
    assert found["task"] == "regression" and found["source_mae"] == pytest.approx(NOISE, rel=0.15)
    assert found["target_mae"] == pytest.approx(0.2 * 215, rel=0.05)
    assert "Mean error on the source" in (run / "report.html").read_text(encoding="utf-8")

    sheet = pd.read_csv(run / "to_label.csv")
    typed = [f"{x:.2f}".replace(".", ",") for x in TARGET["price"][sheet["id"]]]
    sheet.assign(price=["no idea", "26500", *typed[2:]]).to_csv(tmp_path / "back.csv", index=False)
    assert cli("refine", run, tmp_path / "back.csv")[0] == 0
    found = results(refined)
    assert found["labelled_rows"] == 48 and found["target_mae"] < 1.25 * NOISE
    assert found["target_coverage"] > 0.8 and found["target_interval_width"] < 30
    written = pd.read_csv(refined / "predictions.csv")
    assert list(written) == ["id", "prediction", "low", "high"]
    model = jaxda.load(refined)
    np.testing.assert_allclose(model.predict(XT), written["prediction"], atol=1e-3)
    np.testing.assert_allclose(model.predict_interval(XT), written[["low", "high"]], atol=1e-3)

    sheet.assign(price=TARGET["price"][sheet["id"]].to_numpy()).to_csv(tmp_path / "back.csv")
    assert cli("refine", refined, tmp_path / "back.csv", "--workdir", tmp_path / "right")[0] == 0
    low, high = results(tmp_path / "right")["estimated_range"]
    assert low < NOISE * 1.05 < high < 2 * low
    for name in "cd":
        cli("check", tmp_path / "right", tmp_path / f"{name}.csv", "--workdir", tmp_path / name)
        assert results(tmp_path / name)["adapt_again"] == (name == "d")

    import onnxruntime

    assert cli("export", refined, "--output", tmp_path / "model.onnx")[0] == 0
    given = {"area": XT["area"].to_numpy(), "town": XT["town"].to_numpy(object)}
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["prediction"], given)
    np.testing.assert_allclose(exported, model.predict(XT), rtol=1e-4)


@pytest.mark.parametrize("method", ["wdgrl", "mmd", "coral", "dann", "dan", "ldc", "tca", "gfk"])
@pytest.mark.slow
def test_methods_that_need_no_classes_predict_amounts(method):
    x, xt = np.random.default_rng(0).normal(size=(2, 400, 2))
    y, truth = 1e6 + x @ [3, 1], 1e6 + xt @ [3, 1]
    config = {"method.dimensions": 1 + (method == "tca")} if method in ("tca", "gfk") else {}
    if method == "ldc":  # its medians are slow on large batches, as the tests compile them
        config["train.batch_size"] = 32
    if method == "gfk":
        x, xt = (np.c_[rows @ [3, 1], rows / 100] for rows in (x, xt))
        config["data.preprocess"] = []
    model = small(method, **config).fit(x, y, X_target=xt)
    assert model.score(xt, truth) > (0.7 if method == "tca" else 0.85)  # it keeps only directions


@pytest.mark.parametrize(("method", "config"), [("shot", {}), ("mmd", {"method.plus": "bnm"})])
def test_those_that_do_are_refused(method, config):
    with pytest.raises(jaxda.InputError, match="the label is a quantity"):
        small(method, **config).fit(X, SOURCE["price"], X_target=XT)


@pytest.mark.slow
def test_the_regressor_repairs_a_users_model():
    x, xt = X[["area"]].to_numpy(), XT[["area"]].to_numpy()
    model = small("auto", LinearRegression()).fit(x, SOURCE["price"], X_target=xt)
    rows = model.to_label_
    model = pickle.loads(pickle.dumps(model.refine(xt[rows], TARGET["price"][rows])))
    own = np.abs(model.model_.predict(xt) - TARGET["price"]).mean()
    assert model.selection_["baseline_estimated_mae"] == pytest.approx(own, rel=0.15)
    assert np.abs(model.predict(xt) - TARGET["price"]).mean() < 19  # the towns are 36 apart
    assert "Your own model, estimated" in model.report()._repr_html_()


def test_an_instruments_offset_is_told_from_other_rows():
    random = np.random.default_rng(0)
    peaks = random.normal(size=(3, 30))

    def spectra(level):
        return random.normal(level, 1, (300, 3)) @ peaks + random.normal(0, 0.01, (300, 30))

    assert not is_offset(spectra(0), spectra(2))
    assert is_offset(spectra(0), spectra(0) + random.normal(0, 0.3, 30))


def test_whole_amounts_are_regression_unless_classes_are_asked_for(cli, tmp_path):
    for name, table in {"a": SOURCE, "b": TARGET}.items():
        table.assign(price=table["price"] // 20).to_csv(tmp_path / f"{name}.csv", index=False)
    command = (
        "adapt",
        tmp_path / "a.csv",
        tmp_path / "b.csv",
        "--label=price",
        "--set=method.name=linear",
    )
    assert cli(*command, "--workdir", tmp_path / "one")[0] == 0
    assert results(tmp_path / "one")["source_mae"] < 0.4
    assert cli(*command, "--workdir", tmp_path / "two", "--set=data.task=classification")[0] == 0
    assert results(tmp_path / "two")["task"] == "classification"


@pytest.mark.slow
def test_a_sweep_compares_errors(cli, tmp_path):
    SOURCE.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "job.toml").write_text(
        'data = { source = "a.csv", target = "a.csv", label = "price", task = "regression" }\n'
        "model.hidden = [8]\ntrain.steps = 100\nmethod.name = 'source_only'\n"
        "sweep.train.learning_rate = [1e-5, 0.03]"
    )
    assert cli("sweep", "--config", tmp_path / "job.toml", "--workdir", tmp_path / "out")[0] == 0
    table = json.loads((tmp_path / "out/sweep.json").read_text())
    assert (
        table["metric"] == "target_mae" and table["rows"][1]["mean"] < 6 < table["rows"][0]["mean"]
    )


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        (["1.307", "875"], ["data.decimal=,"], [1307, 875]),
        (["2,291", "0,5"], [], [2.291, 0.5]),
        (["$1,200.50", "$7"], [], [1200.5, 7]),
        (["1.307", "875"], [], "set data.decimal"),
        (["1.2M", "950K"], [], "use one unit"),
        (["7 kg", "soon"], [], "'soon', is not a number"),
    ],
)
def test_amounts_as_people_write_them(cli, tmp_path, labels, settings, expected):
    file, run = tmp_path / "a.csv", tmp_path / "run"
    pd.DataFrame({"x": [0, 1] * 20, "y": labels * 20}).to_csv(file, sep=";", index=False)
    flags = [f"--set={x}" for x in ("data.task=regression", "method.name=extra_trees", *settings)]
    (tmp_path / "job.toml").write_text('data = { source = "a.csv", target = "a.csv", label = "y" }')
    _, _, errors = cli("train", "--config", tmp_path / "job.toml", "--workdir", run, *flags)
    if isinstance(expected, str):
        assert expected in errors
    else:
        assert jaxda.load(run).predict(file)[:2] == pytest.approx(expected, rel=1e-3)
