"""Fits `Residuals`, and measures a quantity's error by labelled rows."""

import itertools

import numpy as np
from scipy import special

from jaxda.assess.estimate import Estimate
from jaxda.problem.quantity import Quantity
from jaxda.problem.refinement import Anchors, Layer, Sight
from jaxda.problem.residuals import Residuals

_ANCHORS = 1000
#: Each kernel's variances that are tried, beside the noise's of 1.
_VARIANCES = ((0.03, 3), (0, 1), (0, 0.3, 3), (0, 0.3, 2))
#: As many of those settings as the frozen model counts for.
_UNCHANGED = 8
_BOLDNESS = 0.4  # for each row, up to 200
_Z = 1.645


def fit(
    labelled: Sight, truth: np.ndarray, target: Sight, output: Quantity, layer: Layer
) -> tuple[Residuals, np.ndarray]:
    """A mean over the settings, by their leave-one-out errors; and each row's prediction so.

    Of more than 1,000 rows, the others only measure it.
    """
    labelled, target = labelled.in_float64(), target.in_float64()
    kept = np.sort(np.random.default_rng(0).permutation(len(truth))[:_ANCHORS])
    own, usual = labelled.take(kept), output.margin(target.blended).mean()
    noise, wanted = output.margin(own.blended) / usual, truth[kept] - own.blended[:, 0]
    scales = target.blended.mean(), target.blended.std() + 1e-6, np.abs(wanted).mean() + 1e-6
    parts = [own.blended[:, 0], noise], [output.knots, np.divide(output.margins, usual)], scales
    levels, spread, typical = map(_stored, parts)
    blank = Residuals(layer, Anchors.of(own, target), levels, spread, typical, np.zeros(0))
    kernels = np.array(blank.kernels(own))

    coefficients, misses = [np.zeros(kernels.shape[:2])] * _UNCHANGED, [wanted] * _UNCHANGED
    for variances in map(np.array, itertools.product(*_VARIANCES)):
        weights, missed = _robust(np.tensordot(variances, kernels, 1), wanted, noise)
        coefficients.append(np.outer(variances, weights))
        misses.append(missed)
    errors = np.mean(np.abs(misses) / noise, axis=1) + 1e-9
    shares = special.softmax(-_BOLDNESS * min(len(kept), 200) * np.log(errors))
    fitted = blank._replace(coefficients=_stored(np.tensordot(shares, coefficients, 1)))
    unseen = fitted(labelled)
    unseen[kept, 0] = truth[kept] - shares @ misses
    return fitted, unseen


def measure(errors: np.ndarray, margins: np.ndarray, others: np.ndarray) -> Estimate:
    """The MAE of rows with the margins `others`, from some rows' errors and margins."""
    ratios = errors / margins
    value = float(ratios.mean() * others.mean())
    # Errors are skewed, and a few rows understate how far, so it is never less than a normal's.
    variation = max(ratios.std() / (ratios.mean() + 1e-30), 0.76)
    factor = float(np.exp(1.15 * _Z * variation * np.sqrt(1 / len(ratios) + 1 / len(others))))
    return Estimate(value, value / factor, value * factor)


def _robust(
    kernel: np.ndarray, wanted: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and leave-one-out misses. A row that is missed by far then counts for less."""
    variances = noise**2
    for _ in range(2):
        inverse = np.linalg.inv(kernel + np.diag(variances))
        weights = inverse @ wanted
        missed = weights / np.diag(inverse)
        sizes = np.abs(missed) / noise
        variances = noise**2 * np.maximum(sizes / (1.5 * np.median(sizes) + 1e-12), 1) ** 1.5
    return weights, missed


def _stored(values: object) -> np.ndarray:
    return np.array(values, np.float32)
