import chex
import jax
import numpy as np

from jaxda.methods import WDGRL
from jaxda.methods.base import Batch
from jaxda.models.layers import initialize
from jaxda.models.network import Network
from jaxda.training.optimizer import Optimizer
from jaxda.training.padding import narrowed, widened
from jaxda.training.trainer import Trainer


def test_padded_columns_change_no_weight():
    source, target = np.float32(np.random.default_rng(0).normal(size=(2, 16, 5)))
    module, key = Network(name="mlp", hidden=(6,), dropout=0.5).build(2), jax.random.key(0)
    trainer = Trainer(module, WDGRL(), Optimizer(learning_rate=0.01, weight_decay=0.01))

    @jax.jit
    def trained(variables, batch):
        state = trainer.init(key, batch, 5, variables)
        state = jax.lax.fori_loop(0, 5, lambda _, state: trainer.step(state, batch, key)[0], state)
        return state.model.network

    start = initialize(module, key, source), Batch(source, np.arange(16) % 2, target)
    padded = trained(*widened(module, *start))
    kernel = padded["params"]["hidden1"]["linear"]["kernel"]
    assert kernel.shape == (64, 6) and not kernel[5:].any()
    chex.assert_trees_all_close(narrowed(padded, start[0]), trained(*start), atol=1e-5)
