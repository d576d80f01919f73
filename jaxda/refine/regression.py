"""Refining a regressor by a Gaussian process on its residuals, and estimating its error."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from jaxda.data import numeric_labels
from jaxda.ensemble.ensemble import Layer, Outputs
from jaxda.problem.error_model import conformal_margin
from jaxda.problem.regression import Regression, relative_widths
from jaxda.refine.anchors import MOST_ANCHORS, Anchors
from jaxda.refine.labels import Encoded, Learned, TargetLabels
from jaxda.result import Estimate, notice

#: Each kernel's variances that are tried, beside the noise's of 1.
_VARIANCES = ((0.03, 3), (0, 1), (0, 0.3, 3), (0, 0.3, 2))
#: As many of those settings as the frozen model counts for.
_UNCHANGED = 8
_INVERSE_TEMPERATURE = 0.4  # for each row, up to 200
#: Folds times labels. Few labels are cheap to fit again, and can spare only a few at a time.
_FOLD_ROWS = 1250
_FEWEST_FOLDS = 5
#: The most entries of kernel matrices that are inverted at once.
_ENTRIES = 4_000_000
_Z = 1.645
#: Fewer rows can raise the estimate, but neither lower it nor narrow its range.
_FEW = 10
#: Times the spread of the labels, or of the source's. A lost decimal mark does that.
_WILD = 30
_NAMED = 5


class ResidualRefinement(NamedTuple):
    """The correction at a row is a sum over the kernels and the anchors.

    Attributes:
        levels: (2, anchors) each anchor's prediction, and its expected error.
        spread: (2, knots) predictions, and the error that is expected at each, relative to others.
            An error model's column multiplies it.
        scales: the predictions' mean and deviation on the target, and a typical error.
        coefficients: (kernels, anchors).
    """

    layer: Layer
    anchors: Anchors
    levels: np.ndarray
    spread: np.ndarray
    scales: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(
        cls,
        labelled: Outputs,
        truth: np.ndarray,
        target: Outputs,
        *,
        output: Regression,
        layer: Layer,
    ) -> tuple[Self, np.ndarray]:
        """With each row's prediction by a fit that never saw its label.

        Leaving one out is not enough for that, since the label would still help to choose the
        settings, and which other rows count for less. Rows past `MOST_ANCHORS` only measure it.
        """
        labelled, target = labelled.in_float64(), target.in_float64()
        kept = np.sort(np.random.default_rng(0).permutation(len(truth))[:MOST_ANCHORS])
        own = labelled.take(kept)
        usual = output.margin(target.blended).mean()
        noise = output.margin(own.blended) / usual
        residuals = truth[kept] - own.blended[:, 0]
        predictions = target.blended[:, 0]
        scales = predictions.mean(), predictions.std() + 1e-6, np.abs(residuals).mean() + 1e-6
        blank = cls(
            layer=layer,
            anchors=Anchors.fit(own, target),
            levels=np.array([own.blended[:, 0], noise], np.float32),
            spread=np.array([output.knots, np.divide(output.margins, usual)], np.float32),
            scales=np.array(scales, np.float32),
            coefficients=np.zeros(0),
        )
        kernels = np.array(blank._kernels(own))

        coefficients = _coefficients(kernels, residuals, noise)
        fitted = blank._replace(coefficients=coefficients.astype(np.float32))
        cross_fitted = fitted(labelled)
        cross_fitted[kept, 0] = own.blended[:, 0] + _cross_validated(kernels, residuals, noise)
        return fitted, cross_fitted

    def __call__(self, frozen: Outputs) -> Any:
        pairs = zip(self._kernels(frozen), self.coefficients, strict=True)
        correction = sum(kernel @ each[:, None] for kernel, each in pairs)
        # An error model's column stays as it is.
        return frozen.blended + correction * np.eye(1, frozen.blended.shape[1], dtype=np.float32)

    @property
    def classes(self) -> int:
        return 1

    def original(self, output: Regression, members_classes: int) -> Regression:
        return dataclasses.replace(output, knots=tuple(self.spread[0].tolist()))

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in self._fields[2:]}
        return arrays | {"anchors": self.anchors._asdict()}

    @classmethod
    def from_state(cls, layer: Layer, arrays: dict[str, Any]) -> Self:
        return cls(layer, Anchors(**arrays["anchors"]), *(arrays[x] for x in cls._fields[2:]))

    def _expected_error(self, prediction: Any) -> Any:
        """Linear between the knots, as a sum of ramps."""
        xp = prediction.__array_namespace__()
        knots, sizes = self.spread
        ramps = (prediction[:, None] - knots[None, :-1]) / (np.diff(knots)[None] + 1e-9)
        return sizes[0] + xp.clip(ramps, 0, 1) @ np.diff(sizes)

    def _kernels(self, frozen: Outputs) -> list[Any]:
        """For another level and slope; for better members; for a tilt; and for local mistakes."""
        xp = frozen.features.__array_namespace__()
        prediction = frozen.blended[:, 0]
        anchor_predictions, anchor_errors = self.levels
        mean, deviation, typical_error = self.scales
        place, votes = self.anchors.coordinates(frozen)
        linear, distances = self.anchors.compare(place)

        expected = self._expected_error(prediction) * relative_widths(frozen.blended)
        sizes = expected[:, None] * anchor_errors[None]
        slopes = (prediction - mean)[:, None] * (anchor_predictions - mean)[None] / deviation**2
        dissent = votes - votes.mean(axis=1, keepdims=True)
        anchor_dissent = self.anchors.votes - self.anchors.votes.mean(axis=1, keepdims=True)
        alike = xp.exp(-xp.abs(prediction[:, None] - anchor_predictions[None]))
        return [
            (1 + sizes + slopes) / 2,
            dissent @ anchor_dissent.T / typical_error**2,
            sizes * linear,
            sizes * (xp.exp(-distances / 1.5) + 0.3 * alike),
        ]


def encode(output: Regression, typed: np.ndarray, places: Sequence[str]) -> Encoded:
    """A label is left out if it is no number, or wildly far from the others."""
    values = numeric_labels.checked(numeric_labels.parse(typed), places[0], output.unit)
    truth = output.standardize(values)
    usable = np.isfinite(truth)
    middle = 0.0
    if usable.any():
        deviations = (values - output.mean) / output.scale
        low, middle, high = np.quantile(deviations[usable], [0.1, 0.5, 0.9])
        usable &= np.abs(deviations - middle) <= _WILD * max(high - low, 1)

    warnings = []
    left_out = np.flatnonzero(~usable).tolist()
    for at in left_out[:_NAMED]:
        if np.isfinite(truth[at]):
            warnings.append(notice("wild_label", place=places[at], label=typed[at]))
        else:
            warnings.append(notice("no_number", place=places[at], label=typed[at]))
    if len(left_out) > _NAMED:
        warnings.append(notice("more_left_out", count=len(left_out) - _NAMED))
    if abs(middle) > _WILD:
        warnings.append(notice("other_unit", place=places[0]))
    return Encoded(truth, usable, (), tuple(warnings))


def learn(output: Regression, labels: TargetLabels) -> Learned:
    truth = labels.truth
    if output.floor is not None and truth.min() < output.floor - 1e-4:
        output = dataclasses.replace(output, floor=None)
    refinement, cross_fitted = ResidualRefinement.fit(
        labels.labelled, truth, labels.target, output=output, layer=labels.layer
    )
    on_target = labels.predict(refinement)
    output = _following(refinement, output, labels.target)
    ratios = np.abs(cross_fitted[:, 0] - truth) / output.margin(cross_fitted)
    stretch = conformal_margin(ratios)
    if len(truth) < _FEW:  # they can show that the intervals are narrow, but not that they are wide
        stretch = max(ratios.max(), 1)
    output = output.stretched(stretch)

    others = labels.unlabelled(on_target)
    widths = output.widths(others if len(others) else on_target)
    error = measure(output.errors(cross_fitted, truth), output.widths(cross_fitted), widths)
    if len(truth) < _FEW:
        before = labels.before or Estimate(error.value, 0.0, 10 * error.high)
        error = Estimate(
            value=max(before.value, error.value),
            low=min(before.low, error.low),
            high=max(before.high, error.high),
        )
    return Learned(refinement, output, on_target, cross_fitted, {"mae": error})


def measure(errors: np.ndarray, margins: np.ndarray, others: np.ndarray) -> Estimate:
    """The MAE of rows with the margins `others`, from some rows' errors and margins."""
    ratios = errors / margins
    value = float(ratios.mean() * others.mean())
    # Errors are skewed, and a few rows understate how far, so it is never less than a normal's.
    variation = max(ratios.std() / (ratios.mean() + 1e-30), 0.76)
    factor = float(np.exp(1.15 * _Z * variation * np.sqrt(1 / len(ratios) + 1 / len(others))))
    return Estimate(value, value / factor, value * factor)


