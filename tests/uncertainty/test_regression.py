"""Skewed labels, rows that differ in their noise, and few rows."""

import pickle
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import jaxda
from jaxda.predictor.export import write_export
from jaxda.problem import log_scale
from jaxda.problem.error_model import ErrorModel, conformal_margin
from tests.uncertainty.simulation import STATED, Regression, Z, regressor, repeat

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RELEASE = Path(__file__).parents[1] / "release/0.2.0"


def homes(seed, rows=1500):
    """The log of the price is linear, and four times as noisy at an auction."""
    random = np.random.default_rng(seed)
    area, auction = random.normal(size=rows), random.random(rows) < 0.15
    table = pd.DataFrame({"area": area, "sale": np.where(auction, "auction", "agent")})
    median, noise = np.exp(12 + 0.8 * area), np.where(auction, 0.4, 0.1)
    law = stats.lognorm(noise, scale=median)
    return table, law.rvs(random_state=random), law


(X, Y, _), (XT, YT, LAW) = homes(0), homes(1)
AUCTION = (XT["sale"] == "auction").to_numpy()


@pytest.fixture(
    scope="module",
    params=["linear", *(pytest.param(x, marks=pytest.mark.slow) for x in ("auto", "source_only"))],
)
def model(request):
    return regressor(request.param).fit(X, Y, X_target=XT)


@pytest.fixture(scope="module")
def refined(model):
    asked = model.to_label_
    copy = regressor(model.method).fit(X, Y, X_target=XT)
    return copy.refine(XT.iloc[asked], YT[asked])


def chances(model):
    low, high = model.predict_interval(XT).T
    return LAW.cdf(high) - LAW.cdf(low)


def test_cheap_rows_are_predicted_as_closely_as_their_price_asks(model):
    cheap = XT["area"].between(-2, -1).to_numpy()
    off = np.abs(model.predict(XT) / LAW.median() - 1)
    assert np.median(off[cheap]) < 0.1  # a straight line is off by the whole price


def test_scores_are_in_the_labels_unit(model):
    least = np.abs(LAW.median() - YT).mean()
    assert model.report()["source_mae"] == pytest.approx(least, rel=0.35)


@pytest.mark.slow
def test_a_run_that_was_stored_without_a_label_scale_stays_linear(cli, tmp_path):
    X.assign(price=Y).to_csv(file := tmp_path / "a.csv", index=False)
    run = tmp_path / "run"
    command = ["adapt", file, file, "--label=price", "--workdir", run]
    command += ["--set=method.name=source_only", "--set=train.steps=20"]
    assert cli(*command, "--set=data.label_scale=linear")[0] == 0
    config = run / "config.toml"
    config.write_text(config.read_text().replace('label_scale = "linear"', ""))
    assert cli(*command)[0] == 0
    assert jaxda.load(run).output.log_scale is None


def test_the_intervals_hold_in_each_group(model):
    assert chances(model)[AUCTION].mean() == pytest.approx(STATED, abs=0.06)
    assert chances(model)[~AUCTION].mean() == pytest.approx(STATED, abs=0.04)


def test_refining_keeps_the_groups_widths_apart(refined):
    low, high = refined.predict_interval(XT).T
    widths = np.log(high / low)
    assert widths[AUCTION].mean() / widths[~AUCTION].mean() == pytest.approx(4, rel=0.25)
    error = np.abs(refined.predict(XT) - YT).mean()
    assert refined.report()["estimated_target_mae"] == pytest.approx(error, rel=0.35)  # 3 σ


def test_a_rows_interval_is_the_same_alone_and_after_a_pickle(model):
    whole = model.predict_interval(XT)
    np.testing.assert_array_equal(model.predict_interval(XT[7:8]), whole[7:8])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(XT), whole)


def test_far_rows_get_no_negative_and_no_exploding_price(model):
    far = pd.DataFrame({"area": [-30.0, 30.0], "sale": "auction"})
    ends = model.predict_interval(far)
    assert ends.min() >= 0 and ends.max() < 50 * Y.max()


def exported_intervals(predictor, folder, columns, encoded):
    import onnxruntime

    write_export(predictor, folder / "model.onnx", "target")
    (by_onnx,) = onnxruntime.InferenceSession(folder / "model.interval.onnx").run(None, columns)
    write_export(predictor, folder / "model.jax", "target")
    function = jax.export.deserialize(bytearray((folder / "model.interval.jax").read_bytes()))
    return by_onnx, function.call(encoded.astype(np.float32))


def test_both_exports_give_the_interval(refined, tmp_path):
    columns = {"area": XT["area"].to_numpy(), "sale": XT["sale"].to_numpy(object)}
    expected = np.c_[refined.predict(XT), refined.predict_interval(XT)]
    encoded = np.c_[XT["area"], AUCTION]
    for found in exported_intervals(refined.predictor_, tmp_path, columns, encoded):
        np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.slow
