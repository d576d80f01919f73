"""From an estimate of one score to a recalibration, which then gives those of all the others."""

import numpy as np
from scipy import optimize, special

from jaxda.auto.estimate import expected_auroc
from jaxda.auto.priors import bias_for_priors
from jaxda.ensemble.blend import logits_of
from jaxda.ensemble.recalibration import Recalibration
from jaxda.result import Estimate

_SLOPES = 0.02, 8.0
#: A 90% range spans so many standard deviations.
_SPAN = 3.29
_LEAST_DEVIATION = 0.05


def recalibration(
    probabilities: np.ndarray, score: Estimate, *, priors: np.ndarray, priors_margin: float
) -> Recalibration:
    """The probabilities are flattened towards the `priors` until they would have that score.

    Args:
        score: the AUROC of two classes, or the accuracy of more.
        priors_margin: half the width of the 90% range of one class's log odds against another.
    """
    logits = logits_of(probabilities).astype(float)
    rows, likeliest = np.arange(len(logits)), logits.argmax(axis=1)

    def theta(slope: float) -> np.ndarray:
        return np.r_[0, slope, bias_for_priors(slope * logits, priors)]

    def expected(slope: float) -> float:
        believed = special.softmax(slope * logits + theta(slope)[2:], axis=1)
        if len(priors) == 2:
            return expected_auroc(probabilities[:, 1], believed[:, 1])
        return float(believed[rows, likeliest].mean())

    def slope_for(wanted: float) -> float:
        least, most = _SLOPES
        if not expected(least) < wanted < expected(most):
            return least if wanted <= expected(least) else most
        return float(optimize.brentq(lambda x: expected(x) - wanted, least, most, rtol=0.01))

    slope, low = slope_for(score.value), slope_for(score.low)
    # Towards a perfect score the slope has no end, so the lower half of the range sets its spread.
    deviation = max(2 * (slope - low) / _SPAN, _LEAST_DEVIATION * slope)
    mean = theta(slope)
    direction = deviation * (mean - theta(0.9 * slope)) / (0.1 * slope)
    bias = np.sqrt(2) * priors_margin / _SPAN
    own = np.r_[_LEAST_DEVIATION, _LEAST_DEVIATION * slope, np.full(len(priors), bias)]
    return Recalibration(mean, np.outer(direction, direction) + np.diag(own**2))
