"""Refining a classifier, and estimating its score on the rows that nobody labelled.

The labels show how far its cross-fitted probabilities can be believed, which gives the estimates.
"""

from collections.abc import Sequence

import numpy as np

from jaxda.data.labels import MISSING, class_numbers
from jaxda.ensemble.blend import widened
from jaxda.ensemble.recalibration import Recalibration
from jaxda.problem.classes import Classes, wilson
from jaxda.refine import sampling, typos
from jaxda.refine.kernels import KernelRefinement
from jaxda.refine.labels import Encoded, Learned, TargetLabels
from jaxda.result import Estimate, Notice, notice

ONE_CLASS = notice("one_class")
LOPSIDED = notice("lopsided")

#: So many rows that were asked for outweigh any that the user chose badly.
_ENOUGH = 20
#: The range that an unfair sample leaves, where there was no estimate before it.
_UNKNOWN = 0.2
#: The recalibration's means and deviations before any label. A mean of opinions tends to be less
#: sure than it has reason to be.
_LIKELIEST = (0.0, 0.8)
_SLOPE = (1.3, 0.35)
_CLASS_BIAS = (0.0, 0.25)
#: For what this leaves out: cross-fitting scores models that are not quite the delivered one.
_WIDENING = 1.1
_MARGIN = 0.01


def encode(output: Classes, typed: np.ndarray, places: Sequence[str]) -> Encoded:
    meant, warnings = typos.corrected(typed, output.labels, places)
    truth, unseen = class_numbers(meant, output.labels)
    return Encoded(truth, truth != MISSING, tuple(unseen), warnings)


def learn(output: Classes, labels: TargetLabels) -> Learned:
    classes = Classes((*output.labels, *labels.unseen))
    flaw = _flaw(labels)
    refinement, cross_fitted = KernelRefinement.fit(
        labels.labelled,
        labels.truth,
        labels.target,
        classes=len(classes),
        layer=labels.layer,
        lopsided=flaw is not None,
    )
    if flaw == ONE_CLASS and not labels.unseen:
        refinement = refinement.without_effect()
        cross_fitted = widened(labels.labelled.blended, len(classes))
    on_target = labels.predict(refinement)
    classes = labels.aim.with_decisions(classes, on_target)
    estimates = _estimates(labels, cross_fitted, on_target, classes)
    if flaw:
        estimates = {"accuracy": _from_unfair_rows(estimates["accuracy"], labels.before)}
    return Learned(refinement, classes, on_target, cross_fitted, estimates, flaw)


def measure(
    cross_fitted: np.ndarray, truth: np.ndarray, others: np.ndarray, output: Classes, metric: str
) -> dict[str, Estimate]:
    """The accuracy and the metric, for rows whose probabilities are `others`."""
    prior = Recalibration.independent(
        len(output), likeliest=_LIKELIEST, slope=_SLOPE, bias=_CLASS_BIAS
    )
    found = prior.updated(cross_fitted, truth).estimates(others, output, ["accuracy", metric])
    return {name: _widened(estimate) for name, estimate in found.items()}


def _estimates(
    labels: TargetLabels, cross_fitted: np.ndarray, on_target: np.ndarray, output: Classes
) -> dict[str, Estimate]:
    truth = labels.truth
    others = labels.unlabelled(on_target)
    if not len(others):
        return {"accuracy": wilson(int(np.sum(output.decide(cross_fitted) == truth)), len(truth))}
    if labels.asked.sum() >= _ENOUGH and _leaves_much_out(labels):
        cross_fitted, truth = cross_fitted[labels.asked], truth[labels.asked]
    return measure(cross_fitted, truth, others, output, labels.aim.metric)


def _flaw(labels: TargetLabels) -> Notice | None:
    """Why the rows are plainly no fair sample, if they are not."""
    first = labels.truth[0]
    expected = np.mean(labels.target.blended.argmax(axis=1) == first)
    is_odd = np.all(labels.truth == first) and max(expected, 0.5) ** len(labels.truth) < 0.01
    # A whole sheet of one class is news about the target. A part may be only the ticked rows.
    if is_odd and (labels.skipped or not labels.asked.any()):
        return ONE_CLASS
    if labels.asked.sum() < _ENOUGH and _leaves_much_out(labels):
        return LOPSIDED
    return None


def _leaves_much_out(labels: TargetLabels) -> bool:
    """Of the rows that the user chose, if they are many."""
    chosen = ~labels.asked
    if chosen.mean() <= 0.3:
        return False
    return sampling.is_lopsided(labels.labelled.blended[chosen], labels.target.blended)


def _from_unfair_rows(measured: Estimate, before: Estimate | None) -> Estimate:
    """Such rows narrow nothing, so the estimate stays near what it was without them."""
    value = measured.value
    before = before or Estimate(value, value - _UNKNOWN, value + _UNKNOWN)
    low = max(min(measured.low, before.low), 0.0)
    high = min(max(measured.high, before.high), 1.0)
    return Estimate((value + before.value) / 2, low, high)


def _widened(estimate: Estimate) -> Estimate:
    value, low, high = estimate
    low = value + _WIDENING * (low - value) - _MARGIN
    high = value + _WIDENING * (high - value) + _MARGIN
    return Estimate(value, max(low, 0.0), min(high, 1.0))
