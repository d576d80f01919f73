"""From the candidates' probabilities to their weights."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize, special

from jaxda.auto.evidence import Evidence
from jaxda.ensemble.blend import Blend, Calibration, pruned
from jaxda.result import OWN_MODEL


def baseline(evidence: Evidence, sharpness: float) -> Blend:
    """A blend of jaxda's controls, by how cross-validation on the source ranks them.

    It has the temperature under which the folds' labels are likeliest (Guo et al., 2017).
    """
    labels = evidence.held_out_labels
    names = [name for name in evidence.held_out if name != OWN_MODEL]
    errors = np.array([brier(evidence.held_out[name], labels) for name in names])
    weights = pruned(dict(zip(names, special.softmax(-sharpness * errors), strict=True)))
    probabilities = Blend(weights).mean(evidence.held_out)

    def loss(temperature: float) -> float:
        right = Calibration(temperature)(probabilities)[np.arange(len(labels)), labels]
        return -np.mean(np.log(right + 1e-12))

    calibration = Calibration(float(optimize.minimize_scalar(loss, bounds=(0.5, 10)).x))
    return Blend(weights, calibration, calibration)


def challenged(blend: Blend, log_weights: Mapping[str, float], *, moved: float) -> Blend:
    """With further candidates, whose weights are relative to all those that it has.

    `moved`, from 0 to 1, is how sure it is that there is anything for them to adapt to.
    """
    _, *shares = moved * special.softmax([0.0, *log_weights.values()])
    weights = {name: (1 - sum(shares)) * weight for name, weight in blend.weights.items()}
    return blend._replace(weights=weights | dict(zip(log_weights, shares, strict=True)))


def accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == labels))


def brier(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean squared distance from the truth. A label past the last column has probability 0."""
    right = probabilities * (labels[:, None] == np.arange(probabilities.shape[1]))
    return float(np.mean(1 + np.sum(probabilities**2 - 2 * right, axis=1)))
