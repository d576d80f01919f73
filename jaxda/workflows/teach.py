"""Lets labelled target rows correct a finished model, and measure it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxda.assess import measurement, refining, sampling, verdict
from jaxda.assess.decisions import Aim
from jaxda.assess.estimate import Estimate, measure
from jaxda.data.dataset import Rows
from jaxda.predictor.member import Member
from jaxda.problem.outputs import Classes
from jaxda.problem.problem import Labelled
from jaxda.problem.quantity import Quantity
from jaxda.problem.refinement import Sight, widened
from jaxda.workflows import scoring
from jaxda.workflows.deliver import Product
from jaxda.workflows.lesson import Lesson, Setting
from jaxda.workflows.teach_quantity import teach_quantity

#: So many rows that were asked for outweigh any that the user chose badly.
_ENOUGH = 20
#: The range that an unfair sample leaves, where there was no estimate before it.
_UNKNOWN = 0.2


def teach(
    product: Product,
    lesson: Lesson,
    candidates: Mapping[str, Member],
    target: Rows,
    scored: Labelled | None,
    method: Mapping[str, Any],
) -> Product:
    """Starts from the frozen model, so `lesson` must hold any earlier labels too.

    Args:
        scored: labels that only score the result, numbered as the lesson's are.
        method: the config's table, for its metric and costs.
    """
    if isinstance(product.predictor.output, Quantity):
        return teach_quantity(product, lesson, candidates, target, scored)
    setting, data = Setting.of(product, lesson, candidates, target), lesson.data
    frozen, own, seen, results = setting.frozen, setting.own, setting.seen, setting.results
    classes = Classes((*frozen.labels, *data.unseen))
    flaw = _flaw(lesson, own, seen)
    refinement, cross_fitted = refining.fit(
        own, data.labels, seen, len(classes), setting.layer, bool(flaw)
    )
    if flaw == verdict.ONE_CLASS and not data.unseen:
        refinement = refinement._replace(weights=np.eye(len(refinement.weights), dtype="f4")[0])
        cross_fitted = widened(own.blended, len(classes))
    model = dataclasses.replace(setting.model, refinement=refinement)
    probabilities = model.probabilities(target, "target")

    aim = Aim.of(classes, method.get("metric", "accuracy"), method.get("costs", {}))
    output = aim.output_for(probabilities)
    estimates = _estimates(setting, cross_fitted, probabilities, output, aim.metric)
    if flaw:
        estimates = {"accuracy": _unfair(estimates["accuracy"], results)}
    predictor = dataclasses.replace(frozen, output=output, model=model)

    on_own = {name: x.probabilities(data.rows, "target") for name, x in candidates.items()}
    scores = {name: _score(aim, output, x, data) for name, x in on_own.items()}
    checked = verdict.Checked(
        rows=len(data.labels),
        asked=int(lesson.asked.sum()),
        delivered=_score(aim, output, cross_fitted, data),
        before=_score(aim, output, own.blended, data),
        baseline=_score(aim, output, scoring.baseline(results, model, on_own, own.blended), data),
        flaw=flaw,
    )
    results |= {
        "validation_accuracy": output.metric("accuracy", cross_fitted, data.labels),
        "verdict": verdict.labelled(checked, estimates, aim.metric, results)._asdict(),
        **scoring.estimates(estimates, results, output, candidates, target, probabilities),
        **_shares(results, output, probabilities, len(frozen.labels), flaw),
    }
    product = setting.concluded(predictor, probabilities, scores, scored)
    product.results["warnings"] += [verdict.unfair(flaw)] if flaw else []
    return product


def _estimates(
    setting: Setting, cross_fitted: np.ndarray, on_target: np.ndarray, output: Classes, metric: str
) -> dict[str, Estimate]:
    lesson, labels = setting.lesson, setting.lesson.data.labels
    others = np.delete(on_target, lesson.numbers[lesson.numbers >= 0], axis=0)
    if not len(others):
        return {
            "accuracy": measure(int(np.sum(output.decide(cross_fitted) == labels)), len(labels))
        }
    if lesson.asked.sum() >= _ENOUGH and _leaves_much_out(lesson, setting.own, setting.seen):
        cross_fitted, labels = cross_fitted[lesson.asked], labels[lesson.asked]
    return measurement.measure(cross_fitted, labels, others, output, metric)


def _flaw(lesson: Lesson, own: Sight, seen: Sight) -> str | None:
    """Why the rows are plainly no fair sample, if they are not."""
    labels = lesson.data.labels
    expected = np.mean(seen.blended.argmax(axis=1) == labels[0])
    is_odd = np.all(labels == labels[0]) and max(expected, 0.5) ** len(labels) < 0.01
    # A whole sheet of one class is news about the target. A part may be only the ticked rows.
    if is_odd and (lesson.skipped or not lesson.asked.any()):
        return verdict.ONE_CLASS
    if lesson.asked.sum() < _ENOUGH and _leaves_much_out(lesson, own, seen):
        return verdict.LOPSIDED
    return None


def _leaves_much_out(lesson: Lesson, own: Sight, seen: Sight) -> bool:
    """Of the rows that the user chose, if they are many."""
    chosen = ~lesson.asked
    return chosen.mean() > 0.3 and sampling.is_lopsided(own.blended[chosen], seen.blended)


def _unfair(estimate: Estimate, results: dict[str, Any]) -> Estimate:
    """Such rows narrow nothing, so the estimate stays near what it was without them."""
    value, low, high = estimate
    before = results["label_free_estimate"] or (value, value - _UNKNOWN, value + _UNKNOWN)
    low, high = max(min(low, before[1]), 0.0), min(max(high, before[2]), 1.0)
    return Estimate((value + before[0]) / 2, low, high)


def _score(aim: Aim, output: Classes, probabilities: np.ndarray, data: Labelled) -> float | None:
    probabilities = widened(probabilities, len(output))
    if aim.costs is not None and aim.metric == "accuracy":
        right = output.decide(probabilities) == data.labels
        return float(np.average(right, weights=aim.costs[data.labels]))
    return output.metric(aim.metric, probabilities, data.labels)


def _shares(
    results: dict[str, Any], output: Classes, on_target: np.ndarray, known: int, flaw: str | None
) -> dict[str, Any]:
    """What the labels have shown of the classes' shares."""
    shares = on_target.mean(axis=0)
    found: dict[str, Any] = {"unfamiliar_share": float(shares[known:].sum())}
    if flaw == verdict.LOPSIDED:
        found["unfamiliar_share"] = max(
            found["unfamiliar_share"], results.get("unfamiliar_share") or 0
        )
    if source := results.get("source_shares"):
        prior = np.array([source.get(str(label), 0.0) for label in output.labels])
        found["label_shift"] = verdict.label_shift(shares, prior, output)._asdict()
    return found
