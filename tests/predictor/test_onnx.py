"""An ONNX file must give, in ONNX Runtime, what `predict_proba` or the JAX function gives."""

import dataclasses
import json
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from jax import lax
from scipy import sparse

from jaxda import InputError
from jaxda.cli.models import export
from jaxda.config.methods import BoostedTrees, ExtraTrees
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.scaling import Scaler
from jaxda.data.tables.encoder import TableEncoder
from jaxda.ensemble.blend import Calibration
from jaxda.ensemble.member import Custom, Member
from jaxda.learners.trees import Boosting, Voting
from jaxda.predictor import storage
from jaxda.predictor.export import write_export
from jaxda.predictor.export_inputs import ExportedInput
from jaxda.predictor.onnx import model as onnx_model
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Inputs, as_dataset
from jaxda.problem.problem import Labelled
from jaxda.refine.kernels import KernelRefinement
from tests.predictor import test_export as cases
from tests.predictor.test_export import CLASSES, KEY, MATRIX, OPTIONS, X, member, predictor_of


@pytest.fixture(autouse=True)
def _same_weights_in_any_order(monkeypatch):
    monkeypatch.setattr(cases, "RANDOM", np.random.default_rng(0))


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def feed(x, given):
    """All that a deployer has is the description."""
    if given["kind"] != "table":
        return {given["name"]: x.toarray() if sparse.issparse(x) else x}
    inputs = {}
    for column in given["columns"]:
        values = x[column["name"]]
        if column["kind"] == "category":
            values = values.astype("string").fillna("")
        if column["kind"] == "date":
            values = (values - pd.Timestamp(0)).dt.total_seconds()
        inputs[column["input"]] = values.to_numpy(object if "categories" in column else float)
    return inputs


def check(predictor, x, folder, domain="target"):
    write_export(predictor, folder / "m.onnx", domain)
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    runner, about = session(folder / "m.onnx"), json.loads((folder / "m.onnx.json").read_bytes())
    assert json.loads(runner.get_modelmeta().custom_metadata_map["jaxda"]) == about
    expected = predictor.predict_proba(x, domain)
    assert np.ptp(expected, axis=0).max() > 1e-3, "the rows must be told apart"
    for count in (1, x.shape[0]):
        (found,) = runner.run(["probabilities"], feed(x[:count], about["input"]))
        np.testing.assert_allclose(found, expected[:count], atol=2e-5)
    return about


def forest(rows, grower=Boosting, steps=()):
    scaler = Scaler.fit(steps, rows, rows)
    labels = np.random.default_rng(0).integers(0, 3, rows.shape[0])
    settings = BoostedTrees(rounds=8, leaf_rows=2) if grower is Boosting else ExtraTrees(trees=5)
    grown = grower(settings, Labelled(scaler.apply(rows, "source"), labels), 3, 0)
    return Member(grown.architecture, 3, scaler, grown.variables())


def blend():
    """As `auto` delivers: a network and trees, with ranks, weights and a calibration."""
    rows = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32).round(1)
    members = member(rows, steps=("quantiles_per_domain",)), forest(rows), forest(rows, Voting)
    predictor = predictor_of(MATRIX, members)
    calibration = {"target": Calibration(0.7, (0.1, 0.0, -0.3))}
    model = dataclasses.replace(predictor.model, weights=(0.5, 0.3, 0.2), calibration=calibration)
    return dataclasses.replace(predictor, model=model), 1.5 * rows


def refined(layer):
    """With a class that the members lack."""
    predictor, rows = blend()
    outputs = predictor.model.outputs(rows, layer)
    labelled, labels = outputs.take(np.arange(40)), np.arange(40) % 4
    refinement, _ = KernelRefinement.fit(
        labelled, labels, outputs, classes=4, layer=layer, rare=(1,)
    )
    assert refinement.mixture
    model = dataclasses.replace(predictor.model, refinement=refinement)
    return dataclasses.replace(predictor, output=Classes((*CLASSES, "new")), model=model), rows


def counts():
    rows = sparse.csr_array(np.random.default_rng(0).poisson(0.3, (60, 30)).astype(np.float32))
    steps = ("log1p", "idf", "l2")
    network = dataclasses.replace(member(rows.toarray()), scaler=Scaler.fit(steps, rows, rows))
    return predictor_of(Inputs(OPTIONS, MatrixEncoder(width=30)), (network, forest(rows))), rows


MODELS = {name: cases.CASES[name] for name in ("corrected", "tca", "gfk", "custom", "lenet")} | {
    "counts": counts,
    "refined rows": lambda: refined("rows"),
    "refined features": lambda: refined("features"),
    "table": cases.table,
}


@pytest.mark.parametrize("name", MODELS)
def test_onnx_runtime_gets_the_same_probabilities(name, tmp_path):
    check(*MODELS[name](), tmp_path)


