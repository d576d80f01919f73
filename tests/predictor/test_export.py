"""The weights are random: an export must match `predict_proba` whatever they are."""

import json
import subprocess
import sys

import flax.linen as nn
import jax
import numpy as np
import pandas as pd
import pytest

from jaxda import InputError, Predictor, methods
from jaxda.cli.models import export
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.scaling import Scaler
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Custom, Member
from jaxda.models.correction import init_corrections
from jaxda.models.layers import initialize
from jaxda.models.network import Neighbours, Network, backbone_module
from jaxda.predictor import storage
from jaxda.predictor.export import write_export
from jaxda.problem.classes import Classes
from jaxda.problem.embedding import Embedder
from jaxda.problem.inputs import Inputs, as_dataset

CLASSES, OPTIONS, KEY = ("ant", "bee", "émeu"), TableOptions(), jax.random.key(0)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(7, 4)).astype(np.float32)
MATRIX = Inputs(OPTIONS, MatrixEncoder(width=4))

# All that a deployer has: the two files, and raw input.
DEPLOYER = """
import json, sys
from pathlib import Path
import jax, numpy as np, pandas as pd

sys.modules["jaxda"] = sys.modules["flax"] = None

def cells(values, column):
    if column["kind"] == "category":
        return np.where(values.isna(), np.nan, pd.Index(column["categories"]).get_indexer(values))
    if column["kind"] == "date":
        values = (pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return values - column["offset"]

for path in Path().glob("*.jax"):
    given = json.loads(Path(f"{path}.json").read_bytes())["input"]
    if given["kind"] == "table":
        table = pd.read_csv(path.with_suffix(".csv"))
        x = np.column_stack([cells(table[c["name"]], c) for c in given["columns"]])
    else:
        x = np.load(path.with_suffix(".npy"))
    assert list(x.shape[1:]) == given["shape"][1:]
    call = jax.export.deserialize(bytearray(path.read_bytes())).call
    x = x.astype(given["dtype"])
    np.savez(path.with_suffix(".npz"), one=call(x[:1]), all=call(x))
"""


