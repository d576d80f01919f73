"""Every loss under one signature, `loss(source, target, source_weights, target_weights)`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxda import losses
from jaxda.losses.adversarial import relu_critic_loss

KEY = jax.random.key(0)
BANDWIDTHS = (2.0, 15.0)
KERNEL = np.float32(np.random.default_rng(1).normal(size=(3, 4)))


def critic(x):
    """Its slope is NaN at 0, so zeros are no stand-in for a masked row."""
    return jnp.tanh(x @ KERNEL).sum(axis=1) + jnp.linalg.norm(x, axis=1)


def conditional(s, t, **weights):
    labels = (jnp.int32(x[:, 0] > 0) for x in (s, t))
    return losses.class_conditional_mmd2(s, t, *labels, BANDWIDTHS, 3, **weights)


def joint(s, t, **weights):
    return losses.joint_mmd2([s, s[:, :1]], [t, t[:, :1]], [BANDWIDTHS, 3.0], **weights)


PAIRWISE = {
    "mmd2": functools.partial(losses.mmd2, bandwidths=BANDWIDTHS),
    "unbiased_mmd2": functools.partial(losses.unbiased_mmd2, bandwidths=BANDWIDTHS),
    "linear_mmd2": functools.partial(losses.linear_mmd2, bandwidths=BANDWIDTHS),
    "class_conditional_mmd2": conditional,
    "joint_mmd2": joint,
    "median_bandwidth": losses.median_bandwidth,
    "mmd_test": functools.partial(losses.mmd_test, key=KEY),
    "mean_discrepancy": losses.mean_discrepancy,
    "coral": losses.coral,
    "sinkhorn": functools.partial(losses.sinkhorn, tolerance=1e-6),
    "sliced_wasserstein": functools.partial(losses.sliced_wasserstein, key=KEY, projections=4),
    "wasserstein_estimate": functools.partial(losses.wasserstein_estimate, critic),
    "gradient_penalty": functools.partial(losses.gradient_penalty, critic, key=KEY),
    "critic_loss": functools.partial(losses.critic_loss, critic, key=KEY, gamma=3.0),
    "relu_critic_loss": functools.partial(
        relu_critic_loss, (KERNEL, *KERNEL[:2]), key=KEY, gamma=3.0
    ),
}
ON_LOGITS = "entropy", "mutual_information", "nuclear_norm", "class_confusion"
NAMES = [*PAIRWISE, *ON_LOGITS]


def loss(name, source, target, source_weights=None, target_weights=None):
    if name in ON_LOGITS:
        return getattr(losses, name)(source, weights=source_weights)
    weights = {"source_weights": source_weights, "target_weights": target_weights}
    return PAIRWISE[name](source, target, **weights)


@functools.cache
def with_gradients(name):
    return jax.jit(jax.value_and_grad(functools.partial(loss, name), (0, 1)))


def samples(n, m):
    random = np.random.default_rng(0)
    return np.float32(random.normal(0, 1, (n, 3))), np.float32(random.normal(0.5, 1.5, (m, 3)))
