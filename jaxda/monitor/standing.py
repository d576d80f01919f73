"""How a model did on its run's target, which is what later periods are held against."""

import dataclasses
from collections.abc import Mapping
from typing import Self

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.recalibration import Recalibration
from jaxda.monitor.novelty import Novelty
from jaxda.problem import metrics
from jaxda.problem.classes import Classes
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.result import ESTIMATED, ClassScores, Estimate, Gaussian, Result, Scores

#: How far probabilities are doubted where a run has not said.
_DOUBT = 0.2
#: A model whose adaptation changes fewer of its answers still serves for rows like the source's.
_UNCHANGED = 0.15
_COMPARED_ROWS = 256
#: In the label's standard deviations, what counts as another answer of a regressor.
_OTHER_ANSWER = 0.25


@dataclasses.dataclass(frozen=True)
class Standing:
    """None of it rests on labels that only score a run. Models of 0.2.0 have the first five fields.

    Attributes:
        confidence: the mean probability of the classes that it gave.
        unfamiliar, overlooked: `Novelty`'s share, and the part of it that the model is sure of.
        estimate: the main score and its range, if that was estimated.
        worst: a measured main score that is worse than this is cause for alarm.
        other_estimates, recalibration: the rest of the run's `estimates`, and its own.
        implied: the estimates that follow from `belief` alone. The run may have known more.
        shares: the mean of its outputs.
        claims: see `claims_of`.
        on_source: its scores there, by metric.
        serves_source: whether it answers much as it would have without adapting.
    """

    confidence: float = 1.0
    unfamiliar: float = 0.0
    overlooked: float = 0.0
    estimate: Estimate | None = None
    worst: float | None = None
    other_estimates: dict[str, Estimate] = dataclasses.field(default_factory=dict)
    recalibration: Gaussian | None = None
    implied: dict[str, Estimate] = dataclasses.field(default_factory=dict)
    shares: tuple[float, ...] = ()
    claims: dict[str, float] = dataclasses.field(default_factory=dict)
    on_source: dict[str, float] = dataclasses.field(default_factory=dict)
    serves_source: bool = False

    @classmethod
    def from_run(
        cls,
        result: Result,
        model: Ensemble,
        output: Output,
        *,
        target: Rows,
        outputs: np.ndarray,
        novelty: Novelty | None,
    ) -> Self:
        """`outputs` and `novelty` are the model's for the `target`."""
        on_source = by_metric(result.source.scores, output) if result.source else {}
        standing = cls(
            confidence=output.confidence(outputs),
            unfamiliar=novelty.share if novelty else 0.0,
            overlooked=novelty.overlooked if novelty else 0.0,
            estimate=result.estimate,
            worst=output.alarm_level(result.estimate, on_source.get(result.main)),
            other_estimates={x: y for x, y in result.estimates.items() if x != result.main},
            recalibration=result.recalibration,
            shares=tuple(outputs.mean(axis=0).tolist()),
            claims=claims_of(output, outputs),
            on_source=on_source,
            serves_source=_changed_share(model, output, target, outputs) < _UNCHANGED,
        )
        if not (isinstance(output, Classes) and result.estimates):
            return standing
        implied = standing.belief(output).estimates(outputs, output, result.estimates)
        return dataclasses.replace(standing, implied=implied)

    def estimates(self, output: Output) -> dict[str, Estimate]:
        return ({output.main: self.estimate} if self.estimate else {}) | self.other_estimates

    def belief(self, output: Classes) -> Recalibration:
        """The run's, unless it had none, or labels have added classes since."""
        if self.recalibration and len(self.recalibration.mean) == 2 + len(output):
            return Recalibration.from_figures(self.recalibration)
        return Recalibration.independent(
            len(output), likeliest=(0, _DOUBT / 2), slope=(1, _DOUBT), bias=(0, _DOUBT)
        )


def estimated_metrics(output: Output) -> tuple[str, ...]:
    if not isinstance(output, Classes):
        return (output.main,)
    return tuple(name for name in ESTIMATED if name != "cost" or output.costs)


def claims_of(output: Output, outputs: np.ndarray) -> dict[str, float]:
    """What the outputs say: a regressor's mean and intervals, or one class's AUROC and recall."""
    if isinstance(output, Regression):
        mean = output.decide(outputs).mean()
        return {"mean": float(mean), "width": float(output.widths(outputs).mean())}
    assert isinstance(output, Classes)
    if len(output) != 2:
        return {}
    positive = outputs.mean(axis=0).argmin() if output.positive is None else output.positive
    chances = outputs[:, positive].astype(float)
    given = output.decide(outputs) == positive
    (auroc,) = metrics.of_one_class("auroc", chances[None], given, chances)
    found = {"auroc": auroc, "recall": chances[given].sum() / max(chances.sum(), 1e-9)}
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def by_metric(scores: Scores, output: Output) -> dict[str, float]:
    """One number for each metric that is estimated, as far as the scores have it."""
    found = {name: getattr(scores, name) for name in estimated_metrics(output)}
    if isinstance(scores, ClassScores):
        assert isinstance(output, Classes)
        found |= {name: _of_counted(found[name], output) for name in ("recall", "precision")}
    return {name: value for name, value in found.items() if value is not None}


def _of_counted(by_class: Mapping[str, float] | None, output: Classes) -> float | None:
    """The positive class's, or the mean of many. Of two without one, the rows would decide."""
    if by_class and len(output) > 2:
        return float(np.mean([*by_class.values()]))
    if by_class and output.positive is not None:
        return by_class.get(str(output.labels[output.positive]))
    return None


def _changed_share(model: Ensemble, output: Output, target: Rows, outputs: np.ndarray) -> float:
    """Of the answers, were the target's rows taken for the source's."""
    rows = split.sample(len(outputs), _COMPARED_ROWS)
    unadapted = model.probabilities(split.select(target, rows), "source")
    if output.labels:
        return float(np.mean(output.decide(unadapted) != output.decide(outputs[rows])))
    return float(np.mean(np.abs(unadapted[:, 0] - outputs[rows, 0]) > _OTHER_ANSWER))
