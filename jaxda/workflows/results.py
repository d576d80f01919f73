"""What is known of a finished run, and how `results.json` says it."""

import dataclasses
import importlib.metadata
import platform
from typing import Any

import jax
import numpy as np

import jaxda
from jaxda.assess.estimate import measure
from jaxda.assess.selection import Selection
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.scaling import Domain
from jaxda.learners.base import Fitted, on_source
from jaxda.problem.outputs import Classes, Scores, shares, skill
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.quantity import Errors, Output
from jaxda.problem.task import Task
from jaxda.runtime import hosts
from jaxda.workflows.scoring import prefixed

_OF_A_SELECTION = (
    *("chosen", "metric", "measured_", "baseline", "estimated_", "verdict", "label"),
    *("source_only_", "candidates", "pretend_", "shifts", "unfamiliar_"),
)


@dataclasses.dataclass(frozen=True)
class Results:
    """What is known without a look at the target. `selection` is how `auto` chose."""

    output: Output
    method: str
    model: str
    steps: int
    seconds: float
    selected_by: str
    source_scored_on: str | None
    source: Scores | Errors | None
    source_range: tuple[float, float] | None
    scored_on: str | None
    validation: float | None
    source_shares: dict[str, float] | None
    source_weights: dict[str, float] | None
    selection: Selection | None
    group_size: int | None
    warnings: list[str]
    device: str
    devices: int

    def as_json(self) -> dict[str, Any]:
        optional = {
            "group_size": self.group_size,
            f"validation_{self.output.main}": self.validation,
        }
        versions = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
        return {
            "task": self.output.task,
            "method": self.method,
            "model": self.model,
            "steps": self.steps,
            "steps_per_second": self.steps / self.seconds if self.steps else None,
            "seconds": self.seconds,
            "selected_by": self.selected_by,
            "source_scored_on": self.source_scored_on,
            **prefixed("source", self.source, self.output),
            "source_accuracy_range": self.source_range,
            "scored_on": self.scored_on,
            "source_shares": self.source_shares,
            "source_weights": self.source_weights,
            **_selection_json(self.selection),
            **{key: value for key, value in optional.items() if value is not None},
            "warnings": self.warnings,
            "versions": {"jaxda": jaxda.__version__, "python": platform.python_version()}
            | versions,
            "device": self.device,
            "devices": self.devices,
        }


def selection_of(results: dict[str, Any]) -> dict[str, Any]:
    """What `auto` and labels add to the results."""
    return {
        k: x for k, x in results.items() if k.startswith(_OF_A_SELECTION) and "verdict" in results
    }


def _selection_json(selection: Selection | None) -> dict[str, Any]:
    if not selection:
        return {}
    return {
        "chosen": ", ".join(entry.name for entry in selection.candidates if entry.chosen),
        "metric": selection.metric,
        "baseline": selection.baseline.weights,
        "verdict": selection.verdict._asdict(),
        "label_shift": selection.label_shift and selection.label_shift._asdict(),
        "candidates": [entry._asdict() for entry in selection.candidates],
        "pretend_targets": [outcome._asdict() for outcome in selection.pretended],
    }


def assess(
    config: Config, task: Task, fitted: Fitted, output: Output, group_size: int | None
) -> Results:
    problem, scored = task.problem, task.scored
    validation, source_shares = None, None
    if problem.validation:
        validation = getattr(_score(fitted, output, problem.validation, "target"), output.main)
    if problem.source and isinstance(output, Classes):
        source_shares = output.by_label(shares(problem.source.labels, len(output)))

    source_scored_on, source, source_range = _on_source(problem, fitted, output)
    warnings = [*task.warnings, *(fitted.selection.warnings if fitted.selection else ())]
    return Results(
        output=output,
        method=config.method["name"],
        model=config.model.name,
        steps=fitted.steps,
        seconds=fitted.seconds,
        selected_by=fitted.selected_by,
        source_scored_on=source_scored_on,
        source=source,
        source_range=source_range,
        scored_on=scored and ("test" if config.data.test else "target"),
        validation=validation,
        source_shares=source_shares,
        source_weights=_source_weights(problem),
        selection=fitted.selection,
        group_size=group_size,
        warnings=warnings + _doubts(source, config),
        device=jax.devices()[0].device_kind,
        devices=len(hosts.devices()),
    )


def _source_weights(problem: Problem) -> dict[str, float] | None:
    """Each source's share of the training, where several are kept apart."""
    if problem.source is None or problem.source.domains is None:
        return None
    names = problem.source_names
    totals = np.bincount(problem.source.domains, problem.source.weights, len(names))
    return dict(zip(names, (totals / totals.sum()).tolist(), strict=True))


def _score(fitted: Fitted, output: Output, data: Labelled, domain: Domain) -> Scores | Errors:
    if domain == "source" and data.domains is not None and len(fitted.model.members) == 1:
        return output.score(on_source(fitted.model.members[0], data), data.labels)
    return output.score(fitted.model.probabilities(data.rows, domain), data.labels, data.unseen)


def _on_source(
    problem: Problem, fitted: Fitted, output: Output
) -> tuple[str | None, Scores | Errors | None, tuple[float, float] | None]:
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
    if isinstance(scores, Errors):
        return basis, scores, None
    _, low, high = measure(round(scores.accuracy * rows), rows)
    return basis, scores, (low, high)


def _doubts(source: Scores | Errors | None, config: Config) -> list[str]:
    doubts = []
    if isinstance(source, Errors):
        if source.mae > 0.97 * source.mean_baseline:
            doubts.append("even on the source, the model does little better than the mean")
    elif source and skill(source.balanced_accuracy, len(source.recall)) < 0.05:
        remedy = 'train.class_weight = "balanced"'
        if config.method["name"] == "auto":
            remedy = 'method.metric = "balanced_accuracy"'
        doubts.append(
            "even on the source, the model does little better than always giving one class; "
            f"if classes are rare, set {remedy}"
        )
    return doubts
