"""Lets labelled target rows correct a frozen model, and measure it.

A label goes through these steps:

1. `sheet` reads it from the file, and `matching` finds its row, which makes it an `Answer`.
2. `typos` or `amounts` settles what was meant, and it is encoded as the model's outputs are.
3. `classification` or `regression` fits the correction, and estimates its score.
"""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.data import keys, numeric_labels, split
from jaxda.data.dataset import Rows
from jaxda.ensemble.blend import widened
from jaxda.ensemble.ensemble import Ensemble, Outputs, Refinement
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.problem.classes import Classes
from jaxda.problem.decisions import Aim
from jaxda.problem.output import Output
from jaxda.problem.problem import Problem
from jaxda.refine import amounts, classification, copies, matching, regression
from jaxda.refine.answers import Answer
from jaxda.refine.labels import Encoded, Learned, TargetLabels
from jaxda.refine.matching import ELSEWHERE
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
        rows: those that it learned from.
    """

    model: Ensemble
    output: Output
    on_target: np.ndarray
    result: Result
    rows: Rows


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
    target = problem.target
    encoded = _encoded(answers, frozen, output)
    usable = [*itertools.compress(answers, encoded.usable)]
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
        row_keys=keys.row_keys(target),
        shared=result.overlap.target,
        labelled=Outputs.concatenate(model.outputs(x, layer) for x in split.batches_of(rows)),
        target=model.outputs(split.select(target, split.affordable(target, _TARGET_SAMPLE)), layer),
        layer=layer,
        aim=aim,
        before=result.label_free_estimate if result.labelled_rows else result.estimate,
        predict=predict,
    )
    _check_ids(usable, labels, output)
    learned = copies.allowed_for(_TASKS[output.task].learn(output, labels), labels)
    votes = {name: member.probabilities(rows, "target") for name, member in candidates.items()}
    result = _with_scores(result, learned, labels, votes, model)
    result = dataclasses.replace(
        _with_priors(result, learned, known=len(output)),
        selected_by=notice("labelled_rows", rows=len(numbers), metric=aim.metric),
        labelled_rows=len(numbers),
        estimates=learned.estimates,
        recalibration=learned.recalibration,
        label_free_estimate=labels.before,
        model_warnings=warnings + encoded.warnings + _of_the_sample(learned, labels),
    )
    model = dataclasses.replace(model, refinement=learned.refinement)
    return Refined(model, learned.output, learned.on_target, result, rows)


def _encoded(answers: Sequence[Answer], frozen: Ensemble, output: Output) -> Encoded:
    """The labels as they were meant, and as `output` has them. Some must be usable."""
    typed = np.array([answer.label for answer in answers], object)
    places = [answer.place for answer in answers]
    kept = np.ones(len(answers), bool)
    warnings: Notices = ()
    if output.task == "regression":
        rows = split.stacked([answer.row for answer in answers])
        intervals = output.present(frozen.probabilities(rows, "target"))
        kept, warnings = amounts.meant(numeric_labels.parse(typed).values, intervals, places)
    if kept.any():
        encoded = _TASKS[output.task].encode(
            output, typed[kept], [*itertools.compress(places, kept)]
        )
        truth = np.zeros(len(answers), encoded.truth.dtype)
        truth[kept] = encoded.truth
        kept[kept.copy()] = encoded.usable
    if not kept.any():
        raise InputError(f"{places[0]}: no label can be used, such as {typed[0]!r}")
    return Encoded(truth, kept, encoded.unseen, warnings + encoded.warnings)


def _check_ids(answers: Sequence[Answer], labels: TargetLabels, output: Output) -> None:
    """Ids that jaxda did not ask for may be another file's, or count from 1. The model can tell."""
    doubted = np.array([answer.by_id_alone for answer in answers])
    if labels.asked[doubted].all():
        return
    outputs, truth = labels.labelled.blended[doubted], labels.truth[doubted, None]
    if isinstance(output, Classes):
        truth = truth == np.arange(outputs.shape[1])
    if matching.are_unrelated(outputs[:, : truth.shape[1]], truth):
        place = answers[int(doubted.argmax())].place
        raise InputError(
            f"{place}, and the other rows with only an id: the labels fit the target's rows with "
            "those ids no better than any others, so the ids may not be those of predictions.csv; "
            "give each row's cells too"
        )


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
        helped = labels.aim.beats(learned.output, refined, frozen if baseline is None else baseline)
        outcome.append(notice("cross_fitted", metric=metric, refined=refined, frozen=frozen))
        if baseline is not None:
            outcome.append(notice("baseline_on_labels", metric=metric, score=baseline))
        if labels.asked.any():
            outcome.append(notice("picked_hard"))

    if learned.flaw:
        trust = notice("trust_unfair_rows")
    elif labels.asked.all():
        trust = notice("trust_asked_rows")
    else:
        trust = notice("trust_chosen_rows")
    return Verdict("helped" if helped else "unclear", tuple(outcome), (), (trust,))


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
