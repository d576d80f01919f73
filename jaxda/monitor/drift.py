"""How a model is likely to do on a later file, and whether it should be adapted again."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxda.data.arrays import converted
from jaxda.data.codings import check_coding
from jaxda.data.dataset import Dataset
from jaxda.data.signals import holds_windows
from jaxda.ensemble.ensemble import Ensemble
from jaxda.monitor import shifts
from jaxda.monitor.limits import Lookout
from jaxda.monitor.novelty import Novelty
from jaxda.monitor.reference import Embedded, Reference, Standing
from jaxda.monitor.summary import Summary
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output, is_labelled
from jaxda.result import Check, Estimate, Notice, Notices, Scores, Shift, notice, verbatim
from jaxda.runtime import notices

#: Of the sum over the columns of size × importance.
_HARMFUL = 0.05
_MORE_UNFAMILIAR = 0.05
_LESS_SURE = 0.05


def check(
    reference: Reference, dataset: Dataset, *, model: Ensemble, inputs: Inputs, output: Output
) -> tuple[Check, Novelty | None]:
    """Compares a later file with the run's target. Its labels, if it has any, only score."""
    if holds_windows(dataset) and inputs.encoder.kind != "matrix":
        dataset = converted(dataset)
    with notices.collected() as logged:
        rows = inputs.encode(dataset)
        Lookout(reference.limits, inputs).watch(dataset, rows)
    outputs = model.probabilities(rows, "target")
    embedded = Embedded.sample(model, rows, reference.layer)
    novelty = reference.novelty(embedded, outputs)
    if dataset.kind == "table":
        summary = Summary.from_table(dataset, inputs)
    else:
        summary = Summary.from_rows(inputs, rows, embedded.features, like=reference.target)
    examples = shifts.least_typical(embedded.numbers, novelty, dataset.ids)
    changed = shifts.compare(reference.target, summary, inputs, reference.importance, examples)

    before = reference.standing
    now = Standing.from_outputs(output.confidence(outputs), novelty)
    check_coding(dataset.name, dataset.labels, output.labels, owner="the model")
    truth, unseen = output.encode(dataset)
    known = is_labelled(truth)
    scores = output.score(outputs[known], truth[known], unseen) if known.any() else None
    alarms = tuple(_alarms(before, now, changed, len(dataset)))
    if scores and before.worst and output.falls_short(outputs[known], truth[known], before.worst):
        alarms += (_shortfall(scores, output, int(known.sum()), before.worst),)
    found = Check(
        task=output.task,
        rows=len(dataset),
        alarms=alarms,
        shifts=changed,
        lasting_faults=_lasting_faults(reference, summary, inputs, changed),
        unfamiliar_share=novelty.share if novelty else None,
        predicted_shares=output.priors(output.decide(outputs)),
        estimate=estimate(before, now, changed, len(output.labels)),
        run_estimate=Estimate(*before.estimate) if before.estimate else None,
        run_unfamiliar_share=before.unfamiliar if novelty else None,
        labelled_rows=int(known.sum()),
        scores=scores,
        warnings=verbatim(*logged) + unseen_classes(unseen),
    )
    return found, novelty


def estimate(
    before: Standing, now: Standing, changed: Sequence[Shift], classes: int
) -> Estimate | None:
    """The run's estimate, moved as the model's confidence has, and by what has changed."""
    if before.estimate is None:
        return None
    value, low, high = before.estimate
    harm = sum(shift.harm for shift in changed)
    if not classes:  # a regressor's outputs say nothing of its error
        return Estimate(value * (1 + harm), low * (1 - harm / 2), high * (1 + 4 * harm))
    change = now.confidence - before.confidence
    # A model is often surer of rows that have moved, so a rise counts only where little has.
    change = min(change, change * max(1 - harm / _HARMFUL, 0))
    novel = max(now.overlooked - before.overlooked, 0)
    above_chance = max(value - 1 / classes, 0)
    change -= novel + harm * above_chance / 2
    moved = [value + change, low + change - harm / 2, high + change + harm / 2]
    return Estimate(*np.clip(moved, 0, 1).tolist())


def unseen_classes(labels: Sequence[object]) -> Notices:
    """The warning for scored labels that the model can't give, if there are any."""
    return (notice("unseen_classes", labels=list(labels[:5])),) if labels else ()


def _alarms(
    before: Standing, now: Standing, changed: Sequence[Shift], rows: int
) -> Iterator[Notice]:
    """The reasons to adapt again that need no labels."""
    noise = 1 / np.sqrt(rows)
    if faults := [shift.column for shift in changed if shift.is_fault]:
        yield notice("broken_columns", columns=faults)
    moved = [shift for shift in changed if not shift.is_fault]
    if sum(shift.harm for shift in moved) >= _HARMFUL:
        yield notice("moved_columns", columns=[shift.column for shift in moved])
    if now.unfamiliar > before.unfamiliar + _MORE_UNFAMILIAR + noise:
        yield notice("more_unfamiliar", now=now.unfamiliar, before=before.unfamiliar)
    if now.confidence < before.confidence - _LESS_SURE - noise / 2:
        yield notice("less_sure", now=now.confidence, before=before.confidence)


def _shortfall(scores: Scores, output: Output, rows: int, worst: float) -> Notice:
    return notice("falls_short", rows=rows, score=getattr(scores, output.main), worst=worst)


def _lasting_faults(
    reference: Reference, summary: Summary, inputs: Inputs, changed: Sequence[Shift]
) -> tuple[Shift, ...]:
    """A column that was broken in the run's target too has not changed, and is still broken."""
    named = {shift.column for shift in changed}
    since_source = shifts.since_source(reference, summary, inputs)
    return tuple(x for x in since_source if x.is_fault and x.column not in named)
