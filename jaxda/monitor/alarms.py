"""When to adapt again: a column has broken, or the model has probably got worse.

That columns have moved is no reason in itself, since they do so with every season.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxda.monitor.forecast import Drift
from jaxda.monitor.novelty import Novelty
from jaxda.monitor.result import ENOUGH_ROWS
from jaxda.monitor.standing import Standing, claims_of
from jaxda.problem.classes import Classes
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.result import Estimate, Notice, Shift, notice

#: Of `Drift.strange`.
_STRANGE = 0.2
#: The same for words and images, where it counts all that has moved.
_OPAQUE = 0.05
_MORE_UNFAMILIAR = 0.05
_LESS_SURE = 0.05
#: A loss that is not worth an alarm: in points of a score, and as a share of an error or a cost.
_SLIGHT_POINTS = 0.02
_SLIGHT_SHARE = 0.1
#: One period may be so many slight losses worse than another, by its season alone.
_SEASONS = 2.5
_FIRST_PERIODS = 3
#: Without an estimate, a later period may lose this share of the source's score above chance.
_SLACK = 0.25
#: In standard errors, how clear a measured loss must be: for one metric, and for any of several.
_CLEAR = 1.645
_CLEAR_OF_SEVERAL = 2.2
_LIKELY = 0.67
_FEWEST_LABELS = 5
_LOSSES = ("mae", "cost")


class Measurement(NamedTuple):
    """A metric on some labelled rows."""

    value: float
    error: float

    @classmethod
    def from_rows(
        cls, metric: str, output: Output, outputs: np.ndarray, truth: np.ndarray
    ) -> Self | None:
        """With its standard error. None if the rows are too few, or don't define it."""
        value = output.metric(metric, outputs, truth)
        if value is None or len(truth) < _FEWEST_LABELS:
            return None
        if isinstance(output, Regression):
            return cls(value, float(output.errors(outputs, truth).std() / np.sqrt(len(truth) - 1)))
        assert isinstance(output, Classes)
        return cls(value, _standard_error(metric, value, output, output.decide(outputs), truth))


class Yardstick(NamedTuple):
    """What one metric should be.

    Attributes:
        usual: on the run's target, as measured or estimated; or else on the source.
        worst: the worse end of the run's range, or else some way from the source's score.
        earlier: on the first few periods that had labels, and raised no alarm.
        is_measured: whether the run's target had labels. Then nothing else counts.
    """

    metric: str
    usual: float | None
    worst: float | None = None
    earlier: tuple[Measurement, ...] = ()
    is_measured: bool = False

    @classmethod
    def from_standing(cls, metric: str, standing: Standing, output: Output) -> Self:
        if estimate := standing.estimates(output).get(metric):
            return cls.from_estimate(metric, estimate)
        usual = standing.on_source.get(metric)
        if metric == output.main:
            return cls(metric, usual, standing.worst)
        if usual is None:
            return cls(metric, None)
        if metric in _LOSSES:
            return cls(metric, usual, usual / (1 - _SLACK))
        chance = 0.5 if metric == "auroc" else 0
        return cls(metric, usual, usual - _SLACK * (usual - chance))

    @classmethod
    def from_estimate(cls, metric: str, estimate: Estimate) -> Self:
        return cls(metric, estimate.value, estimate.high if metric in _LOSSES else estimate.low)

    def shortfall(self, measured: Measurement, clear: float) -> float | None:
        """The level that the measurement is worse than by `clear` standard errors, if any."""
        noise = clear * measured.error
        margins: dict[float, float] = {}
        if self.is_measured and self.usual is not None:
            margins[self.usual] = self._slight(self.usual) + np.sqrt(2) * noise
        elif len(self.earlier) > 1:
            # To do better than the run expected, or to have one good season, sets no new bar.
            levels = [*self.earlier, *([] if self.usual is None else [Measurement(self.usual, 0)])]
            level, error = max(levels, key=lambda each: self._loss(each.value, 0))
            margins[level] = _SEASONS * self._slight(level) + np.hypot(noise, clear * error)
        if self.worst is not None:
            margins[self.worst] = noise
        passed = (x for x, margin in margins.items() if self._loss(measured.value, x) > margin)
        return next(passed, None)

    def is_met(self, measured: Measurement) -> bool:
        """Whether the measurement rules out a loss that would matter."""
        if self.usual is None:
            return False
        loss = self._loss(measured.value, self.usual)
        return loss + measured.error < _SEASONS * self._slight(self.usual)

    def after(self, measured: Measurement | None) -> Self:
        """Only the first few count, so that a slow decline does not carry the bar with it."""
        if measured is None or len(self.earlier) == _FIRST_PERIODS:
            return self
        return self._replace(earlier=(*self.earlier, measured))

    def _loss(self, score: float, level: float) -> float:
        return score - level if self.metric in _LOSSES else level - score

    def _slight(self, level: float) -> float:
        return _SLIGHT_SHARE * level if self.metric in _LOSSES else _SLIGHT_POINTS


