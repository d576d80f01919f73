"""Losses as pure functions: arrays in, a scalar out.

Every sample has one example a row. Further axes, such as an image's, count as features.

Weights are optional, and at least 0. A weight of 0 masks its row, whatever that holds, and a whole
number stands for that many copies. A loss is 0 if the masks leave it too few rows.
"""

from jaxda.losses.adversarial import (
    critic_loss,
    gradient_penalty,
    reverse_gradient,
    wasserstein_estimate,
)
from jaxda.losses.mmd import (
    class_conditional_mmd2,
    joint_mmd2,
    linear_mmd2,
    median_bandwidth,
    mmd2,
    mmd_test,
    unbiased_mmd2,
)
from jaxda.losses.moments import coral, mean_discrepancy
from jaxda.losses.predictions import class_confusion, entropy, mutual_information, nuclear_norm
from jaxda.losses.sliced import sliced_wasserstein
from jaxda.losses.transport import sinkhorn

__all__ = [
    "class_conditional_mmd2",
    "class_confusion",
    "coral",
    "critic_loss",
    "entropy",
    "gradient_penalty",
    "joint_mmd2",
    "linear_mmd2",
    "mean_discrepancy",
    "median_bandwidth",
    "mmd2",
    "mmd_test",
    "mutual_information",
    "nuclear_norm",
    "reverse_gradient",
    "sinkhorn",
    "sliced_wasserstein",
    "unbiased_mmd2",
    "wasserstein_estimate",
]
