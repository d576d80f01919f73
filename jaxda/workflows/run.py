"""A whole run, with one method or with `auto`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxda.config.choices import read_and_choose
from jaxda.config.method_table import build_method
from jaxda.config.resolve import load_config
from jaxda.config.schema import Config
from jaxda.config.settings import Settings, load_settings
from jaxda.data.dataset import Dataset
from jaxda.learners.neural import fit
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.predictor.predictor import Member
from jaxda.problem.problem import Task, prepare, read_datasets
from jaxda.store.folder import RunFolder
from jaxda.workflows.deliver import deliver, load_start
from jaxda.workflows.results import Outcome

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
        from jaxda.auto.learner import adapt_automatically

        return adapt_automatically(config, task, folder, start, module)
    return Outcome.of(
        fit(config, method or build_method(config.method), task, folder, start, module)
    )
