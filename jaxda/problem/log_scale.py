"""The scale on which a skewed label is learned, and the choice of it."""

import dataclasses
import math
from typing import Any, Self

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Rows

#: A label with less skewness than this is learned as it is.
_SKEWED = 0.5
#: The knees that are tried, as quantiles of the sizes of the labels that are not 0.
_KNEES = (0.5, 0.01)
#: Where no label is 0, the last knee is this many times lower, which makes it a plain logarithm.
_BELOW = 100
#: A logarithm may raise the error by this factor, since its intervals suit a skewed label better.
_FAVOUR = 1.01
_ROWS = 3000


@dataclasses.dataclass(frozen=True)
class LogScale:
    """asinh(value / knee), standardised: a logarithm that also takes 0 and negative values.

    Its methods take NumPy or JAX arrays.

    Attributes:
        top: past this size it goes on straight, so that extrapolation is never exponential.
    """

    knee: float
    top: float
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, values: np.ndarray, *, knee: float) -> Self:
        top = float(np.abs(values).max())
        bent = cls(knee, top).forward(values)
        return cls(knee, top, float(bent.mean()), float(bent.std()))

    def forward(self, values: Any) -> Any:
        xp = values.__array_namespace__()
        inside = xp.clip(values, -self.top, self.top)
        bent = xp.asinh(inside / self.knee) + (values - inside) / self._slope
        return (bent - self.mean) / self.scale

    def inverse(self, standardised: Any) -> Any:
        xp = standardised.__array_namespace__()
        bent = self.mean + self.scale * standardised
        edge = math.asinh(self.top / self.knee)
        inside = xp.clip(bent, -edge, edge)
        return self.knee * xp.sinh(inside) + self._slope * (bent - inside)

    @property
    def _slope(self) -> float:
        return math.hypot(self.knee, self.top)


def choose(rows: Rows, values: np.ndarray, groups: np.ndarray | None) -> LogScale | None:
    """The scale, if any, on which ridge regression best predicts a skewed label in its own unit.

    Skewness alone is no reason: a label may be linear in a column that is just as skewed.
    """
    if not np.ptp(values) or _skewness(values) * np.sign(np.median(values) or 1) < _SKEWED:
        return None
    sizes = np.abs(values[values != 0])
    knees = np.quantile(sizes, _KNEES)
    if values.min() > 0 or values.max() < 0:
        knees[-1] /= _BELOW
    scales = [LogScale.fit(values, knee=float(knee)) for knee in knees]
    if len(rows.shape) > 2:  # a linear model can tell nothing from pixels
        return scales[0]
    some = split.affordable(rows, _ROWS)
    folds = split.folds(values[some], None if groups is None else groups[some], 0)
    if not folds:
        return None
    learned = np.stack([values, *(scale.forward(values) for scale in scales)], axis=1)[some]
    found = _cross_validated(rows[some], learned, folds)
    truth = values[some][np.concatenate(folds)]

    losses = [_loss(x.inverse(found[:, at]) - truth) for at, x in enumerate(scales, start=1)]
    if min(losses) > _FAVOUR * _loss(found[:, 0] - truth):
        return None
    return scales[np.argmin(losses)]


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


def _loss(errors: np.ndarray) -> float:
    """The MAE alone would be content to predict 0 wherever most labels are 0."""
    return float(np.sqrt(np.abs(errors).mean() * np.sqrt(np.mean(errors**2))))


def _cross_validated(rows: Any, labels: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
    """Ridge regression's predictions for the folds' rows, of each column of `labels`."""
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import StandardScaler

    rows = StandardScaler(with_mean=False).fit_transform(rows.astype(float))
    width = rows.shape[1]
    penalty = 0.1 + width * min(width / len(labels), 1)
    found = []
    for fold in folds:
        rest = np.setdiff1d(np.arange(len(labels)), fold)
        ridge = Ridge(penalty).fit(rows[rest], labels[rest])
        found.append(ridge.predict(rows[fold]))
    return np.concatenate(found)
