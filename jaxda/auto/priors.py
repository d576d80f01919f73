"""The target's class priors, and the bias on the logits that allows for them."""

import numpy as np

from jaxda.auto.evidence import Evidence
from jaxda.ensemble.blend import Blend, logits_of
from jaxda.problem.classes import softmax

_ROUNDS = 200
#: No class is taken to have shrunk below this much of its share, so that clear rows still get it.
_LEAST_RATIO = 0.02


def pure_shift(evidence: Evidence, base: Blend, tolerance: float) -> np.ndarray:
    """Bayes' bias, as far as the domains differ and other class priors explain all of it."""
    geometry = evidence.geometry
    sure = geometry.differ(tolerance) * (1 - geometry.moved(tolerance))
    if sure < 0.01:
        return np.zeros(evidence.classes)
    # The shares that the model believes in, since EM would take any error in them for a shift.
    prior = base.source(base.mean(evidence.held_out)).mean(axis=0)
    return sure * log_ratio(likeliest_priors(base.on_target(evidence.target), prior), prior)


def likeliest_priors(probabilities: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """By EM (Saerens et al., 2002). It runs away unless the shares are all that changed."""
    found = prior
    for _ in range(_ROUNDS):
        weighted = probabilities * (found / prior)
        last, found = found, (weighted / weighted.sum(axis=1, keepdims=True)).mean(axis=0)
        if np.abs(found - last).max() < 1e-4:
            break
    return found


def log_ratio(found: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Bayes' rule for other class priors, as a bias."""
    prior = np.maximum(prior, 1e-9)
    ratios = np.maximum(found / prior, _LEAST_RATIO)
    return np.log(ratios)


def with_prevalence(blend: Blend, evidence: Evidence, prevalence: np.ndarray | None) -> Blend:
    """With the bias that gives the target those priors, if any are given."""
    if prevalence is None:
        return blend
    bias = bias_for_priors(logits_of(blend.on_target(evidence.target)), prevalence)
    return blend._replace(target=blend.target.shifted(bias))


def bias_for_priors(logits: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The bias under which the mean probabilities are the `wanted` shares."""
    probabilities, factors = softmax(logits.astype(float)), np.ones(len(wanted))
    for _ in range(_ROUNDS):
        found = factors * (1 / (probabilities @ factors) @ probabilities) / len(logits)
        factors *= (wanted + 1e-9) / (found + 1e-9)
        if np.abs(found - wanted).max() < 1e-5:
            break
    return np.log(factors)
