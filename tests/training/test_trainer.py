import chex
import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from jaxda.errors import InputError
from jaxda.methods import DDC, WDGRL, SourceOnly
from jaxda.methods.base import Batch
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import State, Trainer
from tests.methods.support import KEY, blobs, changed, init, random_variables, run, step

BATCH = blobs()
PLAYERS = Trainer(
    Stages(mlp([5], 3)),
    WDGRL(critic_width=4, critic_steps=3, critic_learning_rate=0.01),
    Optimizer(0.01, weight_decay=0.1),
)


def with_method(trainer, **changes):
    return trainer.replace(method=trainer.method.replace(**changes))


@pytest.fixture(scope="module")
def moving():
    """A state in which both players have momentum."""
    start = init(PLAYERS, KEY, BATCH, 10, random_variables(PLAYERS.module, BATCH.source))
    return run(PLAYERS, jax.device_get(start), BATCH, 2)[0]


def after(trainer, state):
    return run(trainer, state, BATCH, 1)[0]


def test_each_player_counts_only_its_own_updates(moving):
    def counts(state):
        return {int(count) for _, count in optax.tree.get_all_with_path(state, "count")}

    assert counts(moving.optimizer_state) == {2}
    assert counts(moving.adversary.optimizer_state) == {6}


def test_the_models_update_leaves_the_critic_and_its_optimizer_untouched(moving):
    other = with_method(PLAYERS, weight=50.0).replace(optimizer=Optimizer(0.5, 3.0, momentum=0.1))
    usual, wild = after(PLAYERS, moving), after(other, moving)
    chex.assert_trees_all_equal(usual.adversary, wild.adversary)
    assert changed(usual.model, wild.model) and changed(moving.adversary, usual.adversary)
    idle = after(with_method(other, critic_learning_rate=0.0), moving)
    chex.assert_trees_all_equal(idle.adversary.params, moving.adversary.params)


def test_the_critics_updates_leave_the_model_and_its_optimizer_untouched(moving):
    # With no weight, the critic has no rightful way to reach the model.
    usual = after(with_method(PLAYERS, weight=0.0), moving)
    wild = after(with_method(PLAYERS, weight=0.0, gamma=500.0, critic_learning_rate=1.0), moving)
    chex.assert_trees_all_equal(usual._replace(adversary=None), wild._replace(adversary=None))
    assert changed(usual.adversary, wild.adversary) and changed(moving.model, usual.model)


def test_frozen_pretrained_and_new_stages_learn_at_their_own_rates():
    stages = mlp([5, 5, 5], 3)
    plain = Stages(stages)
    variables = random_variables(plain, BATCH.source)

    def movement(module):
        trainer = Trainer(module, SourceOnly(), Optimizer(1.0, pretrained_rate=0.25, name="sgd"))
        end = after(trainer, init(trainer, KEY, BATCH, 1, variables))
        return jax.tree.map(np.subtract, end.model.network, variables)["params"]

    full, mixed = movement(plain), movement(Stages(stages, ("hidden1", "hidden2"), ("hidden1",)))
    for name, factor in {"hidden1": 0, "hidden2": 0.25, "hidden3": 1, "logits": 1}.items():
        assert all(np.abs(leaf).max() > 1e-3 for leaf in jax.tree.leaves(full[name]))
        expected = jax.tree.map(lambda x, factor=factor: factor * x, full[name])
        chex.assert_trees_all_close(mixed[name], expected, atol=1e-6)


def test_progress_stops_at_the_horizon():
    state = State(np.array([0, 5, 20, 30]), np.int32(20), None, None, None)
    assert state.progress.tolist() == [0, 0.25, 1, 1]


def test_a_batch_has_no_place_for_target_labels():
    assert Batch._fields == ("source", "labels", "target", "weights")


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        return nn.Dense(3)(nn.BatchNorm(not train, momentum=0.5, name="norm")(x))


@pytest.mark.parametrize(
    ("method", "shifts"),
    [(SourceOnly(), (0, 0)), (DDC(), (5, 5)), (DDC(adabn=True), (0, 10))],
    ids=["source", "pooled", "per domain"],
)
def test_batch_norm_predicts_with_the_statistics_that_it_trained_with(method, shifts):
    batch = BATCH._replace(target=BATCH.source + 10)
    trainer = Trainer(Normalised(), method, Optimizer(0.0, name="sgd"))
    variables = random_variables(trainer.module, batch.source)
    end, history = run(trainer, init(trainer, KEY, batch, 1, variables), batch, 30)

    norm, dense = variables["params"]["norm"], variables["params"]["Dense_0"]
    variance = batch.source.var(axis=0) + 25 * (shifts == (5, 5))
    predict = jax.jit(Trainer.predict, static_argnums=3)
    for domain, shift in zip(["target", "source"], shifts[::-1], strict=True):
        rows = getattr(batch, domain)
        standard = (rows - batch.source.mean(axis=0) - shift) / np.sqrt(variance + 1e-5)
        expected = (standard * norm["scale"] + norm["bias"]) @ dense["kernel"] + dense["bias"]
        logits = np.asarray(predict(trainer, end, rows, domain))
        np.testing.assert_allclose(logits, expected, rtol=1e-3, atol=1e-3)
    chosen = logits[np.arange(12), batch.labels]
    source_loss = np.mean(np.log(np.exp(logits).sum(axis=1)) - chosen)
    assert history[-1]["classification_loss"] == pytest.approx(source_loss, rel=1e-4)


def test_dropout_depends_on_the_key_and_the_step():
    trainer = Trainer(Stages(mlp([16], 3, dropout=0.5)), SourceOnly(), Optimizer(name="sgd"))
    state = init(trainer, KEY, BATCH, 10)

    def loss(number, seed):
        at = state._replace(step=np.int32(number))
        return float(step(trainer, at, BATCH, jax.random.key(seed))[1]["loss"])

    assert loss(0, 0) == loss(0, 0)
    assert len({loss(0, 0), loss(1, 0), loss(0, 1)}) == 3


def test_a_mistyped_domain_is_refused():
    trainer = Trainer(Normalised(), SourceOnly())
    state = jax.eval_shape(Trainer.init, trainer, KEY, BATCH, 1)
    with pytest.raises(InputError, match="did you mean 'target'"):
        trainer.predict(state, BATCH.target, "targt")
