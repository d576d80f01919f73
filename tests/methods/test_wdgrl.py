"""The compiled step against Algorithm 1 in NumPy, with Adam and the gradients written out."""

import chex
import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxda.methods import WDGRL
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.losses import reference
from tests.methods.support import KEY, blobs, init, random_variables, run

WEIGHT, GAMMA, DECAY, RATE, CRITIC_RATE = 0.7, 4.0, 0.05, 0.01, 0.03
STEPS, CRITIC_STEPS = 3, 4
BATCH = blobs(6)


class Player:
    """Parameters under Adam."""

    def __init__(self, params, rate):
        self.flat, self.rate, self.count = flatten_dict(params), rate, 0
        self.moments = dict.fromkeys(self.flat, (0, 0))

    @property
    def params(self):
        return unflatten_dict(self.flat)

    def descend(self, loss):
        before, self.count = dict(self.flat), self.count + 1
        for path, value in before.items():
            g = reference.gradient(lambda x, p=path: loss(unflatten_dict(before | {p: x})), value)
            m, v = self.moments[path]
            m, v = self.moments[path] = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            m, v = m / (1 - 0.9**self.count), v / (1 - 0.999**self.count)
            self.flat[path] = value - self.rate * m / (np.sqrt(v) + 1e-8)
        return loss(unflatten_dict(before))


def features(model):
    layer = model["hidden1"]["linear"]
    return [reference.relu(reference.affine(layer, x)) for x in (BATCH.source, BATCH.target)]


def critic_loss(critic, source, target, fractions):
    points = np.concatenate([source, target, fractions * source + (1 - fractions) * target])
    hidden = critic["hidden"]["linear"]
    active = reference.affine(hidden, points).real > 0
    slopes = (active * critic["score"]["kernel"].T) @ hidden["kernel"].T
    penalty = np.mean((np.sqrt(np.sum(slopes**2, axis=1)) - 1) ** 2)
    return GAMMA * penalty - reference.wasserstein_estimate(critic, source, target)


def model_loss(model, critic):
    source, target = features(model)
    classification = reference.cross_entropy(
        reference.affine(model["logits"], source), BATCH.labels
    )
    return classification + WEIGHT * reference.wasserstein_estimate(critic, source, target)


def l2(model):
    return sum(np.sum(w**2) / 2 for path, w in flatten_dict(model).items() if path[-1] == "kernel")


def algorithm_1(model, critic, all_fractions):
    model, critic, losses = Player(model, RATE), Player(critic, CRITIC_RATE), []
    for fractions in all_fractions:
        for u in fractions:
            last = critic.descend(lambda w, u=u: critic_loss(w, *features(model.params), u))
        losses.append((model_loss(model.params, critic.params), last))
        model.descend(lambda theta: model_loss(theta, critic.params) + DECAY * l2(theta))
    return model.params, critic.params, losses


@jax.jit
def fractions_at(step):
    """The interpolation points that the trainer draws, afresh for each of the critic's steps."""
    keys = jax.random.split(jax.random.split(jax.random.fold_in(KEY, step))[1], CRITIC_STEPS)
    return jax.vmap(lambda key: jax.random.uniform(key, (len(BATCH.labels), 1)))(keys)


def test_the_step_is_algorithm_1():
    method = WDGRL(
        WEIGHT,
        gamma=GAMMA,
        critic_width=4,
        critic_steps=CRITIC_STEPS,
        critic_learning_rate=CRITIC_RATE,
        class_weighted=False,
    )
    trainer = Trainer(Stages(mlp([5], 3)), method, Optimizer(RATE, DECAY))
    variables = random_variables(trainer.module, BATCH.source)
    # In float32, Adam turns the rounding in a gradient that should be zero into a full step.
    with jax.enable_x64(True):
        start = jax.device_get(init(trainer, KEY, BATCH, STEPS, variables))
        start = jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, start)
        end, history = run(trainer, start, BATCH, STEPS)
        fractions = [np.asarray(fractions_at(step)) for step in range(STEPS)]

    def players(state):
        return state.model.network["params"], state.adversary.params["features"]["params"]

    losses = [(metrics["loss"], metrics["adversary_loss"]) for metrics in history]
    expected = algorithm_1(*players(start), fractions)
    chex.assert_trees_all_close((*players(end), losses), expected, rtol=0, atol=1e-6)