def _following(refinement: ResidualRefinement, output: Regression, target: Outputs) -> Regression:
    """The errors' sizes went by the frozen predictions, so the knots move with the correction."""
    before = np.sort(target.blended[:, 0])
    after = refinement(target.in_float64())[:, 0]
    ranks = np.searchsorted(before, output.knots) / len(before)
    return dataclasses.replace(output, knots=tuple(np.quantile(after, ranks).tolist()))


def _cross_validated(kernels: np.ndarray, residuals: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Each row's correction, from the rows outside its fold."""
    count = len(residuals)
    corrections = np.zeros(count)
    if count == 1:
        return corrections
    folds = min(max(_FOLD_ROWS // count, _FEWEST_FOLDS), count)
    for number in range(folds):
        inside = np.arange(count) % folds == number
        with_rest = kernels[:, :, ~inside]
        coefficients = _coefficients(with_rest[:, ~inside], residuals[~inside], noise[~inside])
        corrections[inside] = np.einsum("kij,kj->i", with_rest[:, inside], coefficients)
    return corrections


def _coefficients(kernels: np.ndarray, residuals: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(kernels, rows): a mean over the settings, by their leave-one-out errors."""
    settings = np.array([*itertools.product(*_VARIANCES)])
    batches = np.array_split(settings, 1 + len(settings) * kernels[0].size // _ENTRIES)
    fits = [_robust_fit(np.tensordot(x, kernels, 1), residuals, noise) for x in batches]
    weights, misses = map(np.concatenate, zip(*fits, strict=True))
    misses = np.r_[misses, [residuals] * _UNCHANGED]
    errors = np.mean(np.abs(misses) / noise, axis=1) + 1e-9
    shares = special.softmax(-_INVERSE_TEMPERATURE * min(len(residuals), 200) * np.log(errors))
    return settings.T @ (shares[: len(settings), None] * weights)


def _robust_fit(
    kernels: np.ndarray, residuals: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each kernel's coefficients and leave-one-out misses. Far misses then count for less."""
    variances = noise[None] ** 2
    for _ in range(2):
        inverses = np.linalg.inv(kernels + variances[:, None] * np.eye(len(noise)))
        weights = inverses @ residuals
        missed = weights / np.diagonal(inverses, axis1=1, axis2=2)
        sizes = np.abs(missed) / noise
        usual = 1.5 * np.median(sizes, axis=1, keepdims=True) + 1e-12
        variances = noise**2 * np.maximum(sizes / usual, 1) ** 1.5
    return weights, missed
