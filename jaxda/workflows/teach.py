"""Lets labelled target rows correct a finished model, and measure it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.assess import measurement, refining, sampling, verdict
from jaxda.assess.decisions import Aim
from jaxda.assess.estimate import Estimate, measure
from jaxda.data import keys, slips, split
from jaxda.data.dataset import Rows
from jaxda.data.labels import class_numbers
from jaxda.errors import InputError
from jaxda.predictor.member import Ensemble, Member
from jaxda.problem.outputs import Classes
from jaxda.problem.problem import Labelled
from jaxda.problem.refinement import Sight, widened
from jaxda.store import tensors
from jaxda.workflows import scoring, survey
from jaxda.workflows.deliver import Product

_SEEN = 3000
#: So many rows that were asked for outweigh any that the user chose badly.
_ENOUGH = 20
#: The range that an unfair sample leaves, where there was no estimate before it.
_UNKNOWN = 0.2


class Lesson(NamedTuple):
    """Labelled rows, with their class numbers among the frozen model's.

    Attributes:
        numbers: their places in the target, and −1 for a row from elsewhere.
        asked: which of them jaxda chose.
        origin: what `selected_by` says of them.
        skipped: some rows that were asked for have no label.
    """

    data: Labelled
    numbers: np.ndarray
    asked: np.ndarray
    origin: str
    skipped: bool = False

    @classmethod
    def of(
        cls,
        output: Classes,
        rows: Rows,
        typed: np.ndarray,
        places: Sequence[str],
        numbers: np.ndarray,
        asked: np.ndarray,
        skipped: bool,
    ) -> "Lesson":
        """From labels as people typed them, and where they did."""
        labels = slips.meant(typed, output.labels, places)
        if not (kept := np.flatnonzero([label is not None for label in labels])).size:
            raise InputError(f"{places[0]}: no label can be used")
        classes, unseen = class_numbers(labels[kept], output.labels)
        data = Labelled(split.select(rows, kept), classes, tuple(unseen))
        origin = f"{len(kept):,} labelled target row{'s' * (len(kept) > 1)}"
        return cls(data, numbers[kept], asked[kept], origin, skipped)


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
    frozen, data = product.predictor.unrefined(), lesson.data
    model = _joined(frozen.model, candidates)
    layer = frozen.layer_for(target)
    seen = model.sight(split.select(target, split.affordable(target, _SEEN)), layer)
    parts = [model.sight(batch, layer) for batch in split.batches_of(data.rows)]
    own = Sight(*map(np.concatenate, zip(*parts, strict=True)))
    classes = Classes((*frozen.labels, *data.unseen))
    flaw = _flaw(lesson, own, seen)
    refinement, cross_fitted = refining.fit(own, data.labels, seen, len(classes), layer, bool(flaw))
    if flaw == verdict.ONE_CLASS and not data.unseen:
        refinement = refinement._replace(weights=np.eye(len(refinement.weights), dtype="f4")[0])
        cross_fitted = widened(own.blended, len(classes))
    model = dataclasses.replace(model, refinement=refinement)
    probabilities = model.probabilities(target, "target")

    aim = Aim.of(classes, method.get("metric", "accuracy"), method.get("costs", {}))
    output = aim.output_for(probabilities)
    unlabelled = np.setdiff1d(np.arange(len(probabilities)), lesson.numbers)
    fair = (
        lesson.asked
        if lesson.asked.sum() >= _ENOUGH and _leaves_much_out(lesson, own, seen)
        else ...
    )
    if unlabelled.size:
        measured = cross_fitted[fair], data.labels[fair], probabilities[unlabelled]
        estimates = measurement.measure(*measured, output, aim.metric)
    else:
        right = output.decide(cross_fitted) == data.labels
        estimates = {"accuracy": measure(int(right.sum()), len(right))}
    results = _without_superseded(product.results)
    if flaw:
        estimates = {"accuracy": _unfair(estimates["accuracy"], results)}
    predictor = dataclasses.replace(frozen, output=output, model=model)
    if remaining := scored and _remaining(scored, data, output):
        scored = remaining
    elif scored:
        scored = scored.among(frozen.labels, output.labels)
        results["warnings"].append("labels: all the scored rows were learned from, so they flatter")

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
        "selected_by": f"{lesson.origin} ({aim.metric})",
        "labelled_rows": checked.rows,
        "validation_accuracy": output.metric("accuracy", cross_fitted, data.labels),
        "verdict": verdict.labelled(checked, estimates, aim.metric, results)._asdict(),
        **scoring.estimates(estimates, results, candidates, target, probabilities),
    }
    if "candidates" in results:
        each = results["candidates"]
        results["candidates"] = [x | {"validation_score": scores.get(x["name"])} for x in each]
    results |= scoring.on_target(results, predictor, candidates, target, probabilities, scored)
    results |= scoring.label_free(frozen, scored)
    results |= _shares(results, output, probabilities, len(frozen.labels), flaw)
    results["warnings"] += [verdict.unfair(flaw)] if flaw else []

    found = None
    if predictor.reference:
        found, _ = survey.of_rows(predictor, target, probabilities)
    return Product(predictor, results, probabilities, found, lesson.numbers).with_standing()


def of_choice(lesson: Lesson, product: Product) -> list[str]:
    """A warning of rows that the user chose, unless the results have a graver one."""
    is_whole = np.sum(lesson.numbers >= 0) == len(product.probabilities)
    if is_whole or lesson.asked.all():
        return []
    if any("no fair sample" in warning for warning in product.results["warnings"]):
        return []
    own, every = np.sum(~lesson.asked), len(lesson.asked)
    return [
        f"labels: {own:,} of the {every:,} rows are not from this run's sheets, so they may not "
        "be a fair sample, and the estimate may be off by more than its range"
    ]


def _joined(model: Ensemble, candidates: Mapping[str, Member]) -> Ensemble:
    """With the candidates that it left out, at no weight, since labels may speak for them."""

    def identity(member: Member) -> str:
        return tensors.digest({"own": member.variables, "scaler": member.scaler.statistics})

    known = {*map(identity, model.members)}
    others = [member for member in candidates.values() if identity(member) not in known]
    count = len(model.members)
    weights = (*(model.weights or [1 / count] * count), *[0.0] * len(others))
    members, networks = (*model.members, *others), model.networks or count
    return dataclasses.replace(model, members=members, weights=weights, networks=networks)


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


def _without_superseded(results: dict[str, Any]) -> dict[str, Any]:
    kept = [
        warning for warning in results["warnings"] if not warning.startswith(verdict.OF_A_MODEL)
    ]
    value = results.get("estimated_target_accuracy")
    before = None if value is None else [value, *results["estimated_range"]]
    return {"label_free_estimate": before} | results | {"warnings": kept}


def _remaining(scored: Labelled, data: Labelled, output: Classes) -> Labelled | None:
    """Those that were not learned from, numbered among the output's classes."""
    taught = keys.locate(keys.row_keys(data.rows), keys.row_keys(scored.rows))
    rest = scored.where(~np.isin(np.arange(len(scored.labels)), taught))
    return rest and rest.among(output.labels[: len(output) - len(data.unseen)], output.labels)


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
