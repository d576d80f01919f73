"""A whole run, with one method or with `auto`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxda.data.dataset import Dataset
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.runs.config.choices import read_and_choose
from jaxda.runs.config.method_table import build_method
from jaxda.runs.config.resolve import load_config
from jaxda.runs.config.schema import Config
from jaxda.runs.config.settings import Settings, load_settings
from jaxda.runs.fit import fit
from jaxda.runs.folder import RunFolder
from jaxda.runs.model.predictor import Member
from jaxda.runs.results import Outcome
from jaxda.runs.run import deliver, load_start
from jaxda.runs.task import Task, prepare, read_datasets

Finished = tuple[dict[str, Any], Task]


def train_file(path: Path, overrides: Iterable[str], folder: RunFolder) -> Finished:
    """Runs a config file. Under `auto`, the keys it leaves unset are chosen from the data."""
    config = load_config(path, overrides)
    if config.method["name"] == "auto":
        return train_chosen(load_settings(path, overrides), folder)
    return run(config, folder)


def train_chosen(given: Settings, folder: RunFolder) -> Finished:
    """Runs with these settings, and chooses the others from the data."""
    config, datasets = read_and_choose(given)
    return run(config, folder, datasets)


def run(config: Config, folder: RunFolder, datasets: dict[str, Dataset] | None = None) -> Finished:
    """Trains or resumes, and delivers. Returns the results, and the data that was used."""
    start = load_start(config)
    task = prepare(config, datasets or read_datasets(config.data), start)
    with folder.claim(config, task.fingerprint):
        outcome = train(config, task, folder, start.members[0] if start else None)
        return deliver(config, task, outcome, folder), task


def train(
    config: Config,
    task: Task,
    folder: RunFolder | None = None,
    start: Member | None = None,
    module: Any = None,
    method: Method | Subspace | None = None,
) -> Outcome:
    """`module` and `method` are objects that stand in for the config's names."""
    if config.method["name"] == "auto":
        from jaxda.selection.auto.run import adapt_automatically

        return adapt_automatically(config, task, folder, start, module)
    return Outcome.of(
        fit(config, method or build_method(config.method), task, folder, start, module)
    )
