"""How a model is doing on later periods, in their order, and whether it should be adapted again."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxda.data.arrays import converted
from jaxda.data.codings import check_coding
from jaxda.data.dataset import Dataset
from jaxda.data.signals import holds_windows
from jaxda.ensemble.ensemble import Ensemble
from jaxda.monitor import alarms, shifts
from jaxda.monitor.alarms import Measurement, Yardstick
from jaxda.monitor.forecast import Drift, Forecast, Volatility, first_forecast
from jaxda.monitor.limits import Lookout
from jaxda.monitor.novelty import FEWEST_ROWS, Novelty
from jaxda.monitor.periods import Period
from jaxda.monitor.reference import Embedded, Reference
from jaxda.monitor.result import Check
from jaxda.monitor.standing import by_metric, estimated_metrics
from jaxda.monitor.summary import Summary
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output, is_labelled
from jaxda.result import Estimate, Notice, Notices, Scores, Shift, notice, verbatim
from jaxda.runtime import notices

#: A class is rare with less than this much of an equal share.
_RARE = 0.3
#: In standard errors, how far the labelled rows' outputs may be from those of all the rows.
_PICKED = 4.0


class Observed(NamedTuple):
    """What a period's rows show without their labels."""

    outputs: np.ndarray
    summary: Summary
    shifts: tuple[Shift, ...]
    novelty: Novelty | None

    @property
    def broken(self) -> set[str]:
        return {shift.column for shift in self.shifts if shift.is_fault}


class _Learned(NamedTuple):
    """The forecast after a period that had labels, with that period's number and columns."""

    forecast: Forecast
    number: int
    summary: Summary
    broken: set[str]


class Monitor:
    """Checks one period after another. A check never depends on the periods after it."""

    def __init__(
        self,
        reference: Reference,
        *,
        model: Ensemble,
        inputs: Inputs,
        output: Output,
        on_target: Scores | None = None,
    ) -> None:
        """`on_target` is what the run measured, if its target had labels. No model keeps that."""
        self._reference = reference
        self._model = model
        self._inputs = inputs
        self._output = output
        self._leading = _leading_metrics(output, reference)
        known = by_metric(on_target, output) if on_target else {}
        self._yardsticks = [
            Yardstick(name, known[name], is_measured=True)
            if name in known
            else Yardstick.from_standing(name, reference.standing, output)
            for name in self._leading
        ]
        self._old_faults = shifts.faults_of_target(reference, inputs)
        self._learned: tuple[_Learned, ...] = ()
        self._volatility = Volatility()
        self._fell_short = False
        self._count = 0

    def check(self, period: Period) -> tuple[Check, Novelty | None]:
        """The period's labels, if it has any, score it and correct the estimates of later ones."""
        reference, output, dataset = self._reference, self._output, period.dataset
        with notices.collected() as logged:
            seen = self._observe(dataset, period.cut_by)
        forecast = self._forecast(seen, period.cut_by)
        estimates = self._discounted(forecast, seen)

        check_coding(dataset.name, dataset.labels, output.labels, owner="the model")
        truth, unseen = output.encode(dataset)
        known = is_labelled(truth)
        outputs, truth = seen.outputs[known], truth[known]
        is_fair = _is_fair_sample(seen.outputs, known)
        measured = self._measure(outputs, truth) if is_fair else {}
        of_labels = unseen_classes(unseen) + (() if is_fair else (notice("picked_rows"),))
        found = Check(
            name=period.name,
            entry=period.entry,
            task=output.task,
            rows=len(dataset),
            leading=self._leading,
            positive=_positive_label(output),
            alarms=tuple(self._alarms(seen, forecast, estimates, measured, len(truth))),
            shifts=seen.shifts,
            lasting_faults=self._lasting_faults(seen, period.cut_by),
            unfamiliar_share=seen.novelty.share if seen.novelty else None,
            predicted_shares=output.priors(output.decide(seen.outputs)),
            estimates=estimates,
            earlier_labels=forecast.labels,
            run_estimates=reference.standing.estimates(output),
            run_unfamiliar_share=reference.standing.unfamiliar if seen.novelty else None,
            labelled_rows=len(truth),
            scores=output.score(outputs, truth, unseen) if len(truth) else None,
            measured=_scores_by_metric(output, outputs, truth),
            warnings=verbatim(*period.warnings, *logged) + of_labels,
        )
        if len(truth):
            self._note_measurements(found, measured)
            forecast = forecast.updated(outputs, truth)
            self._learned += (_Learned(forecast, self._count, seen.summary, seen.broken),)
        self._count += 1
        return found, seen.novelty

    def _observe(self, dataset: Dataset, cut_by: Collection[str]) -> Observed:
        reference, inputs = self._reference, self._inputs
        if holds_windows(dataset) and inputs.encoder.kind != "matrix":
            dataset = converted(dataset)
        rows = inputs.encode(dataset)
        Lookout(reference.limits, inputs).watch(dataset, rows)
        outputs = self._model.probabilities(rows, "target")
        embedded = Embedded.sample(self._model, rows, reference.layer)
        novelty = reference.novelty(embedded, outputs)
        if dataset.kind == "table":
            summary = Summary.from_table(dataset, inputs)
        else:
            summary = Summary.from_rows(inputs, rows, embedded.features, like=reference.target)
        examples = shifts.least_typical(embedded.numbers, novelty, dataset.ids)
        changed = shifts.since_target(
            reference, summary, rows, inputs, cut_by=cut_by, examples=examples
        )
        return Observed(outputs, summary, changed, novelty)

    def _lasting_faults(self, seen: Observed, cut_by: Collection[str]) -> tuple[Shift, ...]:
        """Those of the run's target, in columns that have not changed since."""
        changed = shifts.expected_columns(self._reference, seen.summary, self._inputs, cut_by)
        changed |= {shift.column for shift in seen.shifts}
        return tuple(shift for shift in self._old_faults if shift.column not in changed)

    def _forecast(self, seen: Observed, cut_by: Collection[str]) -> Forecast:
        """From the last labelled period. One with a broken column tells only of others like it."""
        reference, inputs = self._reference, self._inputs
        last = next((x for x in reversed(self._learned) if x.broken <= seen.broken), None)
        if last is None:
            forecast = first_forecast(reference.standing, self._output)
            return forecast.drifted(Drift.from_shifts(seen.shifts), seen.outputs)
        since = shifts.compare(
            last.summary,
            seen.summary,
            inputs,
            reference.importance,
            known=reference.known,
            expected=shifts.expected_columns(reference, seen.summary, inputs, cut_by),
        )
        newly = [x for x in seen.shifts if x.column in seen.broken - last.broken]
        others = [x for x in since if x.column not in seen.broken and not x.is_fault]
        drift = Drift.from_shifts([*newly, *others])._replace(
            periods=self._count - last.number, volatility=self._volatility.value
        )
        return last.forecast.drifted(drift, seen.outputs)

    def _discounted(self, forecast: Forecast, seen: Observed) -> dict[str, Estimate]:
        """Until labels say more, the model is wrong on rows of no known class, however sure."""
        estimates = forecast.estimates(seen.outputs)
        if forecast.labels or not (seen.novelty and "accuracy" in estimates):
            return estimates
        more = max(seen.novelty.overlooked - self._reference.standing.overlooked, 0)
        discounted = seen.novelty._replace(overlooked=more).discounted(estimates["accuracy"])
        return estimates | {"accuracy": discounted}

    def _measure(self, outputs: np.ndarray, truth: np.ndarray) -> dict[str, Measurement]:
        names = self._leading if len(truth) else ()
        found = {x: Measurement.from_rows(x, self._output, outputs, truth) for x in names}
        return {name: measured for name, measured in found.items() if measured}

    def _note_measurements(self, found: Check, measured: dict[str, Measurement]) -> None:
        if measured:
            self._fell_short = any(alarm.code == "falls_short" for alarm in found.alarms)
        if not found.alarms:
            self._yardsticks = [x.after(measured.get(x.metric)) for x in self._yardsticks]
        metric = self._leading[0]
        if found.earlier_labels and metric in measured and metric in found.estimates:
            value, error = measured[metric]
            error *= np.sqrt(1 - found.labelled_rows / found.rows)
            self._volatility = self._volatility.after(found.estimates[metric], value, error)

    def _alarms(
        self,
        seen: Observed,
        forecast: Forecast,
        estimates: dict[str, Estimate],
        measured: dict[str, Measurement],
        labels: int,
    ) -> Iterator[Notice]:
        """Labels that show the model to be as good as ever outrank the signs that it is not."""
        yield from alarms.of_faults(seen.shifts)
        yardsticks = [
            # A model of 0.2.0 knows only its accuracy, so it is held to its own probabilities.
            Yardstick.from_estimate(x.metric, estimates[x.metric])
            if x.usual is None and x.worst is None and not x.earlier and x.metric in estimates
            else x
            for x in self._yardsticks
        ]
        yield from (shortfalls := [*alarms.of_labels(yardsticks, measured, labels)])
        first = yardsticks[0]
        if not shortfalls and first.metric in measured and first.is_met(measured[first.metric]):
            return
        if forecast.labels and labels < len(seen.outputs) and not shortfalls:
            yield from alarms.of_earlier_labels(first, estimates, fell_short=self._fell_short)
        yield from alarms.of_rows(
            self._reference.standing,
            self._output,
            outputs=seen.outputs,
            novelty=seen.novelty,
            shifts=seen.shifts,
            leading=self._leading,
        )


