"""Every step lowers for the accelerators, which needs none at hand."""

import jax
import numpy as np
import pytest
from scipy import sparse

from jaxda.methods import METHODS, WDGRL, Method
from jaxda.methods.base import Batch
from jaxda.models.network import Network
from jaxda.models.sparse import SparseRows
from jaxda.training.trainer import Trainer
from tests.methods.support import KEY, blobs

GRADIENT = {name: cls for name, cls in METHODS.items() if issubclass(cls, Method)}
MLP = Network(name="mlp", hidden=(8,))
IMAGES = np.zeros((12, 28, 28, 3), np.uint8)


def assert_lowers(network, method, batch):
    trainer = Trainer(network.build(3), method)
    state = jax.eval_shape(Trainer.init_unchecked, trainer, KEY, batch, 10, None)
    # Flat arguments spare the export a serialisation of jaxda's own types.
    leaves, structure = jax.tree.flatten((trainer, state, batch, KEY))
    step = jax.jit(lambda *leaves: jax.tree.leaves(Trainer.step(*structure.unflatten(leaves))))
    for platform in ("cuda", "tpu"):
        exported = jax.export.export(step, platforms=[platform])(*leaves)
        assert exported.platforms == (platform,) and "stablehlo" in exported.mlir_module()


@pytest.mark.parametrize("name", GRADIENT)
def test_each_method(name):
    if name == "adabn":
        assert_lowers(Network(name="lenet"), GRADIENT[name](), Batch(target=IMAGES))
    else:
        assert_lowers(MLP, GRADIENT[name](), blobs())


def test_convolutional_corrections():
    ldc = GRADIENT["ldc"](layers=("conv1", "fc4", "logits"))
    assert_lowers(Network(name="lenet"), ldc, Batch(IMAGES, blobs().labels, IMAGES))


def test_sparse_rows():
    source, labels, target, _ = blobs()
    source, target = (SparseRows.from_scipy(sparse.csr_array(x)) for x in (source, target))
    assert_lowers(MLP, WDGRL(), Batch(source, labels, target))
