"""A model's scores on a later period, before that period's own labels are seen.

It is a filter. What is believed of the model starts from its run, is doubted as the rows move and
as time passes, and is corrected by each period that has labels.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from jaxda.ensemble.recalibration import Recalibration
from jaxda.monitor.standing import Standing, claims_of, estimated_metrics
from jaxda.problem.classes import Classes
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.result import Estimate, Shift

_Z = 1.645
#: For each unit of `Drift`'s two parts, how much of a classifier's skill goes, on a log scale.
_SHRINK = 0.3
_SHRINK_STRANGE = 1.0
#: From this much of `Drift.moved`, a rise in confidence counts for nothing.
_FAR = 0.5
#: The standard deviation that θ gains for each such unit, and in each period.
_DOUBT = 1.0
_DOUBT_A_PERIOD = 0.3
#: For the log of a regressor's error: its growth, and then the same two.
_GROWTH_STRANGE = 0.75
_ERROR_DOUBT = 0.7
_ERROR_DOUBT_A_PERIOD = 0.2
#: What the run knew besides its recalibration counts as so many labels.
_RUN_IN_LABELS = 50
#: Without an estimate from the run, it takes so many labels to give one.
_FEWEST_LABELS = 20
_MOST_LABELS = 5000
_MOST_SURPRISE = 3.0


class Drift(NamedTuple):
    """How far a period is from the last one whose scores are known.

    Attributes:
        moved: the sum over the columns of size × importance.
        strange: the part of that in faults, and in values that the model has not met.
        periods: how many have passed since then. The run's own range allows for time.
        volatility: what multiplies the doubt that all this brings.
    """

    moved: float
    strange: float
    periods: int = 0
    volatility: float = 1.0

    @classmethod
    def from_shifts(cls, shifts: Sequence[Shift]) -> Self:
        strange = (x.harm if x.is_fault else x.outside * x.importance for x in shifts)
        return cls(sum(shift.harm for shift in shifts), sum(strange))


class Volatility(NamedTuple):
    """How far this series' measurements have been from their estimates, where 1 is as expected.

    It begins as if two had been so. A steady series thus gets narrow ranges, and a wild one wide.
    """

    squares: float = 2.0
    periods: int = 2

    @property
    def value(self) -> float:
        return float(np.sqrt(self.squares / self.periods))

    def after(self, estimate: Estimate, measured: float, error: float) -> Self:
        """`error` is the measurement's, as far as it is of a sample of the period's rows."""
        end = estimate.high if measured > estimate.value else estimate.low
        expected = np.hypot((end - estimate.value) / _Z, error) + 1e-12
        surprise = min(abs(measured - estimate.value) / expected, _MOST_SURPRISE)
        return type(self)(self.squares + (surprise * self.value) ** 2, self.periods + 1)


class Forecast(Protocol):
    """What is believed of a model's scores."""

    @property
    def labels(self) -> int:
        """How many labels of later periods it has learned from."""

    def drifted(self, drift: Drift, outputs: np.ndarray) -> Self:
        """As it should be for a period with these outputs."""

    def estimates(self, outputs: np.ndarray) -> dict[str, Estimate]:
        """Those that anything is known of."""

    def updated(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        """With what these labelled rows show."""


def first_forecast(standing: Standing, output: Output) -> Forecast:
    """What the run believed."""
    if isinstance(output, Regression):
        return ErrorForecast.from_standing(standing, output)
    assert isinstance(output, Classes)
    shares = np.array(standing.shares or np.ones(len(output)) / len(output))
    return ClassForecast(standing, output, standing.belief(output), shares, standing.confidence)


@dataclasses.dataclass(frozen=True)
class ClassForecast:
    """A classifier's, from how far its probabilities can be believed.

    Attributes:
        shares, confidence: the classes', and the model's, where it was last known how it did.
        unseen: how many of the labels were of classes that the model lacks.
    """

    standing: Standing
    output: Classes
    belief: Recalibration
    shares: np.ndarray
    confidence: float
    labels: int = 0
    unseen: int = 0

    def drifted(self, drift: Drift, outputs: np.ndarray) -> Self:
        """The probabilities are drawn towards the classes' shares, which say nothing of a row."""
        mean, covariance = self.belief
        blind = np.r_[0, 0, np.log(self.shares + 1e-3)]
        kept = np.exp(-_SHRINK * drift.moved - _SHRINK_STRANGE * drift.strange)
        # A model is often surer of rows that have moved, so a rise counts only where little has.
        then, now = map(self._odds, (self.confidence, self.output.confidence(outputs)))
        kept *= min(then / now, 1) ** min(drift.moved / _FAR, 1)
        # The run's own range has allowed for some movement already.
        doubt = _DOUBT * drift.moved / (1 if self.labels else 2)
        variance = doubt**2 + _DOUBT_A_PERIOD**2 * drift.periods
        scales = drift.volatility * np.r_[0.5, 0.5, np.ones(len(self.shares))]
        belief = Recalibration(
            kept * mean + (1 - kept) * blind, covariance + np.diag(variance * scales**2)
        )
        return dataclasses.replace(self, belief=belief)

    def estimates(self, outputs: np.ndarray) -> dict[str, Estimate]:
        if self.standing.estimate is None and self.labels < _FEWEST_LABELS:
            return {}
        found = self.belief.estimates(outputs, self.output, estimated_metrics(self.output))
        found = {name: self._anchored(name, estimate) for name, estimate in found.items()}
        known = 1 - self.unseen / max(self.labels, 1)
        return found | {"accuracy": Estimate(*(known * end for end in found["accuracy"]))}

    def updated(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        known = np.flatnonzero(truth < len(self.output))
        rows = np.random.default_rng(0).permutation(known)[:_MOST_LABELS]
        counts = np.bincount(truth[known], minlength=len(self.output))
        return dataclasses.replace(
            self,
            belief=self.belief.updated(outputs[rows], truth[rows]) if rows.size else self.belief,
            shares=(counts + _RUN_IN_LABELS * self.shares) / (counts.sum() + _RUN_IN_LABELS),
            confidence=self.output.confidence(outputs),
            labels=self.labels + len(truth),
            unseen=self.unseen + len(truth) - len(known),
        )

    def _odds(self, confidence: float) -> float:
        """The log of the odds of the given class against any one other."""
        share = np.clip(confidence, 0, 0.999)
        return float(np.log(max(share / (1 - share) * (len(self.output) - 1), 1.1)))

    def _anchored(self, metric: str, estimate: Estimate) -> Estimate:
        """Moved so that the run's own target would get the run's own estimate."""
        standing = self.standing
        stated = standing.estimates(self.output).get(metric)
        if stated is None:
            return estimate
        if metric in standing.implied:
            implied = np.array(standing.implied[metric])
        else:  # a model of 0.2.0 remembers only its confidence
            implied = standing.confidence + np.subtract(estimate, estimate.value)
        weight = _RUN_IN_LABELS / (_RUN_IN_LABELS + self.labels)
        moved = estimate + weight * (stated - implied)
        value, low, high = np.clip(moved, 0, np.inf if metric == "cost" else 1).tolist()
        return Estimate(value, min(low, value), max(high, value))


@dataclasses.dataclass(frozen=True)
class ErrorForecast:
    """A regressor's: the log of its mean absolute error over its intervals' mean width.

    Attributes:
        level: None if nothing is known of it.
        below, above: its standard deviation on each side. An error more easily grows than falls.
        has_widths: whether the widths count. A model of 0.2.0 does not know its target's.
        mean: the mean prediction on the run's target, if that is known.
    """

    output: Regression
    level: float | None = None
    below: float = 1.0
    above: float = 1.0
    has_widths: bool = True
    mean: float | None = None
    labels: int = 0

    @classmethod
    def from_standing(cls, standing: Standing, output: Regression) -> Self:
        if standing.estimate is None:
            return cls(output)
        value, low, high = np.log(np.maximum(standing.estimate, 1e-300)).tolist()
        level = value - np.log(standing.claims.get("width", 1.0))
        has_widths = "width" in standing.claims
        below, above = (value - low) / _Z, (high - value) / _Z
        return cls(output, level, below, above, has_widths, standing.claims.get("mean"))

    def drifted(self, drift: Drift, outputs: np.ndarray) -> Self:
        if self.level is None:
            return self
        by_time = drift.volatility * _ERROR_DOUBT_A_PERIOD * np.sqrt(drift.periods)
        doubt = drift.volatility * _ERROR_DOUBT * drift.moved
        level = self.level + _GROWTH_STRANGE * drift.strange
        # Without labels, little suggests that the move has made the error smaller.
        below = np.linalg.norm([self.below, by_time, doubt if self.labels else doubt / 2])
        above = np.linalg.norm([self.above, by_time, doubt + drift.strange])
        if drift.moved and self.mean is not None and not self.labels:
            # The predictions may have moved without the label, as after an instrument's offset.
            gap = (self.output.decide(outputs).mean() - self.mean) / self._width(outputs)
            worst = np.log(np.hypot(np.exp(self.level + _Z * self.above), gap))
            above = max(above, (worst - level) / _Z)
        return dataclasses.replace(self, level=level, below=float(below), above=float(above))

    def estimates(self, outputs: np.ndarray) -> dict[str, Estimate]:
        if self.level is None:
            return {}
        chance = 1 / np.sqrt(len(outputs))
        sides = np.array([0, -np.hypot(self.below, chance), np.hypot(self.above, chance)])
        errors = self._width(outputs) * np.exp(self.level + _Z * sides)
        return {self.output.main: Estimate(*errors.tolist())}

    def updated(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        if self.level is None and len(truth) < _FEWEST_LABELS:
            return self
        errors = np.maximum(self.output.errors(outputs, truth), 1e-9 * self.output.scale)
        measured = float(np.log(errors.mean() / self._width(outputs)))
        noise = max(errors.std() / errors.mean(), 0.75) ** 2 / len(truth)  # normal errors have 0.75
        level = measured if self.level is None else self.level
        variance = (self.above if measured > level else self.below) ** 2
        variance = max(variance, (measured - level) ** 2 - noise)  # it may have been far too sure
        gain = variance / (variance + noise)
        deviation = float(np.sqrt(gain * noise))
        return dataclasses.replace(
            self,
            level=level + gain * (measured - level),
            below=deviation,
            above=deviation,
            labels=self.labels + len(truth),
        )

    def _width(self, outputs: np.ndarray) -> float:
        return claims_of(self.output, outputs)["width"] if self.has_widths else 1.0
