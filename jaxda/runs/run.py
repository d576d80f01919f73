"""A whole run, from a config to a folder of results."""

import importlib.metadata
import platform
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxda
from jaxda.data import split
from jaxda.data.dataset import Dataset
from jaxda.data.tables.write import PredictionWriter
from jaxda.runs import plugins, scores, storage
from jaxda.runs.config import Config
from jaxda.runs.fit import Fit, fit
from jaxda.runs.folder import RunFolder
from jaxda.runs.predictor import Predictor
from jaxda.runs.resolve import build_method
from jaxda.runs.task import Labelled, Task, prepare, read_datasets


def run(
    config: Config, folder: RunFolder, datasets: dict[str, Dataset] | None = None
) -> dict[str, Any]:
    """Trains or resumes, writes the model and the predictions, and returns the results."""
    start, start_folder = None, None
    if config.model.start:
        named = config.model.name if plugins.is_import_path(config.model.name) else None
        start_folder = storage.model_folder(Path(config.model.start))
        start = storage.load(start_folder, module=named)
    task = prepare(config, datasets or read_datasets(config.data), start)
    with folder.claim(config, task.fingerprint):
        fitted = fit(config, build_method(config.method), task, folder, start and start.members[0])
        predictor = Predictor(task.classes, task.inputs, (fitted.member,))
        storage.save(predictor, folder.path / "model", start_folder)
        probabilities = fitted.member.probabilities(task.target, "target")
        with PredictionWriter(folder.path / "predictions.csv", task.classes) as writer:
            writer.write(task.target_ids, probabilities)
        results = _results(config, task, fitted, probabilities)
        folder.write_json("results.json", results)
    return results


def _results(config: Config, task: Task, fitted: Fit, on_target: np.ndarray) -> dict[str, Any]:
    def score(data: Labelled | None, domain: Any) -> dict[str, Any]:
        if data is None:
            return {f"{domain}_{name}": None for name in scores.NAMES}
        known = data.rows is task.target
        probabilities = on_target if known else fitted.member.probabilities(data.rows, domain)
        scored = scores.score(probabilities, data.labels, task.classes + data.strangers)
        return {f"{domain}_{name}": value for name, value in scored.items()}

    shares = np.bincount(on_target.argmax(axis=1), minlength=len(task.classes)) / len(on_target)
    results = {
        "method": config.method["name"],
        "model": config.model.name,
        "steps": fitted.steps,
        "steps_per_second": fitted.steps / fitted.seconds if fitted.steps else None,
        "seconds": fitted.seconds,
        "selected_by": fitted.selected_by,
        "source_scored_on": task.source and ("held-out rows" if task.holdout else "training rows"),
        **score(
            task.holdout or (task.source and task.source.at_most(split.MAX_HELD_OUT)), "source"
        ),
        "scored_on": task.scored and ("test" if config.data.test else "target"),
        **score(task.scored, "target"),
        "predicted_shares": dict(zip(map(str, task.classes), shares.tolist(), strict=True)),
    }
    versions = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
    return results | {
        "warnings": [*task.warnings, *_doubts(results, len(on_target))],
        "versions": {"jaxda": jaxda.__version__, "python": platform.python_version(), **versions},
        "device": jax.devices()[0].device_kind,
    }


def _doubts(results: dict[str, Any], target_rows: int) -> list[str]:
    """Signs, needing no target label, that a good-looking accuracy means little."""
    doubts = []
    label, share = max(results["predicted_shares"].items(), key=lambda item: item[1])
    if share == 1 and target_rows >= 20:
        doubts.append(f"every target row is predicted as {label}")
    if not results["source_recall"]:
        return doubts
    chance = 1 / len(results["source_recall"])
    if results["source_balanced_accuracy"] < chance + 0.05 * (1 - chance):
        doubts.append(
            "even on the source, the model does little better than always giving one class; "
            'if classes are rare, set train.class_weight = "balanced"'
        )
    return doubts
