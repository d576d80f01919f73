"""How a column's numbers are spread: their bulk, their tails, and whether they only count rows."""

import numpy as np
import pydantic

FEWEST_COUNTED = 30  # fewer whole numbers may all differ, or be in order, by chance
_SAMPLE = 100_000


class Squash(pydantic.BaseModel, frozen=True, extra="forbid"):
    """x ↦ centre + width · asinh((x − centre) / width): x near the centre, a logarithm far off."""

    centre: float
    width: float

    def in_widths(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.arcsinh((numbers - self.centre) / self.width)

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        return self.centre + self.width * self.in_widths(numbers)


def moments(numbers: np.ndarray) -> tuple[float, float]:
    """The mean, and the standard deviation or else 1."""
    unit = np.ldexp(1.0, np.frexp(np.abs(numbers).max())[1] - 1)  # keeps squares in range
    varies = numbers.min() < numbers.max()
    return (numbers / unit).mean() * unit, (varies and (numbers / unit).std() * unit) or 1.0


def _quantiles(numbers: np.ndarray, *levels: float) -> np.ndarray:
    """Values that occur: one between an ordinary value and a wild one would be wild too."""
    return np.quantile(numbers, levels, method="lower")


def _distances(numbers: np.ndarray, centre: float) -> np.ndarray:
    """Without the zeros, so that a column that is mostly one value is measured by its others."""
    return np.abs(numbers[numbers != centre] - centre)


def _fit_squash(numbers: np.ndarray) -> Squash:
    least, low, median, high, most = _quantiles(numbers, 0.05, 0.1, 0.5, 0.9, 0.95)
    # A column with one long tail, such as money, is squashed from its other end.
    start = median
    if high - median > 3 * (median - low):
        start = least
    elif median - low > 3 * (high - median):
        start = most
    near, typical, far = _quantiles(_distances(numbers, start), 0.25, 0.5, 0.9)
    if far > 5 * typical:  # 2.4 for a normal column, and 3.3 for an exponential one
        return Squash(centre=start, width=near)
    (reach,) = _quantiles(_distances(numbers, median), 0.75)
    return Squash(centre=median, width=3 * reach)


def robust_moments(numbers: np.ndarray) -> tuple[Squash | None, float, float]:
    """A squash for the tails, and the moments of the squashed numbers without the wild ones."""
    if len(numbers) > _SAMPLE:
        sample = np.random.default_rng(0).choice(numbers, _SAMPLE, replace=False)
    else:
        sample = numbers
    sample = sample[~np.isin(sample, wild_values(sample))]
    with np.errstate(over="ignore"):
        if not 0 < np.ptp(sample) < np.inf:
            return None, *moments(numbers)
        squash = _fit_squash(sample)
    if not squash.width < 1e300:
        return None, *moments(numbers)
    squashed = squash.in_widths(sample)
    (median,) = _quantiles(squashed, 0.5)
    (reach,) = _quantiles(_distances(squashed, median), 0.75)
    mean, scale = moments(squashed[np.abs(squashed - median) <= 5 * reach])
    scale = max(scale, reach / 15)  # a value that is rare but not wild is not magnified
    return squash, squash.centre + squash.width * mean, squash.width * scale


def wild_values(numbers: np.ndarray) -> np.ndarray:
    """The few values that a wide gap parts from all the others. A long tail has no such gap."""
    if len(numbers) < FEWEST_COUNTED:
        return numbers[:0]
    (median,) = _quantiles(numbers, 0.5)
    with np.errstate(over="ignore"):
        distances = np.sort(_distances(numbers, median))
        outer = distances[max(FEWEST_COUNTED // 2, len(distances) * 3 // 4) :]
        if len(outer) < 2:
            return numbers[:0]
        # The longer the tail below it, the wider a gap must be to stand out.
        tail = outer[:-1] / distances[len(distances) // 2]
        gaps = np.flatnonzero(outer[1:] / outer[:-1] > np.maximum(8, tail))
        if not len(gaps):
            return numbers[:0]
        reach = outer[gaps[0]]
        is_beyond = np.abs(numbers - median) > reach
        return numbers[is_beyond]


def are_serial(numbers: np.ndarray) -> bool:
    """Whether they are whole and all differ, as record numbers do."""
    if len(numbers) < FEWEST_COUNTED or (numbers != np.round(numbers)).any():
        return False
    return len(np.unique(numbers)) >= 0.99 * len(numbers)


def are_in_order(numbers: np.ndarray) -> bool:
    rises = np.mean(numbers[1:] > numbers[:-1])
    return bool(max(rises, 1 - rises) > 0.95)


def are_evenly_spaced(numbers: np.ndarray) -> bool:
    steps = np.diff(np.unique(numbers))
    return bool(np.mean(steps == steps.min()) > 0.7)
