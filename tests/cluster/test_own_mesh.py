"""A user's own mesh, and a config's NNX network, on several devices."""

import sys
from pathlib import Path

import pytest

from tests.cluster.support import ended, running
from tests.cluster.test_layouts import Runs
from tests.methods.support import import_nnx

pytestmark = pytest.mark.slow
import_nnx()
ROOT = Path(__file__).parents[2]

PROGRAM = """
import chex, jax, optax
from flax import nnx
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from jaxda import Trainer
from jaxda.methods import WDGRL
from tests.methods.support import KEY, blobs, init, run
from tests.training.test_nnx import Net

# Adam would turn a gradient that is only rounding into a whole step.
critic = optax.sgd(1e-4)
trainer = Trainer(Net(rngs=nnx.Rngs(0)), WDGRL(), optax.sgd(0.1), adversary_optimizer=critic)
batch = blobs()
expected = run(trainer, init(trainer, KEY, batch, 5), batch, 3)
for kind in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((2,), ("rows",), axis_types=(kind,))
    split = jax.device_put(batch, NamedSharding(mesh, PartitionSpec("rows")))
    with jax.set_mesh(mesh):
        found = run(trainer, init(trainer, KEY, split, 5), split, 3)
    chex.assert_trees_all_close(found, expected, rtol=1e-3, atol=1e-4)
"""


def test_a_batch_that_the_user_splits_gives_the_same_steps(monkeypatch):
    monkeypatch.chdir(ROOT)
    with running([sys.executable, "-c", PROGRAM], JAX_NUM_CPU_DEVICES="2") as job:
        status, output = ended(job)
    assert status == 0, output


def test_an_nnx_run_is_the_same_on_four_devices(tmp_path):
    runs = Runs(tmp_path, cli=None)
    settings = [f"model.name={ROOT / 'tests/training/test_nnx.py'}:Net", "method.name=ddc"]
    for layout in ("one", "four"):
        runs.on(layout, {layout: settings})
    assert runs.results("four")["devices"] == 4
    runs.assert_agree("four", "one")
