"""How large a regressor's error is on each row, for normalised conformal prediction."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from jaxda.data import split
from jaxda.data.dataset import Rows

COVERAGE = 0.9
#: How many standard errors a quantile of the errors may be too low by.
_DOUBT = 1.5
#: Each ramp rises between two neighbours among these quantiles of a column.
_QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_COLUMNS = 64
#: A ramp needs this many rows on each side, so that none describes a single row.
_FEWEST_ROWS = 8
#: By the number of rows, the z-score at which a ramp is taken in. Among few, a false one is steep.
_ENTER = {100: 3.0, 1000: 2.0}
#: The z-score down to which it is then fitted.
_STAY = 0.5
_RATE = 0.3
_ROUNDS = 200
#: One error counts as at most so many times its expected size.
_WILD = 5.0


class ErrorModel(NamedTuple):
    """A row's interval is exp(bias + Σ weight × ramp) times as wide as a constant one would be.

    A ramp rises from 0 to 1 over a stretch of one encoded column, or of the prediction. So the
    width is continuous, and no value can raise it without limit.

    Attributes:
        columns: (used,) the encoded columns that any ramp reads.
        inputs: (ramps,) 0 for the prediction, or else 1 + a place in `columns`.
        starts, stops, weights: (ramps,).
        bounds: the least and the greatest sum that it has evidence for.
    """

    columns: np.ndarray
    inputs: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    bounds: np.ndarray

    @classmethod
    def fit(
        cls,
        rows: Rows,
        outputs: np.ndarray,
        truth: np.ndarray,
        *,
        groups: np.ndarray | None,
        seed: int,
    ) -> Self | None:
        """From `outputs` of models that never saw these rows. None if all rows err alike.

        It is itself cross-validated, and scaled so that 90% of the errors that it did not see are
        within their intervals.
        """
        errors = np.abs(outputs[:, 0] - truth)
        model = cls._boosted(rows, outputs, errors)
        folds = split.folds(errors, groups, seed)
        if model is None or not folds:
            return None
        ratios = []
        for fold in folds:
            rest = np.setdiff1d(np.arange(len(errors)), fold)
            other = cls._boosted(split.select(rows, rest), outputs[rest], errors[rest])
            sizes = other(split.select(rows, fold), outputs[fold])[:, 0] if other else 1.0
            ratios.append(errors[fold] / sizes)
        stretch = conformal_margin(np.concatenate(ratios)) / conformal_margin(errors)
        return model._replace(bias=(model.bias + np.log(stretch)).astype(np.float32))

    def __call__(self, rows: Any, outputs: Any) -> Any:
        """(rows, 1) each row's relative width, from NumPy or JAX arrays."""
        xp = outputs.__array_namespace__()
        values = _inputs(rows, outputs, self.columns)[:, self.inputs]
        terms = _ramps(values, self.starts, self.stops) * self.weights[None]
        total = xp.cumsum(terms, axis=1)[:, -1]  # a sum's order would depend on the batch
        return xp.exp(xp.clip(total, *self.bounds) + self.bias[0])[:, None]

    def appended(self, rows: Any, outputs: Any) -> Any:
        """(rows, 2) the outputs, and then the relative widths."""
        return outputs.__array_namespace__().concat([outputs, self(rows, outputs)], axis=1)

    @classmethod
    def _boosted(cls, rows: Rows, outputs: np.ndarray, errors: np.ndarray) -> Self | None:
        """Its sizes have a mean of 1 on these rows."""
        columns = _promising_columns(rows, errors)
        values = _inputs(rows, outputs, columns).astype(np.float32)
        inputs, starts, stops = _stretches(values)
        ramps = _ramps(values[:, inputs], starts, stops)
        weights = _boost(ramps, errors)
        kept = np.flatnonzero(weights)
        if not kept.size:
            return None
        total = ramps @ weights
        bounds = np.quantile(total, [0.005, 0.995])
        used = np.union1d(inputs[kept], [0])
        return cls(
            columns=columns[used[1:] - 1].astype(np.int32),
            inputs=np.searchsorted(used, inputs[kept]).astype(np.int32),
            starts=starts[kept],
            stops=stops[kept],
            weights=weights[kept],
            bias=-np.log(np.exp(total).mean(keepdims=True)),
            bounds=bounds.astype(np.float32),
        )


