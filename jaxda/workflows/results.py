"""What is known of a finished run, and how `results.json` says it."""

import dataclasses
import importlib.metadata
import platform
from typing import Any

import jax
import numpy as np

import jaxda
from jaxda.assess.selection import Selection
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.scaling import Domain
from jaxda.learners.base import Fitted
from jaxda.predictor.member import Ensemble, Member
from jaxda.problem.outputs import Scores, shares, skill
from jaxda.problem.problem import Labelled
from jaxda.problem.task import Task
from jaxda.runtime import hosts


@dataclasses.dataclass(frozen=True)
class Results:
    """The fields are as in `results.json`.

    Attributes:
        selection: how `auto` chose.
        measured: each of its candidates' scores on the target's labels, found after the choice.
    """

    method: str
    model: str
    steps: int
    seconds: float
    selected_by: str
    source_scored_on: str | None
    source: Scores | None
    scored_on: str | None
    target: Scores | None
    validation_accuracy: float | None
    source_shares: dict[str, float] | None
    predicted_shares: dict[str, float]
    selection: Selection | None
    measured: dict[str, Scores]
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
        metric, estimate = selection.metric, selection.estimate

        def measured(name: str, score: str = "accuracy") -> float | None:
            return getattr(self.measured.get(name), score, None)

        return {
            "chosen": ", ".join(entry.name for entry in selection.candidates if entry.chosen),
            "metric": metric,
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
    config: Config, task: Task, fitted: Fitted, on_target: np.ndarray, group_size: int | None
) -> Results:
    """Scores the model, given its probabilities on the target. Every choice has been made."""
    problem, output = task.problem, task.problem.output

    def score(model: Ensemble | Member, data: Labelled, domain: Domain) -> Scores:
        probabilities = on_target
        if model is not fitted.model or data.rows is not problem.target:
            probabilities = model.probabilities(data.rows, domain)
        return output.score(probabilities, data.labels, data.unseen)

    def by_label(labels: np.ndarray) -> dict[str, float]:
        return output.by_label(shares(labels, len(output)))

    source = problem.holdout or (problem.source and problem.source.at_most(split.MAX_HELD_OUT))
    on_source = source and score(fitted.model, source, "source")
    on_validation = problem.validation and score(fitted.model, problem.validation, "target")
    measured = {}
    if task.scored:
        measured = {name: score(x, task.scored, "target") for name, x in fitted.candidates.items()}
    predicted = by_label(output.decide(on_target))
    warnings = [*task.warnings, *(fitted.selection.warnings if fitted.selection else ())]
    return Results(
        method=config.method["name"],
        model=config.model.name,
        steps=fitted.steps,
        seconds=fitted.seconds,
        selected_by=fitted.selected_by,
        source_scored_on=source and ("held-out rows" if problem.holdout else "training rows"),
        source=on_source,
        scored_on=task.scored and ("test" if config.data.test else "target"),
        target=task.scored and score(fitted.model, task.scored, "target"),
        validation_accuracy=on_validation and on_validation.accuracy,
        source_shares=problem.source and by_label(problem.source.labels),
        predicted_shares=predicted,
        selection=fitted.selection,
        measured=measured,
        group_size=group_size,
        warnings=warnings + _doubts(predicted, len(on_target), on_source),
        device=jax.devices()[0].device_kind,
        devices=len(hosts.devices()),
    )


def _prefixed(domain: str, scores: Scores | None) -> dict[str, Any]:
    return {f"{domain}_{name}": getattr(scores, name, None) for name in Scores._fields}


def _doubts(predicted: dict[str, float], target_rows: int, source: Scores | None) -> list[str]:
    """Signs, needing no target label, that a good-looking accuracy means little."""
    doubts = []
    label, share = max(predicted.items(), key=lambda item: item[1])
    if share == 1 and target_rows >= 20:
        doubts.append(f"every target row is predicted as {label}")
    if source and skill(source.balanced_accuracy, len(source.recall)) < 0.05:
        doubts.append(
            "even on the source, the model does little better than always giving one class; "
            'if classes are rare, set train.class_weight = "balanced"'
        )
    return doubts
