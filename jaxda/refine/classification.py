"""Refining a classifier, and estimating its score on the rows that nobody labelled.

The labels show how far its cross-fitted probabilities can be believed. Labels for the other rows
are then drawn many times, and scored. Since that goes by each row's probabilities, it does not
matter that unsure rows were likelier to be labelled.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import optimize, special

from jaxda.data.labels import MISSING, class_numbers
from jaxda.ensemble.blend import logits_of, widened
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
_DRAWS = 400
_DRAWN_VALUES = 20_000
#: Before any label, the means and deviations of what is added to the likeliest class's logit, and
#: of the logits' factor. A mean of opinions tends to be less sure than it has reason to be.
_PRIOR_MEANS = (0.0, 1.3)
_PRIOR_DEVIATIONS = (0.8, 0.35)
_CLASS_BIAS_DEVIATION = 0.25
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
    random = np.random.default_rng(0)
    others = random.permutation(others)[: max(_DRAWN_VALUES // len(output), 500)]
    drawn = np.array([*_possible_labels(cross_fitted, truth, others, random)])
    estimates = {"accuracy": _interval(np.mean(output.decide(others) == drawn, axis=1))}
    if metric != "accuracy":
        scores = (output.metric(metric, others, labels) for labels in drawn[: _DRAWS // 4])
        if defined := [score for score in scores if score is not None]:
            estimates[metric] = _interval(np.array(defined))
    return estimates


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


def _interval(scores: np.ndarray) -> Estimate:
    low, value, high = np.quantile(scores, [0.05, 0.5, 0.95]).tolist()
    low = value + _WIDENING * (low - value) - _MARGIN
    high = value + _WIDENING * (high - value) + _MARGIN
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def _possible_labels(
    cross_fitted: np.ndarray, truth: np.ndarray, others: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each is drawn under its own recalibration, from Laplace's approximation of the posterior."""
    classes = others.shape[1]
    one_hot = np.eye(classes)[truth]
    terms = _terms(cross_fitted)
    prior = np.r_[_PRIOR_MEANS, [0] * classes]
    precision = np.r_[_PRIOR_DEVIATIONS, [_CLASS_BIAS_DEVIATION] * classes] ** -2.0

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        found = _recalibrated(terms, theta)
        pull = precision * (theta - prior)
        errors = found - one_hot
        slopes = np.r_[np.einsum("ic,ict->t", errors, terms), errors.sum(axis=0)]
        log_likelihood = np.sum(np.log(found[one_hot > 0] + 1e-300))
        return pull @ (theta - prior) / 2 - log_likelihood, slopes + pull

    mode = optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x
    covariance = np.linalg.inv(_curvature(terms, _recalibrated(terms, mode)) + np.diag(precision))
    other_terms = _terms(others)
    for theta in random.multivariate_normal(mode, covariance, _DRAWS, method="cholesky"):
        bounds = _recalibrated(other_terms, theta).cumsum(axis=1)[:, :-1]
        yield np.sum(bounds < random.random((len(others), 1)), axis=1)


def _terms(probabilities: np.ndarray) -> np.ndarray:
    """(rows, classes, 2): whether the class is the likeliest, and its logit."""
    likeliest = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1, keepdims=True)
    return np.stack([likeliest, logits_of(probabilities)], axis=2).astype(float)


def _recalibrated(terms: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return special.softmax(terms @ theta[:2] + theta[2:], axis=1)


def _curvature(terms: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The summed covariance of the label's terms and of each class's indicator."""
    weighted = probabilities[:, :, None] * terms
    means = np.c_[weighted.sum(axis=1), probabilities]
    mixed = weighted.sum(axis=0)
    own = np.einsum("ics,ict->st", weighted, terms)
    moments = np.block([[own, mixed.T], [mixed, np.diag(probabilities.sum(axis=0))]])
    return moments - means.T @ means