def conformal_margin(errors: np.ndarray) -> float:
    """What at least 90% of further such errors are within.

    Among few errors that quantile is often far too low by chance. So it is raised to what normal
    errors of this mean size would need, as far as the errors leave room for doubt.
    """
    count, ordered = len(errors), np.sort(errors)
    normal = special.stdtrit(count, (1 + COVERAGE) / 2) * np.sqrt(np.pi / 2) * errors.mean()
    rank = math.ceil(COVERAGE * (count + 1))
    highest_rank = rank + math.ceil(_DOUBT * math.sqrt(count * COVERAGE * (1 - COVERAGE)))
    if highest_rank <= count:
        normal = min(normal, ordered[highest_rank - 1])
    return float(max(ordered[min(rank, count) - 1], normal, 1e-9))


def _inputs(rows: Any, outputs: Any, columns: np.ndarray) -> Any:
    if not columns.size:
        return outputs[:, :1]
    xp = outputs.__array_namespace__()
    return xp.concat([outputs[:, :1], split.dense(rows[:, columns])], axis=1)


def _ramps(values: Any, starts: np.ndarray, stops: np.ndarray) -> Any:
    xp = values.__array_namespace__()
    return xp.clip((values - starts[None]) / (stops - starts)[None], 0, 1)


def _promising_columns(rows: Any, errors: np.ndarray) -> np.ndarray:
    """Of many, those whose values or squares go most with the errors. Images have none."""
    if len(rows.shape) > 2:
        return np.zeros(0, int)
    if rows.shape[1] <= _MOST_COLUMNS:
        return np.arange(rows.shape[1])
    ranks = np.argsort(np.argsort(errors)) - (len(errors) - 1) / 2
    rows = rows.astype(float)
    scores = np.zeros(rows.shape[1])
    for power in (rows, rows * rows):
        variances = (power * power).mean(axis=0) - power.mean(axis=0) ** 2
        scores += (power.T @ ranks) ** 2 / np.where(variances > 1e-12, variances, np.inf)
    return np.sort(np.argsort(-scores, kind="stable")[:_MOST_COLUMNS])


def _stretches(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each possible ramp's column, start and stop."""
    ordered = np.sort(values, axis=0)
    last = len(values) - 1
    if last < 2 * _FEWEST_ROWS:
        return np.zeros(0, int), np.zeros(0, np.float32), np.zeros(0, np.float32)
    places = np.round(np.array([0, *_QUANTILES, 1]) * last).astype(int)
    knots = ordered[np.unique(np.clip(places, _FEWEST_ROWS - 1, last - _FEWEST_ROWS + 1))]
    # Rounding must not decide where on a ramp a row is.
    is_wide = np.diff(knots, axis=0) > 1e-3 * (np.abs(knots[1:]) / 100 + np.ptp(knots, axis=0))
    steps, inputs = np.nonzero(is_wide)
    return inputs, knots[steps, inputs], knots[steps + 1, inputs]


def _boost(ramps: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Componentwise boosting of the log of a Laplace distribution's scale."""
    weights = np.zeros(ramps.shape[1], np.float32)
    if not (ramps.size and errors.any()):
        return weights
    centred = ramps - ramps.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    ratios = (errors / errors.mean() + 0.05).astype(np.float32)  # exact hits have no logarithm
    enter = np.interp(len(errors), [*_ENTER], [*_ENTER.values()])
    for _ in range(_ROUNDS):
        gradient = np.minimum(ratios / ratios.mean(), _WILD)
        gradient = gradient / gradient.mean() - 1
        slopes = gradient @ centred / norms
        needed = np.where(weights == 0, enter, _STAY) * gradient.std()
        best = np.argmax(np.abs(slopes) * (np.abs(slopes) > needed))
        if abs(slopes[best]) <= needed[best]:
            break
        step = _RATE * slopes[best] / norms[best]
        weights[best] += step
        ratios *= np.exp(-step * centred[:, best])
    return weights
