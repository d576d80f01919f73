"""An amount for each row, with an interval. Models see it standardised, as their one output."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxda.problem.outputs import Classes

COVERAGE = 0.9
_KNOTS, _ROWS_OF_A_KNOT = 5, 30


class Errors(NamedTuple):
    """In the label's own unit. `mean_baseline` is the MAE of always giving these rows' mean."""

    mae: float
    rmse: float
    r2: float | None
    coverage: float
    interval_width: float
    mean_baseline: float


@dataclasses.dataclass(frozen=True)
class Quantity:
    """All but `mean` and `scale` are standardised.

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

    labels: ClassVar[tuple[()]] = ()
    task: ClassVar[str] = "regression"
    main: ClassVar[str] = "mae"
    score_names: ClassVar[tuple[str, ...]] = Errors._fields

    @classmethod
    def of(cls, values: np.ndarray, unit: str = "") -> Self:
        mean, scale = float(values.mean()), float(values.std()) or 1.0
        piles_up = values.min() >= 0 and np.quantile(values, 0.1) < scale / 2
        return cls(mean, scale, -mean / scale if piles_up else None, unit=unit)

    def __len__(self) -> int:
        return 1

    def encode(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).astype(np.float32)

    def decide(self, raw: Any) -> Any:
        """The predictions, from a NumPy or a JAX array of shape (rows, 1)."""
        xp = raw.__array_namespace__()
        found = raw[:, 0] if self.floor is None else xp.maximum(raw[:, 0], self.floor)
        return self.mean + self.scale * found

    def margin(self, raw: np.ndarray) -> np.ndarray:
        return np.interp(raw[:, 0], self.knots, self.margins)

    def present(self, raw: np.ndarray) -> np.ndarray:
        """(rows, 3): the prediction, and the ends of its 90% interval."""
        raw, margin = raw.astype(float), self.margin(raw)[:, None]
        return np.stack([self.decide(x) for x in (raw, raw - margin, raw + margin)], axis=1)

    def shaped_by(self, raw: np.ndarray, truth: np.ndarray) -> Self:
        """With intervals that follow the size of these errors, and hold 90% of them."""
        errors = np.abs(raw[:, 0] - truth)
        count = int(np.clip(len(truth) // _ROWS_OF_A_KNOT, 1, _KNOTS))
        groups = np.array_split(np.argsort(raw[:, 0], kind="stable"), count)
        knots = tuple(float(raw[rows].mean()) for rows in groups)
        sizes = tuple(float(errors[rows].mean() + errors.mean() / 10 + 1e-9) for rows in groups)
        return dataclasses.replace(self, knots=knots, margins=sizes).holding(raw, truth)

    def holding(self, raw: np.ndarray, truth: np.ndarray, coverage: float = COVERAGE) -> Self:
        """With the intervals stretched to hold so many such rows (split conformal prediction)."""
        ratios = np.sort(np.abs(raw[:, 0] - truth) / self.margin(raw))
        rank = int(np.ceil(coverage * (len(ratios) + 1)))
        # Too few rows can show that an interval is too narrow, but not that it is too wide.
        return self.stretched(ratios[rank - 1] if rank <= len(ratios) else max(ratios[-1], 1))

    def stretched(self, factor: float) -> Self:
        margins = tuple(max(float(factor * margin), 1e-9) for margin in self.margins)
        return dataclasses.replace(self, margins=margins)

    def errors(self, raw: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Each row's absolute error, in the label's unit."""
        return np.abs(self.decide(raw.astype(float)) - self.mean - self.scale * truth)

    def score(self, raw: np.ndarray, truth: np.ndarray, unseen: Sequence[Any] = ()) -> Errors:
        values, errors = self.mean + self.scale * truth.astype(float), self.errors(raw, truth)
        _, low, high = self.present(raw).T
        slack = 1e-6 * self.scale  # the truth has been in float32
        return Errors(
            mae=float(errors.mean()),
            rmse=float(np.sqrt(np.mean(errors**2))),
            r2=float(1 - np.mean(errors**2) / values.var()) if np.ptp(truth) else None,
            coverage=float(np.mean((low - slack <= values) & (values <= high + slack))),
            interval_width=float(np.mean(high - low)),
            mean_baseline=float(np.abs(values - values.mean()).mean()),
        )

    def metric(self, name: str, raw: np.ndarray, truth: np.ndarray) -> float | None:
        return getattr(self.score(raw, truth), name)


Output = Classes | Quantity
