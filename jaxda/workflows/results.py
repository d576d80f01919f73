"""What `results.json` says of a run."""

import importlib.metadata
import platform
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxda
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain
from jaxda.learners.neural import Fit
from jaxda.predictor.predictor import Member, average_probabilities
from jaxda.problem import scores
from jaxda.problem.problem import Labelled, Task
from jaxda.runtime import hosts
from jaxda.training.inference import by_shards


class Outcome(NamedTuple):
    """The members to deliver. `details` and `warnings` join the results."""

    members: tuple[Member, ...]
    steps: int
    seconds: float
    selected_by: str
    details: dict[str, Any]
    warnings: Sequence[str] = ()

    def probabilities(self, rows: Rows, domain: Domain) -> np.ndarray:
        return by_shards(lambda own: average_probabilities(self.members, own, domain), rows)

    @classmethod
    def of(cls, fitted: Fit, details: dict[str, Any] | None = None) -> "Outcome":
        return cls(
            (fitted.member,), fitted.steps, fitted.seconds, fitted.selected_by, details or {}
        )


def summarize(
    config: Config, task: Task, outcome: Outcome, on_target: np.ndarray
) -> dict[str, Any]:
    """The results, given the probabilities on the target."""

    def score(data: Labelled | None, domain: Domain) -> dict[str, Any]:
        if data is None:
            return {f"{domain}_{name}": None for name in scores.NAMES}
        probabilities = on_target
        if data.rows is not task.target:
            probabilities = outcome.probabilities(data.rows, domain)
        scored = scores.score(probabilities, data.labels, task.classes + data.strangers)
        return {f"{domain}_{name}": value for name, value in scored.items()}

    def by_label(labels: np.ndarray) -> dict[str, float]:
        return scores.by_label(scores.shares(labels, len(task.classes)), task.classes)

    source = task.holdout or (task.source and task.source.at_most(split.MAX_HELD_OUT))
    results = {
        "method": config.method["name"],
        "model": config.model.name,
        "steps": outcome.steps,
        "steps_per_second": outcome.steps / outcome.seconds if outcome.steps else None,
        "seconds": outcome.seconds,
        "selected_by": outcome.selected_by,
        "source_scored_on": source and ("held-out rows" if task.holdout else "training rows"),
        **score(source, "source"),
        "scored_on": task.scored and ("test" if config.data.test else "target"),
        **score(task.scored, "target"),
        "source_shares": task.source and by_label(task.source.labels),
        "predicted_shares": by_label(on_target.argmax(axis=1)),
        **outcome.details,
    }
    versions = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
    return results | {
        "warnings": [*task.warnings, *outcome.warnings, *_doubts(results, len(on_target))],
        "versions": {"jaxda": jaxda.__version__, "python": platform.python_version(), **versions},
        "device": jax.devices()[0].device_kind,
        "devices": len(hosts.devices()),
    }


def _doubts(results: dict[str, Any], target_rows: int) -> list[str]:
    """Signs, needing no target label, that a good-looking accuracy means little."""
    doubts = []
    label, share = max(results["predicted_shares"].items(), key=lambda item: item[1])
    if share == 1 and target_rows >= 20:
        doubts.append(f"every target row is predicted as {label}")
    recall = results["source_recall"]
    if recall and scores.skill(results["source_balanced_accuracy"], len(recall)) < 0.05:
        doubts.append(
            "even on the source, the model does little better than always giving one class; "
            'if classes are rare, set train.class_weight = "balanced"'
        )
    return doubts
