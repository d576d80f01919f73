"""Weights for a mean of models, from their errors on labelled rows."""

import numpy as np
from scipy import optimize, special


def error_products(opinions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(rows, models, models), from (rows, models, outputs). wᵀ P w is a mean's squared error."""
    errors = opinions - truth[:, None]
    return np.einsum("iac,ibc->iab", errors, errors)


def stack(products: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The weights with the least wᵀ `products` w + KL(w ‖ `prior`)."""
    start = np.log(prior / prior.sum())

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = special.log_softmax(logits)
        weights = np.exp(log_weights)
        scores = products @ weights
        slopes = 2 * scores + log_weights - start
        return weights @ (scores + log_weights - start), weights * (slopes - weights @ slopes)

    return special.softmax(optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x)
