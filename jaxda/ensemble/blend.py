"""A weighted mean of models' outputs: its weights, and its calibration."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jaxda.problem.classes import softmax

#: The probability that is spread over all the classes, since trees can vote exactly 0.
_FLOOR = 1e-3
#: A candidate with less weight would only slow prediction down.
_LEAST_WEIGHT = 0.02


class Calibration(NamedTuple):
    """p ↦ softmax(log p / temperature + bias). Regression's one column only gains the bias."""

    temperature: float = 1.0
    bias: tuple[float, ...] = (0.0,)

    def __call__(self, outputs: Any) -> Any:
        """For a NumPy or a JAX array."""
        if self == Calibration():
            return outputs
        bias = np.array([self.bias], np.float32)
        if outputs.shape[1] == 1:
            return outputs + bias
        return softmax(logits_of(outputs) / self.temperature + bias)

    def shifted(self, bias: np.ndarray) -> "Calibration":
        return self._replace(bias=tuple((bias + self.bias).tolist()))

    def tempered(self, temperature: float) -> "Calibration":
        """With a further temperature, which leaves each row's order of the classes as it is."""
        bias = tuple(x / temperature for x in self.bias)
        return Calibration(self.temperature * temperature, bias)


class Blend(NamedTuple):
    """Weights by the candidates' names, and a calibration for each domain."""

    weights: dict[str, float]
    source: Calibration = Calibration()
    target: Calibration = Calibration()

    def mean(self, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.sum([weight * outputs[name] for name, weight in self.weights.items()], axis=0)

    def on_target(self, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.target(self.mean(outputs))


def logits_of(probabilities: Any) -> Any:
    return probabilities.__array_namespace__().log(probabilities + _FLOOR / probabilities.shape[1])


def widened(probabilities: Any, classes: int) -> Any:
    """With a probability of 0 for each further class."""
    padding = [(0, 0)] * (probabilities.ndim - 1) + [(0, max(classes - probabilities.shape[-1], 0))]
    return probabilities.__array_namespace__().pad(probabilities, padding)


def pruned(weights: dict[str, float]) -> dict[str, float]:
    kept = {name: weight for name, weight in weights.items() if weight >= _LEAST_WEIGHT}
    return {name: float(weight / sum(kept.values())) for name, weight in kept.items()}


def error_products(outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(rows, models, models), from (rows, models, columns). wᵀ P w is a mean's squared error."""
    errors = outputs - truth[:, None]
    return np.einsum("iac,ibc->iab", errors, errors)


def stack(products: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Stacking: the weights with the least wᵀ `products` w + KL(w ‖ `prior`)."""
    from scipy import optimize

    start = np.log(prior / prior.sum())

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = special.log_softmax(logits)
        weights = np.exp(log_weights)
        scores = products @ weights
        slopes = 2 * scores + log_weights - start
        return weights @ (scores + log_weights - start), weights * (slopes - weights @ slopes)

    return special.softmax(optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x)