def unseen_classes(labels: Sequence[object]) -> Notices:
    """The warning for scored labels that the model can't give, if there are any."""
    return (notice("unseen_classes", labels=list(labels[:5])),) if labels else ()


def _leading_metrics(output: Output, reference: Reference) -> tuple[str, ...]:
    """Accuracy says little of a rare class, or of a model that does not give the likeliest one."""
    if not isinstance(output, Classes):
        return (output.main,)
    has_rare_class = False
    if reference.source and reference.prototypes:
        counts = reference.prototypes.class_shares * reference.source.rows
        has_rare_class = bool(np.any((counts >= FEWEST_ROWS) & (counts < _RARE * counts.mean())))
    if not (has_rare_class or output.weights or output.costs):
        return (output.main,)
    return ("auroc", "recall", "precision", *(["cost"] if output.costs else []))


def _is_fair_sample(outputs: np.ndarray, known: np.ndarray) -> bool:
    """Not where only the rows that the model flagged were looked into, for instance."""
    if known.all() or not known.any():
        return True
    gaps = outputs[known].mean(axis=0) - outputs.mean(axis=0)
    noise = outputs.std(axis=0) * np.sqrt((1 - known.mean()) / known.sum())
    return bool(np.all(np.abs(gaps) <= _PICKED * noise + 1e-6))


def _positive_label(output: Output) -> str | None:
    if isinstance(output, Classes) and output.positive is not None and len(output) == 2:
        return str(output.labels[output.positive])
    return None


def _scores_by_metric(output: Output, outputs: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    names = estimated_metrics(output) if len(truth) else ()
    found = {name: output.metric(name, outputs, truth) for name in names}
    return {name: value for name, value in found.items() if value is not None}