def test_for_the_source(tmp_path):
    check(*cases.corrected_pair(), tmp_path, "source")


@pytest.mark.slow
def test_a_frozen_backbone_is_inside(tmp_path):
    check(*cases.backbone(), tmp_path)


def table_of(source, build=member):
    dataset = as_dataset(source, "source", OPTIONS)
    encoder = TableEncoder.fit(dataset, dataset, robust=True)
    return predictor_of(Inputs(OPTIONS, encoder), (build(encoder.encode(dataset)),))


def test_a_value_on_a_threshold_goes_the_same_way(tmp_path):
    """Boosted trees split halfway between the source's values."""
    random = np.random.default_rng(0)
    source = pd.DataFrame(
        {
            "even": 0.2 * random.integers(0, 20, 300),
            "meter": 1e9 + 2.0 * random.integers(0, 20, 300),
            "money": random.lognormal(3, 2, 300).round(),
            "mass": 1e40 * random.integers(1, 9, 300),
            "day": pd.Timestamp("2020") + pd.to_timedelta(2 * random.integers(0, 20, 300), "D"),
        }
    )
    later = source.copy()
    later[["even", "meter", "money"]] += [0.1, 1, 0.5]
    later["day"] += pd.Timedelta(days=1)
    later.loc[0, ["even", "money"]] = -1e200, 1e300
    predictor = table_of(source, forest)
    check(predictor, later, tmp_path)
    # The features themselves are the same, to the last bit.
    given = onnx_model.NamedColumns.of(predictor.inputs.encoder, "rows")
    runner = session(onnx_model.to_onnx(lambda rows: rows, given, "rows", {}))
    expected = predictor.inputs.encoder.encode(as_dataset(later, "later", OPTIONS))
    np.testing.assert_array_equal(runner.run(None, feed(later, given.describe()))[0], expected)


def test_categories_are_text_in_their_usual_spellings(tmp_path):
    source = pd.DataFrame({"town": ["Oslo", "São Paulo", None, "7", "Oslo", "7"]})
    later = pd.DataFrame({"town": ["OSLO", "são paulo", "N/A", None, "7.0", "Pune"]})
    check(table_of(source), later, tmp_path)


def test_a_column_may_have_any_name(tmp_path):
    frame = pd.DataFrame(X, columns=["probabilities", "probabilities_", "v0", "größe (m/s)"])
    columns = check(table_of(frame), frame, tmp_path)["input"]["columns"]
    assert [column["input"] for column in columns] == ["probabilities__", *frame.columns[1:]]


def applied(module):
    def function(x):
        return module.apply(variables, x)

    variables = cases.random_variables(lambda: module.init(KEY, SIGNALS))
    return function


def side_by_side(*functions):
    return lambda x: jnp.hstack([jax.vmap(jnp.ravel)(f(x)).astype(float) for f in functions])


def places(x):
    """Some are out of bounds."""
    return (5 * x[:, :, 0]).astype(int)


