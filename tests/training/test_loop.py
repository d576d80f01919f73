import threading

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse

from jaxda.data.images.augment import Augmentation
from jaxda.errors import TrainingError
from jaxda.methods import DDC
from jaxda.models.mlp import mlp
from jaxda.models.sparse import SparseRows
from jaxda.models.stages import Pixels, Stages, stage
from jaxda.training import feed, inference
from jaxda.training.feed import Feed
from jaxda.training.loop import Loop
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.methods.support import KEY, blobs, init, random_variables


class Fragile(DDC):
    """Its loss is NaN at one step, counted from 1, though its gradient never is."""

    breaks_at: float = 0.0

    def adaptation_loss(self, context):
        fault = jnp.where(context.step + 1 == self.breaks_at, jnp.nan, 0)
        return super().adaptation_loss(context) + fault


STEPS = 130  # more than one dispatch takes
POOL = blobs(14)._replace(target=blobs(9, seed=1).target, weights=np.linspace(0.5, 1.5, 14))
POOL = POOL._replace(source=np.maximum(POOL.source, 0))
TRAINER = Trainer(
    Stages(mlp([6], 3, dropout=0.2)), Fragile(), Optimizer(0.02, name="sgd", schedule="cosine")
)


@pytest.fixture(scope="module")
def start():
    variables = random_variables(TRAINER.module, POOL.source)
    return jax.device_get(init(TRAINER, KEY, POOL, STEPS, variables))


@pytest.fixture(scope="module")
def fused(start):
    return advance(loop_over(POOL), start, STEPS)


def loop_over(pool, trainer=TRAINER, **augmentation):
    return Loop(trainer, Feed(trainer.module, pool, 4, 0), KEY, Augmentation(**augmentation))


def advance(loop, state, until, stride=STEPS):
    state = jax.tree.map(jnp.array, state)
    while (left := until - int(state.step)) > 0:
        state, metrics = loop.advance(state, min(left, stride))
    return jax.device_get(state), metrics


def test_a_dispatch_takes_many_steps_and_never_passes_its_limit(start):
    loop = loop_over(POOL)
    state, _ = loop.advance(jax.tree.map(jnp.array, start), 7)
    assert state.step == 7
    state, _ = loop.advance(state, 10_000)
    assert loop.steps == state.step == 107


@pytest.mark.parametrize("stride", [1, 7])
def test_many_steps_per_dispatch_equal_few(start, fused, stride):
    chex.assert_trees_all_equal(advance(loop_over(POOL), start, STEPS, stride), fused)


def test_a_new_loop_goes_on_where_another_stopped(start, fused):
    midway, _ = advance(loop_over(POOL), start, 33)
    chex.assert_trees_all_equal(advance(loop_over(POOL), midway, STEPS), fused)


def test_streamed_single_steps_equal_resident_ones(start, fused, monkeypatch):
    monkeypatch.setattr(feed, "RESIDENT_BYTES", 0)
    loop = loop_over(POOL)
    assert loop.feed.resident is None
    chex.assert_trees_all_close(advance(loop, start, STEPS), fused, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("dense_width", "stays_sparse"), [(3, True), (4, False)])
def test_sparse_equals_dense(start, fused, dense_width, stays_sparse, monkeypatch):
    monkeypatch.setattr(inference, "_DENSE_WIDTH", dense_width)
    source, target = map(sparse.csr_array, (POOL.source, POOL.target))
    loop = loop_over(POOL._replace(source=source, target=target))
    assert isinstance(loop.feed.batch(0).source, SparseRows) == stays_sparse
    chex.assert_trees_all_close(advance(loop, start, STEPS), fused, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("resident_bytes", [0, 1 << 20], ids=["streamed", "resident"])
@pytest.mark.parametrize("step", [1, 37, 100, 101])
def test_a_loss_that_is_not_finite_stops_at_its_step(start, step, resident_bytes, monkeypatch):
    monkeypatch.setattr(feed, "RESIDENT_BYTES", resident_bytes)
    loop = loop_over(POOL, TRAINER.replace(method=Fragile(breaks_at=float(step))))
    with pytest.raises(TrainingError, match=f"at step {step}: .*adaptation_loss is nan"):
        advance(loop, start, STEPS)
    assert loop.steps == step or not resident_bytes  # streamed steps aren't waited for


def test_the_next_batch_is_read_while_a_step_runs(start, monkeypatch):
    monkeypatch.setattr(feed, "RESIDENT_BYTES", 0)
    loop, read = loop_over(POOL), [threading.Event() for _ in range(9)]
    gather = loop.feed.gather
    loop.feed.gather = lambda step: (gather(step), read[step].set())[0]

    def step(trainer, state, key, batch):
        assert read[int(state.step) + 1].wait(30)
        return state._replace(step=state.step + 1), {"loss": 0.0}

    loop._compiled = step
    assert advance(loop, start, 5)[0].step == 5


def test_augmentation_is_drawn_afresh_for_each_step_and_domain():
    # Every image is the same, and so only augmentation can tell steps or domains apart.
    images = np.full((4, 2, 2, 1), 100, np.uint8)
    pool = POOL._replace(source=images, labels=np.zeros(4, int), target=images, weights=None)
    trainer = Trainer(Stages(mlp([], 3)), DDC(), Optimizer(0.0, name="sgd"))
    state = jax.device_get(init(trainer, KEY, pool, 2, random_variables(trainer.module, images)))
    loop = loop_over(pool, trainer, invert=0.5)
    gaps = [advance(loop, state, steps)[1]["adaptation_loss"] for steps in (1, 2, 3, 4, 5, 1)]
    assert len(set(gaps)) > 1 and gaps[0] == gaps[-1]


def test_augmentation_can_spare_the_target():
    images = np.full((4, 2, 2, 1), 100, np.uint8)
    pool = POOL._replace(source=images, labels=np.zeros(4, int), target=images, weights=None)
    method = DDC(layers=("pixels",), class_weighted=False)
    trainer = Trainer(Stages((stage("pixels", Pixels), *mlp([], 3))), method)
    state = trainer.init_unchecked(KEY, pool, 2, None)
    for target, gap in (True, 0), (False, 4 * (55 / 255) ** 2):
        _, metrics = advance(loop_over(pool, trainer, invert=1.0, target=target), state, 1)
        assert metrics["adaptation_loss"] == pytest.approx(gap, abs=1e-6)
