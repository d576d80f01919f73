"""What is known of a finished run, and how `results.json` says it."""

import dataclasses
import importlib.metadata
import platform
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxda
from jaxda.assess import verdict
from jaxda.assess.estimate import measure
from jaxda.assess.selection import Selection
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.scaling import Domain
from jaxda.learners.base import Fitted
from jaxda.problem.outputs import Classes, Scores, shares, skill
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.task import Task
from jaxda.runtime import hosts


class Comparison(NamedTuple):
    outcome: str
    baseline: Scores
    candidates: dict[str, Scores]


@dataclasses.dataclass(frozen=True)
class Results:
    """The fields are as in `results.json`.

    Attributes:
        selection: how `auto` chose.
        comparison: its candidates and its baseline on the target's labels, after the choice.
    """

    method: str
    model: str
    steps: int
    seconds: float
    selected_by: str
    source_scored_on: str | None
    source: Scores | None
    source_range: tuple[float, float] | None
    scored_on: str | None
    target: Scores | None
    validation_accuracy: float | None
    source_shares: dict[str, float] | None
    predicted_shares: dict[str, float]
    selection: Selection | None
    comparison: Comparison | None
    group_size: int | None
    warnings: list[str]
    device: str
    devices: int

    def as_json(self) -> dict[str, Any]:
        optional = {"group_size": self.group_size, "validation_accuracy": self.validation_accuracy}
        versions = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
        return {
            "method": self.method,
            "model": self.model,
            "steps": self.steps,
            "steps_per_second": self.steps / self.seconds if self.steps else None,
            "seconds": self.seconds,
            "selected_by": self.selected_by,
            "source_scored_on": self.source_scored_on,
            **_prefixed("source", self.source),
            "source_accuracy_range": self.source_range,
            "scored_on": self.scored_on,
            **_prefixed("target", self.target),
            "source_shares": self.source_shares,
            "predicted_shares": self.predicted_shares,
            **self.selection_json(),
            **{key: value for key, value in optional.items() if value is not None},
            "warnings": self.warnings,
            "versions": {"jaxda": jaxda.__version__, "python": platform.python_version()}
            | versions,
            "device": self.device,
            "devices": self.devices,
        }

    def selection_json(self) -> dict[str, Any]:
        if not (selection := self.selection):
            return {}
        metric, estimate, comparison = selection.metric, selection.estimate, self.comparison

        def measured(name: str, score: str = "accuracy") -> float | None:
            return comparison and getattr(comparison.candidates.get(name), score, None)

        return {
            "chosen": ", ".join(entry.name for entry in selection.candidates if entry.chosen),
            "metric": metric,
            "measured_outcome": comparison and comparison.outcome,
            "baseline": selection.baseline.weights,
            "baseline_target_accuracy": comparison and comparison.baseline.accuracy,
            f"baseline_target_{metric}": comparison and getattr(comparison.baseline, metric),
            "estimated_target_accuracy": estimate.value,
            "estimated_range": [estimate.low, estimate.high],
            "verdict": selection.verdict._asdict(),
            "source_only_target_accuracy": measured("source_only"),
            f"source_only_target_{metric}": measured("source_only", metric),
            "label_shift": selection.label_shift._asdict(),
            "candidates": [
                entry._asdict() | {"target_accuracy": measured(entry.name)}
                for entry in selection.candidates
            ],
        }


def assess(
    config: Config,
    task: Task,
    fitted: Fitted,
    output: Classes,
    on_target: np.ndarray,
    group_size: int | None,
) -> Results:
    """Scores the model, given its probabilities on the target. Every choice has been made."""
    problem, scored = task.problem, task.scored
    on_scored = on_target
    if scored and scored.rows is not problem.target:
        on_scored = fitted.model.probabilities(scored.rows, "target")
    validation_accuracy = None
    if problem.validation:
        validation_accuracy = _score(fitted, output, problem.validation, "target").accuracy

    def by_label(labels: np.ndarray) -> dict[str, float]:
        return output.by_label(shares(labels, len(output)))

    source_scored_on, source, source_range = _on_source(problem, fitted, output)
    predicted = by_label(output.decide(on_target))
    warnings = [*task.warnings, *(fitted.selection.warnings if fitted.selection else ())]
    return Results(
        method=config.method["name"],
        model=config.model.name,
        steps=fitted.steps,
        seconds=fitted.seconds,
        selected_by=fitted.selected_by,
        source_scored_on=source_scored_on,
        source=source,
        source_range=source_range,
        scored_on=scored and ("test" if config.data.test else "target"),
        target=scored and output.score(on_scored, scored.labels, scored.unseen),
        validation_accuracy=validation_accuracy,
        source_shares=problem.source and by_label(problem.source.labels),
        predicted_shares=predicted,
        selection=fitted.selection,
        comparison=scored and _compare(fitted, output, scored, on_scored),
        group_size=group_size,
        warnings=warnings + _doubts(predicted, len(on_target), source, config),
        device=jax.devices()[0].device_kind,
        devices=len(hosts.devices()),
    )


def _score(fitted: Fitted, output: Classes, data: Labelled, domain: Domain) -> Scores:
    return output.score(fitted.model.probabilities(data.rows, domain), data.labels, data.unseen)


def _on_source(
    problem: Problem, fitted: Fitted, output: Classes
) -> tuple[str | None, Scores | None, tuple[float, float] | None]:
    """What the source's scores rest on, the scores, and a 90% range of the accuracy."""
    if problem.source is None:
        return None, None, None
    if problem.holdout:
        basis, rows = "held-out rows", len(problem.holdout.labels)
        scores = _score(fitted, output, problem.holdout, "source")
    elif fitted.selection and fitted.selection.folds:
        basis, rows = "cross-validation, unadapted", fitted.selection.folds
        scores = fitted.selection.source
    else:
        data = problem.source.at_most(split.MAX_HELD_OUT)
        return "training rows", _score(fitted, output, data, "source"), None
    _, low, high = measure(round(scores.accuracy * rows), rows)
    return basis, scores, (low, high)


def _compare(
    fitted: Fitted, output: Classes, scored: Labelled, on_scored: np.ndarray
) -> Comparison | None:
    if fitted.selection is None:
        return None
    found = {n: x.probabilities(scored.rows, "target") for n, x in fitted.candidates.items()}
    baseline = fitted.selection.baseline.on_target(found)
    right = (output.decide(each) == scored.labels for each in (on_scored, baseline))
    return Comparison(
        outcome=verdict.measured(*right),
        baseline=output.score(baseline, scored.labels, scored.unseen),
        candidates={n: output.score(x, scored.labels, scored.unseen) for n, x in found.items()},
    )


def _prefixed(domain: str, scores: Scores | None) -> dict[str, Any]:
    return {f"{domain}_{name}": getattr(scores, name, None) for name in Scores._fields}


def _doubts(
    predicted: dict[str, float], target_rows: int, source: Scores | None, config: Config
) -> list[str]:
    """Signs, needing no target label, that a good-looking accuracy means little."""
    doubts = []
    label, share = max(predicted.items(), key=lambda item: item[1])
    if share == 1 and target_rows >= 20:
        doubts.append(f"every target row is predicted as {label}")
    if source and skill(source.balanced_accuracy, len(source.recall)) < 0.05:
        remedy = 'train.class_weight = "balanced"'
        if config.method["name"] == "auto":
            remedy = 'method.metric = "balanced_accuracy"'
        doubts.append(
            "even on the source, the model does little better than always giving one class; "
            f"if classes are rare, set {remedy}"
        )
    return doubts
