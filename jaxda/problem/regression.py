"""The output of a regressor: a number for each row, with an interval."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from jaxda.data import numeric_labels
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.labels import Label
from jaxda.problem import log_scale
from jaxda.problem.error_model import conformal_margin
from jaxda.problem.log_scale import LogScale
from jaxda.problem.output import Outcome
from jaxda.result import MAIN_SCORE, Estimate, RegressionScores, TaskName

#: Without an estimate, how many times the source's error a later file's may be.
_SLACK = 1.5


@dataclasses.dataclass(frozen=True)
class Regression:
    """An `Output` of one standardised column, on a log scale if that suits the label.

    A model's outputs may have a second column, from its `ErrorModel`, that multiplies the margin.

    Attributes:
        mean, scale: the label's mean and deviation, in its own unit.
        floor: the output that stands for 0, if no label has been negative. Nor is any result then.
        knots, margins: outputs, and half the interval's width at each. It is linear between. Only
            stored models have more than one.
        unit: what stands beside the source's labels.
    """

    mean: float
    scale: float
    floor: float | None = None
    knots: tuple[float, ...] = (0.0,)
    margins: tuple[float, ...] = (1.645,)
    unit: str = ""
    log_scale: LogScale | None = None

    task: ClassVar[TaskName] = "regression"
    main: ClassVar[str] = MAIN_SCORE[task]
    training_score: ClassVar[str] = "r2"

    @classmethod
    def fit(cls, values: np.ndarray, unit: str = "") -> Self:
        mean = float(values.mean())
        scale = float(values.std()) or 1.0
        return cls(mean, scale, -mean / scale if values.min() >= 0 else None, unit=unit)

    def suited_to(self, rows: Rows, source: Dataset) -> Self:
        values = numeric_labels.values(source, self.unit)
        chosen = log_scale.choose(rows, values, source.groups)
        if chosen is None:
            return self
        floor = None if self.floor is None else float(chosen.forward(np.zeros(())))
        return dataclasses.replace(self, floor=floor, log_scale=chosen)

    @property
    def labels(self) -> tuple[Label, ...]:
        return ()

    def __len__(self) -> int:
        return 1

    def encode(self, dataset: Dataset) -> tuple[np.ndarray, list[Label]]:
        return self.standardize(numeric_labels.values(dataset, self.unit)), []

    def decode(self, truth: np.ndarray, unseen: Sequence[Label] = ()) -> np.ndarray:
        return self._in_unit(truth.astype(float))

    def standardize(self, values: np.ndarray) -> np.ndarray:
        if self.log_scale:
            return self.log_scale.forward(values).astype(np.float32)
        return ((values - self.mean) / self.scale).astype(np.float32)

    def decide(self, outputs: Any) -> Any:
        """It takes a NumPy or a JAX array, as `margin` and `present` do."""
        found = self._in_unit(outputs[:, 0])
        return found if self.floor is None else found.__array_namespace__().maximum(found, 0)

    def margin(self, outputs: Any) -> Any:
        """Half the width of each row's interval, on the scale of the outputs."""
        xp = outputs.__array_namespace__()
        margins = xp.interp(outputs[:, 0], xp.asarray(self.knots), xp.asarray(self.margins))
        return margins * relative_widths(outputs)

    def widths(self, outputs: np.ndarray) -> np.ndarray:
        """Of the intervals in the label's unit, before any floor. Errors go with these."""
        middle, margin = outputs[:, 0], self.margin(outputs)
        return self.decode(middle + margin) - self.decode(middle - margin)

    def present(self, outputs: Any) -> Any:
        """(rows, 3): the prediction, and the ends of its 90% interval."""
        margin = self.margin(outputs)[:, None]
        middle = outputs[:, :1].astype(margin.dtype)
        columns = middle, middle - margin, middle + margin
        return outputs.__array_namespace__().stack([self.decide(x) for x in columns], axis=1)

    def with_intervals(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        """They hold 90% of such rows (conformal prediction)."""
        ratios = np.abs(outputs[:, 0] - truth) / relative_widths(outputs)
        return dataclasses.replace(self, knots=(0.0,), margins=(conformal_margin(ratios),))

    def stretched(self, factor: float) -> Self:
        margins = tuple(max(float(factor * margin), 1e-9) for margin in self.margins)
        return dataclasses.replace(self, margins=margins)

    def confidence(self, outputs: np.ndarray) -> float:
        return 1.0

    def priors(self, decisions: np.ndarray) -> None:
        return None

    def errors(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Each row's absolute error, in the label's unit."""
        return np.abs(self.decide(outputs.astype(float)) - self.decode(truth))

    def score(
        self, outputs: np.ndarray, truth: np.ndarray, unseen: Sequence[Label] = ()
    ) -> RegressionScores:
        values = self.decode(truth)
        errors = self.errors(outputs, truth)
        _, low, high = self.present(outputs).T
        slack = 1e-6 * self.scale  # the truth has been in float32
        return RegressionScores(
            mae=float(errors.mean()),
            rmse=float(np.sqrt(np.mean(errors**2))),
            r2=float(1 - np.mean(errors**2) / values.var()) if np.ptp(truth) else None,
            coverage=float(np.mean((low - slack <= values) & (values <= high + slack))),
            interval_width=float(np.mean(high - low)),
            mean_baseline=float(np.abs(values - values.mean()).mean()),
        )

    def metric(self, name: str, outputs: np.ndarray, truth: np.ndarray) -> float | None:
        return getattr(self.score(outputs, truth), name)

    def beats(self, score: float, other: float) -> bool:
        return score < other

    def compare(self, outputs: np.ndarray, others: np.ndarray, truth: np.ndarray) -> Outcome:
        """A gain of under a hundredth of the error is none, however sure it is."""
        theirs = self.errors(others, truth)
        gains = theirs - self.errors(outputs, truth)
        noise = 2 * gains.std() / np.sqrt(len(gains))
        if abs(gains.mean()) <= max(noise, 0.01 * theirs.mean()):
            return "unclear"
        return "better" if gains.mean() > 0 else "worse"

    def has_skill(self, scores: RegressionScores) -> bool:
        return scores.mae <= 0.97 * scores.mean_baseline

    def estimate_for(self, others: np.ndarray, outputs: np.ndarray, own: Estimate) -> Estimate:
        """Its errors are this model's, and then its distance from this model."""
        distance = self.errors(others, outputs[:, 0]).mean()
        return Estimate(*np.hypot(own, distance).tolist())

    def alarm_level(self, estimate: Estimate | None, on_source: float | None) -> float | None:
        if estimate:
            return estimate.high
        return on_source and _SLACK * on_source

    def _in_unit(self, standardised: Any) -> Any:
        if self.log_scale:
            return self.log_scale.inverse(standardised)
        return self.mean + self.scale * standardised


def relative_widths(outputs: Any) -> Any:
    """What an error model has made of each row, if there is one."""
    return outputs[:, 1] if outputs.shape[1] > 1 else 1.0
