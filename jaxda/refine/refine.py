"""Lets labelled target rows correct a frozen model, and measure it."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.ensemble.blend import widened
from jaxda.ensemble.ensemble import Ensemble, Outputs, Refinement
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.problem.classes import Classes
from jaxda.problem.decisions import Aim
from jaxda.problem.output import Output
from jaxda.problem.problem import Problem
from jaxda.refine import classification, regression
from jaxda.refine.answers import ELSEWHERE, Answer
from jaxda.refine.labels import Encoded, Learned, TargetLabels
from jaxda.result import Notices, Result, TaskName, Verdict, notice

_TARGET_SAMPLE = 3000


class _Task(NamedTuple):
    """All that differs between classes and regression."""

    encode: Callable[[Any, np.ndarray, Sequence[str]], Encoded]
    learn: Callable[[Any, TargetLabels], Learned]


_TASKS: dict[TaskName, _Task] = {
    "classification": _Task(classification.encode, classification.learn),
    "regression": _Task(regression.encode, regression.learn),
}


class Refined(NamedTuple):
    """A refined model, and the earlier result as the labels have changed it.

    Attributes:
        on_target: its outputs for the whole target.
        rows, numbers: the rows that it learned from, and their places in the target.
    """

    model: Ensemble
    output: Output
    on_target: np.ndarray
    result: Result
    rows: Rows
    numbers: np.ndarray


def refine(
    frozen: Ensemble,
    output: Output,
    answers: Sequence[Answer],
    *,
    problem: Problem,
    candidates: Mapping[str, Member],
    asked: Collection[int],
    aim: Aim,
    result: Result,
    warnings: Notices = (),
) -> Refined:
    """It starts from the frozen model, so `answers` must hold the earlier labels too.

    Args:
        problem: it has the target's rows.
        asked: the target rows that jaxda has asked labels for.
        result: the run's so far.
        warnings: those that arose as the answers were read.
    """
    task, target = _TASKS[output.task], problem.target
    typed = np.array([answer.label for answer in answers], object)
    encoded = task.encode(output, typed, [answer.place for answer in answers])
    if not encoded.usable.any():
        raise InputError(f"{answers[0].place}: no label can be used, such as {typed[0]!r}")
    usable = [
        answer for answer, is_usable in zip(answers, encoded.usable, strict=True) if is_usable
    ]
    rows = split.stacked([answer.row for answer in usable])
    numbers = np.array([answer.number for answer in usable])

    model = frozen.including(candidates.values())
    layer = frozen.layer_for(target, problem.inputs)

    def predict(refinement: Refinement) -> np.ndarray:
        return dataclasses.replace(model, refinement=refinement).probabilities(target, "target")

    labels = TargetLabels(
        truth=encoded.truth[encoded.usable],
        unseen=encoded.unseen,
        numbers=numbers,
        asked=np.isin(numbers, [*asked]),
        skipped=bool({*asked} - {answer.number for answer in answers}),
        labelled=Outputs.concatenate(model.outputs(x, layer) for x in split.batches_of(rows)),
        target=model.outputs(split.select(target, split.affordable(target, _TARGET_SAMPLE)), layer),
        layer=layer,
        aim=aim,
        before=result.label_free_estimate if result.labelled_rows else result.estimate,
        predict=predict,
    )
    learned = task.learn(output, labels)
    votes = {name: member.probabilities(rows, "target") for name, member in candidates.items()}
    result = _with_scores(result, learned, labels, votes, model)
    result = dataclasses.replace(
        _with_priors(result, learned, known=len(output)),
        selected_by=notice("labelled_rows", rows=len(numbers), metric=aim.metric),
        labelled_rows=len(numbers),
        estimates=learned.estimates,
        label_free_estimate=labels.before,
        model_warnings=warnings + encoded.warnings + _of_the_sample(learned, labels),
    )
    model = dataclasses.replace(model, refinement=learned.refinement)
    return Refined(model, learned.output, learned.on_target, result, rows, numbers)


def _with_scores(
    result: Result,
    learned: Learned,
    labels: TargetLabels,
    votes: Mapping[str, np.ndarray],
    model: Ensemble,
) -> Result:
    """Scores every model on the labelled rows. `votes` are the candidates' outputs for them."""
    output, selection = learned.output, result.selection

    def score(outputs: np.ndarray | None) -> float | None:
        if outputs is None:
            return None
        return labels.aim.score(output, widened(outputs, len(output)), labels.truth)

    baseline = None
    if selection:
        baseline = score(model.baseline(selection.baseline, votes))
        candidates = tuple(
            dataclasses.replace(each, validation_score=score(votes.get(each.name)))
            for each in selection.candidates
        )
        selection = dataclasses.replace(selection, candidates=candidates)
    refined, frozen = score(learned.cross_fitted), score(labels.labelled.blended)
    return dataclasses.replace(
        result,
        selection=selection,
        verdict=_verdict(learned, labels, refined=refined, frozen=frozen, baseline=baseline),
        validation_score=output.metric(output.main, learned.cross_fitted, labels.truth),
    )


def _verdict(
    learned: Learned,
    labels: TargetLabels,
    *,
    refined: float | None,
    frozen: float | None,
    baseline: float | None,
) -> Verdict:
    """From three models' scores on the labelled rows. Without a baseline, `frozen` is to beat."""
    rows, metric = len(labels.truth), labels.aim.metric
    outcome = [notice("learned", rows=rows)]
    helped = False
    if rows > 1 and refined is not None and frozen is not None:
        helped = learned.output.beats(refined, frozen if baseline is None else baseline)
        outcome.append(notice("cross_fitted", metric=metric, refined=refined, frozen=frozen))
        if baseline is not None:
            outcome.append(notice("baseline_on_labels", score=baseline))
        if labels.asked.any():
            outcome.append(notice("picked_hard"))

    remarks = tuple(
        notice("estimated_metric", metric=name, **estimate._asdict())
        for name, estimate in learned.estimates.items()
        if name != learned.output.main
    )
    if learned.flaw:
        trust = notice("trust_unfair_rows")
    elif labels.asked.all():
        trust = notice("trust_asked_rows")
    else:
        trust = notice("trust_chosen_rows")
    return Verdict("helped" if helped else "unclear", tuple(outcome), remarks, (trust,))


def _with_priors(result: Result, learned: Learned, known: int) -> Result:
    """What the labels have shown of the classes' priors. The source has `known` classes."""
    output = learned.output
    if not isinstance(output, Classes):
        return result
    priors = learned.on_target.mean(axis=0)
    new_classes = float(priors[known:].sum())
    if learned.flaw == classification.LOPSIDED:  # the rows may have missed them
        new_classes = max(new_classes, result.unfamiliar_share or 0)
    result = dataclasses.replace(result, unfamiliar_share=new_classes)
    if not result.source_shares:
        return result
    source = np.array([result.source_shares.get(str(label), 0.0) for label in output.labels])
    return dataclasses.replace(result, label_shift=output.label_shift(source, priors))


def _of_the_sample(learned: Learned, labels: TargetLabels) -> Notices:
    """A warning, if the rows may be no fair sample of the target."""
    if learned.flaw:
        return (learned.flaw,)
    is_whole = np.sum(labels.numbers != ELSEWHERE) == len(learned.on_target)
    if is_whole or labels.asked.all():
        return ()
    return (notice("chosen_rows", chosen=int(np.sum(~labels.asked)), rows=len(labels.asked)),)
