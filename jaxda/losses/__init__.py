"""Losses as pure functions: arrays in, a scalar out.

Every sample has one example a row. Further axes, such as an image's, count as features.
"""

from jaxda.losses.covariance import coral
from jaxda.losses.mmd import (
    class_conditional_mmd2,
    linear_mmd2,
    mean_discrepancy,
    median_bandwidth,
    mmd2,
    unbiased_mmd2,
)
from jaxda.losses.predictions import class_confusion, entropy, mutual_information, nuclear_norm
from jaxda.losses.reversal import reverse_gradient
from jaxda.losses.wasserstein import critic_loss, gradient_penalty, wasserstein_estimate

__all__ = [
    "class_conditional_mmd2",
    "class_confusion",
    "coral",
    "critic_loss",
    "entropy",
    "gradient_penalty",
    "linear_mmd2",
    "mean_discrepancy",
    "median_bandwidth",
    "mmd2",
    "mutual_information",
    "nuclear_norm",
    "reverse_gradient",
    "unbiased_mmd2",
    "wasserstein_estimate",
]
