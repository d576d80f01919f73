"""What every gradient method must do. A method joins these tests by being in `METHODS`."""

import functools

import chex
import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxda.methods import CORAL, DANN, METHODS, WDGRL, Method
from jaxda.methods.layerwise import Layerwise
from jaxda.training.inference import infer
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.methods.support import KEY, blobs, changed, init, random_variables, run

STEPS = 100
BATCH = blobs()
GRADIENT = {name: cls() for name, cls in METHODS.items() if issubclass(cls, Method)}
CASES = GRADIENT | {
    # Logits that outpace their critic run off along its slope, so this critic is a fast one.
    f"{name}-wasserstein": method.replace(distance="wasserstein", critic_learning_rate=0.01)
    for name, method in GRADIENT.items()
    if isinstance(method, Layerwise)
}
each_case = pytest.mark.parametrize("name", CASES)


class Net(nn.Module):
    """`side` leads nowhere, so only a loss on that very layer can move it."""

    @nn.compact
    def __call__(self, x, train):
        x = nn.Dense(8, use_bias=False, name="hidden")(x)
        x = nn.tanh(nn.BatchNorm(not train, momentum=0.9, name="norm")(x))
        nn.Dense(2, name="side")(x)
        return nn.Dense(3, name="head")(x)


class Case:
    """One method on the problem, trained once."""

    def __init__(self, method):
        method = method.for_network(Net())
        self.method = method.replace(layers=("side", *method.layers))
        self.trainer = Trainer(Net(), self.method, Optimizer(0.03, name="sgd"))
        self.batch = BATCH
        if not method.uses_source:
            self.batch = BATCH._replace(source=None, labels=None)
        if not method.uses_target:
            self.batch = BATCH._replace(target=None)
        variables = random_variables(Net(), BATCH.source)
        if method.needs_source_model:
            variables = case("source_only").end.model.network
        self.traces = 0
        self.step = jax.jit(self._counted_step)
        self.start = jax.device_get(init(self.trainer, KEY, self.batch, STEPS, variables))
        self.end, self.history = self.run(STEPS)

    def run(self, steps, trainer=None, batch=None):
        return run(trainer or self.trainer, self.start, batch or self.batch, steps, self.step)

    def retuned(self):
        return jax.tree.map(lambda value: 0.7 * value, self.trainer)

    def _counted_step(self, *arguments):
        self.traces += 1
        return Trainer.step(*arguments)


@functools.cache
def case(name):
    return Case(CASES[name])


def source_accuracy(state):
    (logits,) = infer(Net(), state.model.network, None, BATCH.source, ("logits",))
    return np.mean(np.argmax(logits, axis=1) == BATCH.labels)


@each_case
def test_stays_finite(name):
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((case(name).end, case(name).history)))


@each_case
def test_stays_finite_on_identical_rows(name):
    blank = jax.tree.map(np.zeros_like, case(name).batch)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(case(name).run(3, batch=blank)))


@each_case
def test_ends_knowing_the_source(name):
    assert source_accuracy(case("source_only").start) < 0.7
    assert source_accuracy(case(name).end) > 0.9


@each_case
def test_the_state_keeps_its_form_and_counts_steps(name):
    chex.assert_trees_all_equal_shapes_and_dtypes(case(name).start, case(name).end)
    assert case(name).end.step == STEPS


@each_case
def test_is_deterministic(name):
    chex.assert_trees_all_equal(case(name).run(STEPS), (case(name).end, case(name).history))


@each_case
def test_one_trace_serves_all_float_hyperparameters(name):
    subject = case(name)
    assert all(isinstance(leaf, float) for leaf in jax.tree.leaves(subject.trainer))
    subject.run(2, subject.retuned())
    assert subject.traces == 1


@pytest.mark.parametrize("name", GRADIENT)
def test_a_member_of_a_vmapped_sweep_equals_its_solo_run(name):
    subject = case(name)
    trainers = subject.trainer, subject.retuned()

    def stack(*trees):
        return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)

    step = jax.jit(jax.vmap(Trainer.step, (0, 0, None, None)))
    end, history = run(
        stack(*trainers), stack(subject.start, subject.start), subject.batch, 4, step
    )
    solo = stack(*((s.model, h) for s, h in (subject.run(4, trainer) for trainer in trainers)))
    chex.assert_trees_all_close((end.model, history), solo, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].uses_target])
def test_the_target_shapes_the_model(name):
    subject = case(name)
    other = subject.batch._replace(target=BATCH.target + 1)
    assert changed(subject.run(3)[0].model, subject.run(3, batch=other)[0].model)


@pytest.mark.parametrize("name", [n for n in CASES if isinstance(CASES[n], CORAL | DANN | WDGRL)])
def test_the_weight_scales_a_loss_that_reaches_an_added_layer(name):
    subject = case(name)
    owner = "method" if subject.method.own_group == "correction" else "network"

    def side_moves(weight):
        trainer = subject.trainer.replace(method=subject.method.replace(weight=weight))
        moved = changed(subject.start.model, subject.run(3, trainer)[0].model)
        return any(path.startswith(f"{owner}/params/side/") for path in moved)

    assert side_moves(1.0) and not side_moves(0.0)


@each_case
def test_frozen_groups_stay_and_the_others_move(name):
    subject = case(name)
    moved = changed(subject.start.model.network["params"], subject.end.model.network["params"])
    for group, path in [("extractor", "hidden/kernel"), ("classifier", "head/kernel")]:
        assert (path in moved) == (group not in subject.method.frozen_groups)


@pytest.mark.parametrize("name", [name for name in CASES if isinstance(CASES[name], WDGRL)])
def test_each_layer_has_a_critic_that_learns_if_the_distance_needs_one(name):
    subject = case(name)
    if getattr(subject.method, "distance", "wasserstein") != "wasserstein":
        assert subject.end.adversary is None
        return
    moved = changed(subject.start.adversary.params, subject.end.adversary.params)
    assert {path.split("/")[0] for path in moved} == set(subject.method.layers)
