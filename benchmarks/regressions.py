"""The small regressions by which `fit_auto` turns tasks into a rule's coefficients."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.linear_model import GammaRegressor

Signals = Mapping[str, float]
Terms = dict[str, float]

_COVERAGE = 0.9
_GRID_STEPS = 10
_BLUR = 0.1
_PENALTY = 2e-4


class Contest(NamedTuple):
    """Some challengers of one blend, on one task.

    Attributes:
        moved: the most weight that they can have together.
        gains: the accuracy that they add, at each of the `simplex`'s weights.
    """

    signals: list[Signals]
    moved: float
    gains: np.ndarray


def simplex(challengers: int) -> np.ndarray:
    """(points, challengers) weights that sum to at most 1. The first are all 0."""
    points = itertools.product(range(_GRID_STEPS + 1), repeat=challengers)
    return np.array([each for each in points if sum(each) <= _GRID_STEPS]) / _GRID_STEPS


def most_gain(contests: Sequence[Contest], names: Sequence[str], weights: np.ndarray) -> Terms:
    """The log weights with the greatest mean gain, where a point that is lost counts twice."""
    if not contests:
        return {"constant": 0.0}
    rows = np.array([design(each.signals, names)[:, 1:] for each in contests])
    mean, scale = rows.mean(axis=(0, 1)), rows.std(axis=(0, 1)) + 1e-3
    gains = np.array([each.gains for each in contests])
    moved = np.array([[each.moved] for each in contests])
    grid = simplex(rows.shape[1])

    def loss(theta: np.ndarray) -> float:
        logits = theta[0] + (rows - mean) / scale @ theta[1:]
        shares = moved * special.softmax(np.pad(logits, [(0, 0), (1, 0)]), axis=1)[:, 1:]
        distances = np.sum((shares[:, None] - grid) ** 2, axis=2)
        nearby = special.softmax(-distances / (2 * _BLUR**2), axis=1)
        utility = np.sum(nearby * (gains + np.minimum(gains, 0)), axis=1)
        return 100 * (_PENALTY * theta[1:] @ theta[1:] - np.average(utility, weights=weights))

    theta = optimize.minimize(loss, np.zeros(1 + len(names)), method="L-BFGS-B").x
    return terms(names, [theta[0] - theta[1:] @ (mean / scale), *theta[1:] / scale])


def signed_odds(rows: Sequence[Signals], signs: Mapping[str, int], counts: np.ndarray) -> Terms:
    """Logistic regression on (rows, 2) counts of losses and wins, with each coefficient's sign."""
    columns = design(rows, [*signs])
    scale = np.r_[1, columns[:, 1:].std(axis=0) + 1e-3]

    def loss(theta: np.ndarray) -> float:
        logits = columns / scale @ theta
        likelihood = np.sum(counts * special.log_expit(np.c_[-logits, logits]))
        return theta[1:] @ theta[1:] / 2 - likelihood

    bounds = [(None, None), *((0, None) if sign > 0 else (None, 0) for sign in signs.values())]
    return terms([*signs], optimize.minimize(loss, np.zeros(len(scale)), bounds=bounds).x / scale)


def least_error(
    errors: Callable[[np.ndarray], np.ndarray], count: int, weights: np.ndarray, *, scale: float
) -> np.ndarray:
    """The `count` coefficients with about the least absolute error. `scale` is a small error."""

    def penalised(theta: np.ndarray) -> np.ndarray:
        return np.r_[weights * errors(theta), scale * theta]

    return optimize.least_squares(penalised, np.zeros(count), loss="soft_l1", f_scale=scale).x


def margin(
    rows: Sequence[Signals], names: Sequence[str], errors: np.ndarray, weights: np.ndarray
) -> Terms:
    """The log of the expected error, raised so that the range holds as often as it should."""
    columns = design(rows, names)[:, 1:]
    mean, scale = columns.mean(axis=0), columns.std(axis=0) + 1e-3
    columns = (columns - mean) / scale
    model = GammaRegressor(alpha=0.02).fit(columns, errors + errors.mean() / 10 + 1e-6, weights)
    ratios = errors / model.predict(columns)
    factor = np.quantile(ratios, _COVERAGE, weights=weights, method="inverted_cdf")
    slopes = model.coef_ / scale
    return terms(names, [model.intercept_ + np.log(factor + 1e-9) - slopes @ mean, *slopes])


def design(rows: Sequence[Signals], names: Sequence[str]) -> np.ndarray:
    return np.array([[1, *(row[name] for name in names)] for row in rows])


def terms(names: Sequence[str], coefficients: Sequence[float]) -> Terms:
    return {n: round(float(x), 3) for n, x in zip(("constant", *names), coefficients, strict=True)}
