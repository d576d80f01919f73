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
from jaxda.result import ESTIMATED, Estimate, Notice, notice

ONE_CLASS = notice("one_class")
LOPSIDED = notice("lopsided")

#: So many rows that were asked for outweigh any that the user chose badly.
_ENOUGH = 20
#: The range that an unfair sample leaves, where there was no estimate before it.
_UNKNOWN = 0.2
#: The recalibration's means and deviations before any label. A mean of opinions tends to be less
#: sure than it has reason to be. With two classes, the slope and the bias say nearly all.
_OF_TWO = {"likeliest": (0.0, 0.3), "slope": (1.15, 0.55), "bias": (0.0, 0.4)}
_OF_MORE = {"likeliest": (0.0, 0.8), "slope": (1.3, 0.35), "bias": (0.0, 0.25)}
#: For what this leaves out: cross-fitting scores models that are not quite the delivered one.
_WIDENING = 1.1
_MARGIN = 0.01


def encode(output: Classes, typed: np.ndarray, places: Sequence[str]) -> Encoded:
    meant, warnings = typos.corrected(typed, output.labels, places)
    truth, unseen = class_numbers(meant, output.labels)
    return Encoded(truth, truth != MISSING, tuple(unseen), warnings)


def learn(output: Classes, labels: TargetLabels) -> Learned:
    classes = output.with_labels((*output.labels, *labels.unseen))
    flaw = _flaw(labels)
    refinement, cross_fitted = KernelRefinement.fit(
        labels.labelled,
        labels.truth,
        labels.target,
        classes=len(classes),
        layer=labels.layer,
        lopsided=flaw is not None,
        rare=() if labels.aim.rule == "accuracy" else output.rare,
    )
    if flaw == ONE_CLASS and not labels.unseen:
        refinement = refinement.without_effect()
        cross_fitted = widened(labels.labelled.blended, len(classes))
    on_target = labels.predict(refinement)
    classes = labels.aim.with_decisions(classes, on_target)
    recalibration, estimates = _measured(labels, cross_fitted, on_target, classes, flaw)
    figures = recalibration.figures()
    return Learned(refinement, classes, on_target, cross_fitted, estimates, flaw, figures)


def prior_for(probabilities: np.ndarray) -> Recalibration:
    """How far a refined model with these probabilities for the target can be believed.

    The slope turns about the classes' priors. Otherwise a steeper one would make a rare class
    rarer, and with that seem to find more of it.
    """
    classes = probabilities.shape[1]
    prior = Recalibration.independent(classes, **(_OF_TWO if classes == 2 else _OF_MORE))
    pivots = np.log(probabilities.mean(axis=0) + 1e-3)
    turn = np.eye(len(prior.mean))
    turn[2:, 1] = pivots.mean() - pivots
    unchanged = np.eye(len(prior.mean))[1]
    mean = unchanged + turn @ (prior.mean - unchanged)
    return Recalibration(mean, turn @ prior.covariance @ turn.T)


def measure(
    recalibration: Recalibration, others: np.ndarray, output: Classes, metrics: Sequence[str]
) -> dict[str, Estimate]:
    """The estimates for rows whose probabilities are `others`."""
    found = recalibration.estimates(others, output, metrics)
    return {name: _widened(name, estimate) for name, estimate in found.items()}


def _measured(
    labels: TargetLabels,
    cross_fitted: np.ndarray,
    on_target: np.ndarray,
    output: Classes,
    flaw: Notice | None,
) -> tuple[Recalibration, dict[str, Estimate]]:
    """What the labels show of the probabilities, and the estimates that follow."""
    truth = labels.truth
    metrics = *ESTIMATED, labels.aim.metric
    others = labels.unlabelled(on_target)
    prior = prior_for(on_target)
    if len(others) and labels.asked.sum() >= _ENOUGH and _leaves_much_out(labels):
        cross_fitted, truth = cross_fitted[labels.asked], truth[labels.asked]
    posterior = prior.updated(cross_fitted, truth)
    if len(others):
        estimates = measure(posterior, others, output, metrics)
    else:  # they are then for further rows like these
        estimates = measure(posterior, cross_fitted, output, metrics)
        right = int(np.sum(output.decide(cross_fitted) == truth))
        estimates["accuracy"] = wilson(right, len(truth))
    if not flaw:
        return posterior, estimates
    accuracy = _from_unfair_rows(estimates["accuracy"], labels.before)
    return prior, measure(prior, on_target, output, metrics) | {"accuracy": accuracy}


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


def _widened(metric: str, estimate: Estimate) -> Estimate:
    value, low, high = estimate
    low = value + _WIDENING * (low - value) - _MARGIN
    high = value + _WIDENING * (high - value) + _MARGIN
    return Estimate(value, max(low, 0.0), high if metric == "cost" else min(high, 1.0))