def of_faults(shifts: Sequence[Shift]) -> Iterator[Notice]:
    faults = [shift for shift in shifts if shift.is_fault]
    broken = [shift.column for shift in faults if shift.kind != "out_of_step"]
    if len(broken) == 1:
        yield notice("broken_column", column=broken[0])
    elif broken:
        yield notice("broken_columns", columns=broken)
    told = set()
    for shift in faults:
        if shift.kind == "out_of_step" and shift.column not in told:
            told.add(partner := shift.advice.arguments["partner"])
            yield notice("columns_out_of_step", column=shift.column, partner=partner)


def of_labels(
    yardsticks: Sequence[Yardstick], measured: Mapping[str, Measurement], rows: int
) -> Iterator[Notice]:
    """`measured` is of so many labelled rows."""
    clear = _CLEAR if len(yardsticks) == 1 else _CLEAR_OF_SEVERAL
    for each in yardsticks:
        found = measured.get(each.metric)
        if found and (level := each.shortfall(found, clear)) is not None:
            yield notice(
                "falls_short", rows=rows, metric=each.metric, score=found.value, level=level
            )


def of_earlier_labels(
    yardstick: Yardstick, estimates: Mapping[str, Estimate], *, fell_short: bool
) -> Iterator[Notice]:
    """For a period without labels. If the last ones `fell_short`, a likely loss is enough."""
    metric = yardstick.metric
    if estimate := estimates.get(metric):
        best = estimate.low if metric in _LOSSES else estimate.high
        expected = Measurement(estimate.value, abs(best - estimate.value) / _CLEAR)
        level = yardstick.shortfall(expected, _LIKELY if fell_short else _CLEAR)
        if level is not None:
            yield notice("expected_short", metric=metric, score=estimate.value, level=level)


def of_rows(
    before: Standing,
    output: Output,
    *,
    outputs: np.ndarray,
    novelty: Novelty | None,
    shifts: Sequence[Shift],
    leading: Sequence[str],
) -> Iterator[Notice]:
    """The signs of a loss that need no labels."""
    if len(outputs) < ENOUGH_ROWS:
        return
    noise = 1 / np.sqrt(len(outputs))
    opaque = [x for x in shifts if x.kind in ("words", "frequency", "appearance")]
    if sum(shift.harm for shift in opaque) >= _OPAQUE:
        yield notice("moved_columns", columns=[shift.column for shift in opaque])
    beyond = [x for x in shifts if x.outside and not x.is_fault and x not in opaque]
    if Drift.from_shifts(beyond).strange >= _STRANGE:
        beyond.sort(key=lambda shift: shift.outside * shift.importance, reverse=True)
        yield notice("beyond_known", column=beyond[0].column, share=beyond[0].outside)
    if novelty and novelty.overlooked > before.overlooked + _MORE_UNFAMILIAR + noise:
        yield notice("more_unfamiliar", now=novelty.share, before=before.unfamiliar)
    claims = {} if output.main in leading else claims_of(output, outputs)
    if not claims:
        confidence = output.confidence(outputs)
        if confidence < before.confidence - _LESS_SURE - noise / 2:
            yield notice("less_sure", now=confidence, before=before.confidence)
    for metric, now in claims.items():
        was = before.claims.get(metric, 0)
        # A season with fewer cases has a lower recall, so that one must have halved.
        if was - now > max(_LESS_SURE + noise, was / 2 if metric == "recall" else 0) + noise / 2:
            yield notice("claims_less", metric=metric, now=now, before=was)


def _standard_error(
    metric: str, value: float, output: Classes, decided: np.ndarray, truth: np.ndarray
) -> float:
    rows = len(truth)
    if metric == "cost":
        assert output.costs is not None
        costs = np.r_[output.costs, np.ones(truth.max())][truth] * (decided != truth)
        return float(costs.std() / np.sqrt(rows - 1))
    counts = np.bincount(decided if metric == "precision" else truth, minlength=len(output))
    if metric == "accuracy":
        cases = float(rows)
    elif len(output) == 2:
        cases = float(counts[:2].min() if output.positive is None else counts[output.positive])
    else:  # of a mean over the classes
        cases = float(np.count_nonzero(counts) ** 2 / np.sum(1 / counts[counts > 0]))
    # As Agresti and Coull do, so that 0 of 3 is not taken for certain.
    share = (value * cases + 2) / (cases + 4)
    if metric == "auroc":  # Hanley and McNeil's, with the mean of their two terms for both classes
        ranked = (share / (2 - share) + 2 * share**2 / (1 + share)) / 2 - share**2
        return float(np.sqrt(ranked / max(cases, 1) + ranked / max(rows - cases, 1)))
    return float(np.sqrt(share * (1 - share) / max(cases, 1)))