class Gated(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(not train)(nn.Dense(5)(x.reshape(len(x), -1)))
        return nn.Dense(3)(nn.Dropout(0.5, deterministic=not train)(nn.gelu(x)))


def random_variables(init):
    def draw(path, leaf):
        if path[-1].key in ("var", "scale"):
            return RANDOM.uniform(0.7, 1.3, leaf.shape).astype(np.float32)
        deviation = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.1
        return RANDOM.standard_normal(leaf.shape, np.float32) * np.float32(deviation)

    return jax.tree.map_with_path(draw, jax.eval_shape(init))


def member(rows, architecture=None, steps=(), corrections=None, module=None):
    architecture = architecture or Network(name="mlp", hidden=(6,), dropout=0.5)
    built = module or architecture.build(3)
    variables = random_variables(lambda: initialize(built, KEY, rows))
    scaler = Scaler.fit(steps, rows, 2 * rows + 1)
    return Member(architecture, 3, scaler, variables, corrections, module)


def predictor_of(inputs, members):
    return Predictor(Classes(CLASSES), inputs, Ensemble(members))


def corrected_pair():
    layers = {"features": np.ones((2, 6), np.float32), "logits": np.ones((2, 3), np.float32)}
    corrections = random_variables(lambda: init_corrections(KEY, layers, False))
    first = member(X, steps=("log1p", "standardize_per_domain"), corrections=corrections)
    return predictor_of(MATRIX, (first, member(X, steps=("l1", "standardize", "l2")))), X


def subspace(method):
    rows = RANDOM.normal(size=(30, 4)).astype(np.float32)
    variables = method.fit(rows, np.arange(30, dtype=np.int32) % 3, rows + 1)
    fitted = Member(Neighbours(unit_norm=method.unit_norm), 3, Scaler(), variables)
    return predictor_of(MATRIX, (fitted,)), X


def custom():
    return predictor_of(MATRIX, (member(X, Custom(name="a:Gated"), module=Gated()),)), X


def lenet():
    images = RANDOM.integers(0, 256, (3, 16, 16, 3), np.uint8)
    inputs = Inputs(OPTIONS, ImageEncoder(size=16))
    return predictor_of(inputs, (member(images, Network(name="lenet")),)), images


def backbone():
    images = RANDOM.integers(0, 256, (2, 16, 16, 3), np.uint8)
    weights = random_variables(lambda: initialize(backbone_module("resnet18"), KEY, images))
    inputs = Inputs(OPTIONS, ImageEncoder(size=16), Embedder("resnet18", weights))
    head = member(np.eye(2, 512, dtype=np.float32), steps=("l2",))
    return predictor_of(inputs, (head,)), images


def for_table(frame):
    dataset = as_dataset(frame, "source", OPTIONS)
    encoder = TableEncoder.fit(dataset, dataset)
    return predictor_of(Inputs(OPTIONS, encoder), (member(encoder.encode(dataset)),))


def table():
    source = pd.DataFrame(
        {
            "age": [20, 35, np.nan, 50],
            "town": ["Oslo", "Lima", None, "Oslo"],
            "meter": 1e9 + np.arange(4),
            "plan": ["a", "b", "c", "a"],
            "day": pd.to_datetime(["2020-01-01", "2021-06-01", "2023-02-03", "2024-01-01"]),
        }
    )
    later = source.assign(town=["Pune", "Lima", None, "Oslo"], plan=["c", None, "z", "b"])
    later.loc[1, ["meter", "day"]] = np.nan, pd.NaT
    return for_table(source), later[later.columns[::-1]]


CASES = {
    "corrected": corrected_pair,
    "source": corrected_pair,
    "tca": lambda: subspace(methods.TCA(dimensions=3)),
    "gfk": lambda: subspace(methods.GFK(dimensions=2)),
    "custom": custom,
    "lenet": lenet,
    "backbone": backbone,
    "table": table,
}


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """The folder of exports and their outputs, and what `predict_proba` gave for each."""
    folder, expected = tmp_path_factory.mktemp("exports"), {}
    for name, build in CASES.items():
        predictor, x = build()
        domain = "source" if name == "source" else "target"
        write_export(predictor, folder / f"{name}.jax", domain)
        expected[name] = predictor.predict_proba(x, domain)
        if name == "table":
            x.to_csv(folder / f"{name}.csv", index=False)
        else:
            np.save(folder / f"{name}.npy", x)
    subprocess.run([sys.executable, "-c", DEPLOYER], cwd=folder, check=True)
    return folder, expected


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_process_without_jaxda_gets_the_same_probabilities(deployed, name):
    folder, expected = deployed
    assert np.ptp(expected[name], axis=0).max() > 1e-3, "the rows must be told apart"
    with np.load(folder / f"{name}.npz") as results:
        np.testing.assert_allclose(results["all"], expected[name], atol=2e-5)
        np.testing.assert_allclose(results["one"], expected[name][:1], atol=2e-5)


@pytest.mark.slow
def test_descriptions(deployed):
    table, tca = (
        json.loads((deployed[0] / f"{n}.jax.json").read_bytes()) for n in ("table", "tca")
    )
    assert table["classes"] == list(CLASSES)
    assert table["input"]["columns"][:3] == [
        {"name": "age", "kind": "number", "offset": 0},
        {"name": "town", "kind": "category", "categories": ["Lima", "Oslo"]},
        {"name": "meter", "kind": "number", "offset": 1e9 + 1.5},
    ]
    assert (table["holds_training_rows"], tca["holds_training_rows"]) == (False, True)


def test_the_command_exports_a_saved_model_for_every_platform(tmp_path):
    predictor, x = custom()
    storage.save(predictor, tmp_path / "model")
    export(tmp_path, tmp_path / "out" / "gated", module=Gated)
    exported = jax.export.deserialize(bytearray((tmp_path / "out" / "gated").read_bytes()))
    assert exported.platforms == ("cpu", "cuda", "tpu")
    np.testing.assert_allclose(exported.call(x), predictor.predict_proba(x), atol=2e-5)


def test_a_failed_write_leaves_neither_file(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(InputError, match="cannot write"):
        write_export(custom()[0], tmp_path / "taken", "target")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_column_beyond_float32_is_refused(tmp_path):
    predictor = for_table(pd.DataFrame({"mass": [1e40, 2e40, 4e40]}))
    with pytest.raises(InputError, match=r"'mass'.*change its unit"):
        write_export(predictor, tmp_path / "model.jax", "target")
