"""The output of a regressor: a number for each row, with an interval."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from jaxda.data import numeric_labels
from jaxda.data.dataset import Dataset
from jaxda.data.labels import Label
from jaxda.problem.output import Outcome
from jaxda.result import MAIN_SCORE, Estimate, RegressionScores, TaskName

COVERAGE = 0.9
_KNOTS = 5
_ROWS_OF_A_KNOT = 30
#: Without an estimate, how many times the source's error a later file's may be.
_SLACK = 1.5


@dataclasses.dataclass(frozen=True)
class Regression:
    """An `Output` of one standardised column. All but `mean` and `scale` are in its units.

    Attributes:
        floor: what nothing is predicted below, where values pile up above 0 as counts do.
        knots, margins: predictions, and half the interval's width at each. It is linear between.
        unit: what stands beside the source's labels.
    """

    mean: float
    scale: float
    floor: float | None = None
    knots: tuple[float, ...] = (0.0,)
    margins: tuple[float, ...] = (1.645,)
    unit: str = ""

    task: ClassVar[TaskName] = "regression"
    main: ClassVar[str] = MAIN_SCORE[task]
    training_score: ClassVar[str] = "r2"

    @classmethod
    def fit(cls, values: np.ndarray, unit: str = "") -> Self:
        mean = float(values.mean())
        scale = float(values.std()) or 1.0
        piles_up = values.min() >= 0 and np.quantile(values, 0.1) < scale / 2
        return cls(mean, scale, -mean / scale if piles_up else None, unit=unit)

    @property
    def labels(self) -> tuple[Label, ...]:
        return ()

    def __len__(self) -> int:
        return 1

    def encode(self, dataset: Dataset) -> tuple[np.ndarray, list[Label]]:
        return self.standardize(numeric_labels.values(dataset, self.unit)), []

    def decode(self, truth: np.ndarray, unseen: Sequence[Label] = ()) -> np.ndarray:
        return self.mean + self.scale * truth.astype(float)

    def standardize(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).astype(np.float32)

    def decide(self, outputs: Any) -> Any:
        """It takes a NumPy or a JAX array."""
        found = outputs[:, 0]
        if self.floor is not None:
            found = outputs.__array_namespace__().maximum(found, self.floor)
        return self.mean + self.scale * found

    def margin(self, outputs: np.ndarray) -> np.ndarray:
        return np.interp(outputs[:, 0], self.knots, self.margins)

    def present(self, outputs: np.ndarray) -> np.ndarray:
        """(rows, 3): the prediction, and the ends of its 90% interval."""
        margin = self.margin(outputs)[:, None]
        middle = outputs.astype(float)
        columns = middle, middle - margin, middle + margin
        return np.stack([self.decide(column) for column in columns], axis=1)

    def with_intervals(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        """They follow the size of these errors, and hold 90% of them."""
        errors = np.abs(outputs[:, 0] - truth)
        count = int(np.clip(len(truth) // _ROWS_OF_A_KNOT, 1, _KNOTS))
        groups = np.array_split(np.argsort(outputs[:, 0], kind="stable"), count)
        knots = tuple(float(outputs[rows].mean()) for rows in groups)
        sizes = tuple(float(errors[rows].mean() + errors.mean() / 10 + 1e-9) for rows in groups)
        return dataclasses.replace(self, knots=knots, margins=sizes).conformal(outputs, truth)

    def conformal(self, outputs: np.ndarray, truth: np.ndarray, coverage: float = COVERAGE) -> Self:
        """With the intervals stretched to hold so many such rows (split conformal prediction)."""
        ratios = np.sort(np.abs(outputs[:, 0] - truth) / self.margin(outputs))
        rank = int(np.ceil(coverage * (len(ratios) + 1)))
        if rank > len(ratios):  # too few rows can show that they are narrow, but not wide
            return self.stretched(max(ratios[-1], 1))
        return self.stretched(ratios[rank - 1])

    def stretched(self, factor: float) -> Self:
        margins = tuple(max(float(factor * margin), 1e-9) for margin in self.margins)
        return dataclasses.replace(self, margins=margins)

    def confidence(self, outputs: np.ndarray) -> float:
        return 1.0

    def priors(self, decisions: np.ndarray) -> None:
        return None

    def errors(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Each row's absolute error, in the label's unit."""
        return np.abs(self.decide(outputs.astype(float)) - self.mean - self.scale * truth)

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

    def falls_short(self, outputs: np.ndarray, truth: np.ndarray, level: float) -> bool:
        error = self.errors(outputs, truth).mean()
        return bool(error * (1 - 1.5 / np.sqrt(len(truth))) > level)