SIGNALS = np.random.default_rng(0).normal(size=(5, 8, 4)).astype(np.float32)
FUNCTIONS = {
    "quantities": lambda: [
        *(jnp.sinh, jnp.arcsinh, jnp.expm1, jnp.exp2, jnp.cbrt, jnp.round, lax.round, lax.erf),
        lambda x: jnp.log(jnp.clip(x, 0.1, 2)) + jnp.log2(x**2) + x**-3 + jnp.abs(x) ** 0.3,
        lambda x: 1e6 * (jnp.log1p(1e-6 * x) + jnp.expm1(1e-6 * x)),
        lambda x: jnp.interp(x, jnp.array([-1.0, 0, 0, 2]), jnp.array([0.0, 1, 2, 5])),
        lambda x: x % 0.7 + places(x)[..., None] // 3 + jnp.isfinite(1 / nn.relu(x)),
    ],
    "activations": lambda: [
        *(nn.gelu, nn.elu, nn.silu, nn.softplus, nn.softmax, nn.log_softmax, nn.glu, nn.tanh),
        lambda x: nn.gelu(x, approximate=False),
        lambda x: jnp.log(nn.sigmoid(10 * x)),
    ],
    "layers": lambda: [
        applied(nn.Conv(3, 3, strides=2)),
        applied(nn.Conv(4, 3, kernel_dilation=2, feature_group_count=2, padding="CAUSAL")),
        applied(nn.Conv(2, 3, padding=[(-1, 2)])),
        applied(nn.LayerNorm()),
        applied(nn.GroupNorm(2)),
        applied(nn.BatchNorm(use_running_average=True)),
        applied(nn.MultiHeadAttention(2)),
    ],
    "pooling": lambda: [
        lambda x: nn.max_pool(x, (3,), (2,), "SAME"),
        # A runtime must not merge these zeros into the pooling, which pads with −∞.
        lambda x: nn.max_pool(jnp.pad(x, ((0, 0), (1, 1), (0, 0))), (2,)),
        lambda x: lax.reduce_window(
            jnp.pad(x, ((0, 0), (0, 0), (1, 1))), -np.inf, lax.max, (1, 1, 2), (1, 1, 1), "VALID"
        ),
        lambda x: nn.avg_pool(x, (3,), (2,), "SAME"),
        lambda x: nn.avg_pool(x, (3,), (1,), "SAME", count_include_pad=False),
        lambda x: nn.pooling.min_pool(x[..., None], (2, 2)),
    ],
    "reductions": lambda: [
        lambda x: x.std(1) + x.prod(1) + x.min(1) + x.argmax(1) + (x > 0).argmin(1),
        lambda x: (x > 1).any(2) ^ (x > -1).all(2),
        lambda x: x.cumsum(1) + lax.cumsum(x, 2, reverse=True),
    ],
    "indexing": lambda: [
        lambda x: x[:, ::-2, 1:3],
        lambda x: x[:, np.array([0, 5]), np.array([3, 1])],
        lambda x: jnp.take_along_axis(x[:, :, 1], places(x), axis=1),
        lambda x: jnp.arange(6.0)[places(x)],
        lambda x: x.at[:, 2:4].set(1).at[:, np.array([0, 0, 11])].add(2),
        jax.vmap(lambda row: jax.ops.segment_max(row, places(row[None])[0], 3)),
        jax.vmap(lambda row: lax.dynamic_slice_in_dim(row, row[:, 0].argmax(), 3)),
        lambda x: lax.dynamic_update_slice_in_dim(x, lax.dynamic_slice_in_dim(x, 7, 2, 1), 1, 1),
        lambda x: jnp.tile(jnp.roll(x, 1, 1), (1, 1, 2)),
    ],
    "control": lambda: [
        applied(nn.RNN(nn.GRUCell(3), reverse=True)),
        lambda x: lax.scan(lambda a, b: (a / 2 + b, a), x[:, 0], x.swapaxes(0, 1), reverse=True)[0],
        lambda x: lax.cond(x.max() < 99, jnp.sin, jnp.cos, x),
        jax.checkpoint(jnp.square),
    ],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_ordinary_operations(name):
    function, given = side_by_side(*FUNCTIONS[name]()), ExportedInput((8, 4), "float32", {})
    runner = session(onnx_model.to_onnx(function, given, "prediction", {}))
    expected = jax.jit(function)(SIGNALS)
    for count in (1, 5):
        (found,) = runner.run(["prediction"], {"input": SIGNALS[:count]})
        np.testing.assert_allclose(found, expected[:count], rtol=1e-5, atol=1e-5)


class Odd(nn.Module):
    step: object = jnp.sort

    @nn.compact
    def __call__(self, x, train):
        return nn.Dense(3)(self.step(x))


def halved_until_small(x):
    return lax.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x)


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (jnp.sort, "the operation 'sort'"),
        (lambda x: x.astype(jnp.bfloat16), "the type bfloat16"),
        (lambda x: x + jax.random.normal(KEY, x.shape[1:])[None], "random numbers"),
        (halved_until_small, "a while loop whose length depends on the input"),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(step, named, tmp_path):
    predictor = predictor_of(MATRIX, (member(X, Custom(name="a:Odd"), module=Odd(step)),))
    with pytest.raises(InputError, match=f"uses {named}, which"):
        write_export(predictor, tmp_path / "m.onnx", "target")
    assert not list(tmp_path.iterdir())


def test_a_model_over_the_limit_is_refused(tmp_path, monkeypatch):
    predictor, _ = cases.custom()
    write_export(predictor, tmp_path / "m.onnx", "target")
    monkeypatch.setattr(onnx_model, "MAX_BYTES", (tmp_path / "m.onnx").stat().st_size - 1)
    with pytest.raises(InputError, match="at most 2 GiB"):
        write_export(predictor, tmp_path / "large.onnx", "target")
    assert not list(tmp_path.glob("*large*"))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"pip install '\.\[onnx\]'"):
        write_export(cases.custom()[0], tmp_path / "m.onnx", "target")


def test_the_command_chooses_the_format_by_the_suffix(tmp_path):
    predictor, x = cases.custom()
    storage.save(predictor, tmp_path / "model")
    export(tmp_path, tmp_path / "gated.ONNX", module=cases.Gated)
    (found,) = session(tmp_path / "gated.ONNX").run(None, {"input": x})
    np.testing.assert_allclose(found, predictor.predict_proba(x), atol=2e-5)
