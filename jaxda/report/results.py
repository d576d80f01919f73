"""`results.json`: a result under its documented keys, with its sentences."""

import dataclasses
from typing import Any

from jaxda.report import shifts, verdict
from jaxda.report.wording import Wording, warnings_of
from jaxda.result import SCORES, SOURCE_ONLY, Estimate, Result, Scores, Selection, TaskName

Json = dict[str, Any]


def as_json(found: Result) -> Json:
    figures = _of_training(found) | _of_decision(found) | _of_scores(found)
    return figures | judgement(found) | _of_the_rest(found)


def judgement(result: Result) -> Json:
    """What `auto` and labels add, and what has changed."""
    found = _of_shifts(result)
    said = verdict.sentences(result)
    if not (result.verdict and said):
        return found
    kind = result.verdict.kind
    found["verdict"] = {"adapted": kind == "helped", "kind": kind, **said._asdict()}
    for metric in dict.fromkeys([result.main, result.metric, *result.estimates]):
        found |= _of_estimate(result.estimates.get(metric), metric, result.main)
    if result.own_estimate:
        value, *bounds = result.own_estimate
        found |= {f"baseline_estimated_{result.main}": value, "baseline_estimated_range": bounds}
    if result.selection or result.label_shift:
        found["label_shift"] = _of_label_shift(result)
    if result.selection:
        found |= _of_selection(result, result.selection)
    if result.labelled_rows:
        before = result.label_free_estimate
        found["labelled_rows"] = result.labelled_rows
        found["label_free_estimate"] = list(before) if before else None
        found[f"label_free_target_{result.main}"] = result.target and result.target.label_free
    return found


def _of_training(result: Result) -> Json:
    training = result.training
    return {
        "task": result.task,
        "method": training.method,
        "model": training.model,
        "steps": training.steps,
        "steps_per_second": training.steps / training.seconds if training.steps else None,
        "seconds": training.seconds,
        "selected_by": Wording.for_result(result).say(result.selected_by),
    }


def _of_decision(result: Result) -> Json:
    if not (decision := result.decision):
        return {}
    return {
        "metric": result.metric,
        "positive_class": decision.positive,
        "rare_classes": decision.rare,
        "costs": decision.costs,
        "threshold": decision.threshold,
    }


def _of_scores(result: Result) -> Json:
    source, target = result.source, result.target
    found = {
        "source_scored_on": source and source.scored_on,
        **_prefixed("source", source.scores if source else None, result.task),
        "source_accuracy_range": source and source.accuracy_range,
        "source_shares": result.source_shares,
        "source_weights": result.source_weights,
        "scored_on": target and target.scored_on,
        **_prefixed("target", result.scores, result.task),
    }
    optional = {
        "predicted_shares": result.predicted_shares,
        f"validation_{result.main}": result.validation_score,
    }
    return found | _present(optional)


def _of_the_rest(result: Result) -> Json:
    training = result.training
    return {
        **_present({"rows_to_label": result.rows_to_label, "group_size": training.group_size}),
        "findings": verdict.findings(result),
        "warnings": warnings_of(result),
        "versions": training.versions,
        "device": training.device,
        "devices": training.devices,
    }


def _of_selection(result: Result, selection: Selection) -> Json:
    wording, target = Wording.for_result(result), result.target
    source_only = target.source_only if target else {}
    candidates = [
        {
            "name": each.name,
            "adapts": each.adapts,
            "chosen": each.weight > 0,
            "weight": each.weight,
            "veto": each.veto and wording.say(each.veto),
            "signals": each.signals,
            "validation_score": each.validation_score,
            f"target_{result.main}": each.target_score,
        }
        for each in selection.candidates
    ]
    return {
        "chosen": ", ".join(each.name for each in selection.candidates if each.weight),
        "metric": result.metric,
        "baseline": selection.baseline,
        "measured_outcome": verdict.measured_outcome(result),
        **_prefixed("baseline_target", target.baseline if target else None, result.task),
        **{f"{SOURCE_ONLY}_target_{x}": source_only.get(x) for x in (result.main, result.metric)},
        "candidates": candidates,
        "pretend_targets": [dataclasses.asdict(each) for each in selection.held_out_sources],
    }


def _of_shifts(found: Result) -> Json:
    if found.shifts is None:
        return _present({"unfamiliar_share": found.unfamiliar_share})
    listed = shifts.as_json(found.shifts, Wording.for_result(found))
    return {"shifts": listed, "unfamiliar_share": found.unfamiliar_share}


def _of_label_shift(result: Result) -> Json | None:
    if not (shift := result.label_shift):
        return None
    return {"size": shift.size, "suspected": shift.suspected, "target_shares": shift.target_shares}


def _of_estimate(estimate: Estimate | None, metric: str, main: str) -> Json:
    value, *bounds = estimate or [None]
    key = "estimated_range" if metric == main else f"estimated_{metric}_range"
    return {f"estimated_target_{metric}": value, key: bounds or None}


def _prefixed(prefix: str, scores: Scores | None, task: TaskName) -> Json:
    names = (field.name for field in dataclasses.fields(SCORES[task]))
    return {f"{prefix}_{name}": getattr(scores, name, None) for name in names}


def _present(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}