def test_a_stored_models_intervals_are_exported(tmp_path):
    import onnxruntime

    predictor = jaxda.load(RELEASE / "quantity-refined")
    write_export(predictor, tmp_path / "old.onnx", "target")
    session = onnxruntime.InferenceSession(tmp_path / "old.interval.onnx")
    table = pd.read_csv(RELEASE / "july.csv")
    table["mass"] = table["mass"].str.removesuffix(" kg")
    columns = {name: table[name].to_numpy(float) for name in ("x", "y", "mass")}
    stored = pd.read_csv(RELEASE / "quantity-refined/predictions.csv")
    np.testing.assert_allclose(session.run(None, columns)[0], stored.iloc[:, 1:], atol=1e-2)


@pytest.mark.parametrize("kind", ["counts", "mostly zeros", "linear"])
def test_a_label_that_is_never_negative_gets_no_negative_result(kind):
    random = np.random.default_rng(0)
    x = random.uniform(0, 3, (300, 1))
    labels = {
        "counts": random.poisson(np.exp(x[:, 0] - 1)),
        "mostly zeros": (random.random(300) < 0.2) * random.lognormal(x[:, 0]),
        "linear": 0.5 + x[:, 0] + random.normal(0, 0.1, 300),
    }
    model = regressor("linear").fit(x, labels[kind], X_target=x)
    below = np.linspace(-30, 3, 50)[:, None]
    assert model.predict(below).min() >= 0 and model.predict_interval(below).min() == 0


@pytest.mark.parametrize("as_rows", [np.asarray, sparse.csr_array])
def test_the_scale_goes_by_how_the_label_depends_on_the_columns(as_rows):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    skewed = np.exp(x)
    assert log_scale.choose(as_rows(x[:, None]), skewed * np.exp(noise / 5), None)
    assert log_scale.choose(as_rows(x[:, None]), -skewed * np.exp(noise / 5), None)
    assert not log_scale.choose(as_rows(skewed[:, None]), 5 + skewed + noise / 5, None)


def test_the_log_scale_loses_no_value():
    scale = log_scale.LogScale.fit(np.array([1.0, 10, 1000]), knee=0.01)
    values = np.array([-1e6, -3, 0, 0.001, 10, 1e6])
    np.testing.assert_allclose(scale.inverse(scale.forward(values)), values, atol=1e-9)
    steps = np.diff(scale.forward(np.array([1.0, 10, 100])))
    assert steps[0] == pytest.approx(steps[1], rel=1e-3)


@pytest.mark.slow
def test_a_users_model_keeps_its_own_score_beside_a_log_scale():
    source, target = (x.assign(guess=2e5 + 2e5 * x["area"]) for x in (X, XT))
    model = regressor("auto")
    model.config["data.scores"] = "guess"
    model.fit(source, Y, X_target=target)
    own = model.report()["candidates"][-1]
    assert model.predictor_.output.log_scale
    expected = np.abs(np.maximum(source["guess"], 0) - Y).mean()
    assert own["signals"]["source_error"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("as_rows", [np.asarray, sparse.csr_array])
def test_the_width_follows_one_column_among_many(as_rows):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 200)).astype(np.float32)
    noise = 0.5 + np.abs(x[:, 150])
    outputs, truth = np.zeros((3000, 1), np.float32), random.normal(0, noise)
    widths = ErrorModel.fit(as_rows(x), outputs, truth, groups=None, seed=0)(as_rows(x), outputs)
    held = 2 * stats.norm.cdf(widths[:, 0] * conformal_margin(np.abs(truth)) / noise) - 1
    by_fifth = pd.Series(held).groupby(pd.qcut(noise, 5, labels=False)).mean()
    np.testing.assert_allclose(by_fifth, STATED, atol=0.06)


@pytest.mark.parametrize("rows", [3, 12, 40, 1000])
def test_a_margin_holds_however_few_errors_set_it(rows):
    errors = np.abs(np.random.default_rng(0).normal(size=(2000, rows)))
    held = 2 * stats.norm.cdf([conformal_margin(x) for x in errors]) - 1
    assert STATED - 0.005 < held.mean() < STATED + 0.04


@pytest.mark.parametrize(
    ("method", "times"),
    [
        ("linear", 20),
        *(pytest.param(x, 8, marks=pytest.mark.slow) for x in ("extra_trees", "source_only")),
    ],
)
def test_forty_rows_give_intervals_that_hold(method, times):
    law = Regression((3, 2, 1))

    def draw(random):
        x, xt = random.normal(size=(40, 3)), random.normal(size=(300, 3))
        model = regressor(method).fit(x, law.labels(x, random), X_target=xt)
        width = np.diff(model.predict_interval(xt)).mean()
        return {"coverage": law.coverage(model, xt), "width": width / law.mae(model, xt)}

    draws = repeat(draw, times)
    assert draws.coverage.mean() > STATED - 0.02 and draws.coverage.quantile(0.2) > 0.85
    assert draws.width.mean() < 1.5 * 2 * Z * np.sqrt(np.pi / 2)
