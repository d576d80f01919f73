"""A run's beginning and end: from a config to a task, and from members to a folder of results."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxda.config.schema import Config
from jaxda.errors import TrainingError
from jaxda.predictor import storage
from jaxda.predictor.predictions import write_predictions
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Task
from jaxda.runtime import plugins
from jaxda.store.folder import RunFolder
from jaxda.workflows.results import Outcome, summarize


def load_start(config: Config) -> Predictor | None:
    """The model that `model.from` names."""
    if not config.model.start:
        return None
    named = config.model.name if plugins.is_import_path(config.model.name) else None
    return storage.load(config.model.start, module=named)


def deliver(config: Config, task: Task, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
    """Writes the model, the predictions and the results, and returns the results."""
    probabilities = outcome.probabilities(task.target, "target")
    if not np.isfinite(probabilities).all():
        raise TrainingError("training diverged: some predictions are not finite")
    predictor = Predictor(task.classes, task.inputs, outcome.members)
    shared = folder.candidate("source_only")
    if config.model.start:
        shared = storage.model_folder(Path(config.model.start))
    storage.save(predictor, folder.path / "model", shared)
    write_predictions(
        folder.path / "predictions.csv", task.classes, [(task.target_ids, probabilities)]
    )
    results = summarize(config, task, outcome, probabilities)
    folder.write_json("results.json", results)
    return results
