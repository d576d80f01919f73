"""What every gradient method must do. A method joins these tests by being in `METHODS`.

Each runs on a Linen network and on its NNX twin.
"""

import functools

import chex
import flax.linen as nn
import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from jaxda.methods import CORAL, DANN, METHODS, WDGRL, Method
from jaxda.methods.layerwise import Layerwise
from jaxda.training.inference import infer
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.methods.support import KEY, blobs, changed, import_nnx, init, random_variables, run

STEPS = 100
BATCH = blobs()
GRADIENT = {name: cls() for name, cls in METHODS.items() if issubclass(cls, Method)}
CASES = GRADIENT | {
    # Logits that outpace their critic run off along its slope, so this critic is a fast one.
    f"{name}-wasserstein": method.replace(distance="wasserstein", critic_learning_rate=0.01)
    for name, method in GRADIENT.items()
    if isinstance(method, Layerwise)
}


def each_of(names):
    """The NNX cases are slow, but for the two papers' methods."""
    on_nnx = [
        pytest.param(f"{name}/nnx", marks=() if name in ("wdgrl", "ldc") else pytest.mark.slow)
        for name in names
    ]
    return pytest.mark.parametrize("name", [*names, *on_nnx])


each_case = each_of(CASES)


class Net(nn.Module):
    """`side` leads nowhere, so only a loss on that very layer can move it."""

    @nn.compact
    def __call__(self, x, train):
        x = nn.Dense(8, use_bias=False, name="hidden")(x)
        x = nn.tanh(nn.BatchNorm(not train, momentum=0.9, name="norm")(x))
        nn.Dense(2, name="side")(x)
        return nn.Dense(3, name="head")(x)


def nnx_twin(variables):
    nnx = import_nnx()

    class Twin(nnx.Module):
        def __init__(self, rngs):
            self.hidden = nnx.Linear(4, 8, use_bias=False, rngs=rngs)
            self.norm = nnx.BatchNorm(8, momentum=0.9, rngs=rngs)
            self.side = nnx.Linear(8, 2, rngs=rngs)
            self.head = nnx.Linear(8, 3, rngs=rngs)

        def __call__(self, x):
            x = nnx.tanh(self.norm(self.hidden(x)))
            self.side(x)
            return self.head(x)

    twin = Twin(nnx.Rngs(0))
    for (_, layer, name), array in flatten_dict(variables).items():
        getattr(getattr(twin, layer), name)[...] = array
    return twin


class Case:
    """One method on the problem, trained once."""

    def __init__(self, method, on_nnx):
        method = method.for_network(Net())
        self.method = method.replace(layers=("side", *method.layers))
        self.batch = BATCH
        if not method.uses_source:
            self.batch = BATCH._replace(source=None, labels=None)
        if not method.uses_target:
            self.batch = BATCH._replace(target=None)
        variables = random_variables(Net(), BATCH.source)
        if method.needs_source_model:
            variables = case("source_only").end.model.network
        module = Net()
        if on_nnx:
            module, variables = nnx_twin(variables), None
        self.trainer = Trainer(module, self.method, Optimizer(0.03, name="sgd"))
        self.traces = 0
        self.step = jax.jit(self._counted_step)
        self.start = jax.device_get(init(self.trainer, KEY, self.batch, STEPS, variables))
        self.end, self.history = self.run(STEPS)

    def run(self, steps, trainer=None, batch=None):
        return run(trainer or self.trainer, self.start, batch or self.batch, steps, self.step)

    def retuned(self):
        return jax.tree.map(lambda x: 0.7 * x if isinstance(x, float) else x, self.trainer)

    def _counted_step(self, *arguments):
        self.traces += 1
        return Trainer.step(*arguments)


@functools.cache
def case(name):
    name, _, on_nnx = name.partition("/")
    return Case(CASES[name], on_nnx)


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


@pytest.mark.parametrize("name", each_case.args[1][len(CASES) :])
def test_an_nnx_network_and_its_linen_twin_take_the_same_steps(name):
    ours, twins = case(name).run(10), case(name.removesuffix("/nnx")).run(10)
    assert changed(case(name).start.model, ours[0].model)
    chex.assert_trees_all_close(ours, twins, rtol=0, atol=1e-5)


@each_case
def test_is_deterministic(name):
    chex.assert_trees_all_equal(case(name).run(STEPS), (case(name).end, case(name).history))


@each_case
def test_one_trace_serves_all_float_hyperparameters(name):
    subject = case(name)
    settings = subject.trainer.replace(variables=None)
    assert all(isinstance(leaf, float) for leaf in jax.tree.leaves(settings))
    subject.run(2, subject.retuned())
    assert subject.traces == 1


@each_of(GRADIENT)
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


@each_of([name for name in CASES if CASES[name].uses_target])
def test_the_target_shapes_the_model(name):
    subject = case(name)
    other = subject.batch._replace(target=BATCH.target + 1)
    assert changed(subject.run(3)[0].model, subject.run(3, batch=other)[0].model)


@each_of([n for n in CASES if isinstance(CASES[n], CORAL | DANN | WDGRL)])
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


@each_of([name for name in CASES if isinstance(CASES[name], WDGRL)])
def test_each_layer_has_a_critic_that_learns_if_the_distance_needs_one(name):
    subject = case(name)
    if getattr(subject.method, "distance", "wasserstein") != "wasserstein":
        assert subject.end.adversary is None
        return
    moved = changed(subject.start.adversary.params, subject.end.adversary.params)
    assert {path.split("/")[0] for path in moved} == set(subject.method.layers)
