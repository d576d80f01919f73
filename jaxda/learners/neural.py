"""Trains one member, phase by phase."""

import dataclasses
import functools
import time
from typing import Any, NamedTuple

from jaxda.config.schema import Config
from jaxda.data.scaling import Scaler
from jaxda.errors import InputError
from jaxda.learners.phase import Phase, Snapshot
from jaxda.learners.setup import scale_task, set_up
from jaxda.methods import Method, SourceOnly
from jaxda.methods.subspace import Subspace
from jaxda.models.network import Neighbours
from jaxda.predictor.predictor import Member
from jaxda.problem.problem import Task
from jaxda.store.folder import RunFolder


class Fit(NamedTuple):
    """A trained member, the step that it ended at, and what it took."""

    member: Member
    steps: int
    seconds: float
    selected_by: str


def fit(
    config: Config,
    method: Method | Subspace,
    task: Task,
    folder: RunFolder | None = None,
    start: Member | None = None,
    module: Any = None,
    *,
    name: str | None = None,
    offset: int = 0,
) -> Fit:
    """Trains, resuming from the folder's checkpoint if it has one.

    Args:
        start: the trained member that `model.from` names.
        module: a Linen module or class, in place of the config's import path.
        name, offset: what the log calls this member, and the steps of those before it.
    """
    if isinstance(method, Subspace):
        return _fit_subspace(method, *scale_task(config, task, start))
    task, member = set_up(config, method, task, start, module)
    step, saved = (folder and folder.checkpoints.latest()) or (0, None)
    if step <= offset:
        step, saved = offset, None
    if folder:
        folder.rewind(step)
    variables, seconds = member.variables, 0.0
    for phase in phases_from(step - offset, config, method, task, member, folder):
        if name:
            phase = dataclasses.replace(phase, name=name, offset=offset + phase.offset)
        end = phase.run(variables, seconds, saved)
        variables, seconds, saved = end.state.model.network, end.seconds, None
    return conclude(member, phase, end)


def phases_from(
    step: int, config: Config, method: Method, task: Task, member: Member, folder: RunFolder | None
) -> list[Phase]:
    """The phase that a checkpoint of this step belongs to, and any after it."""
    phase = functools.partial(
        Phase, module=member.module, task=task, seed=config.seed, folder=folder
    )
    last = phase(
        name=config.method["name"].rpartition(":")[2],
        method=method,
        settings=config.train,
        offset=config.pretrain.steps if config.pretrain else 0,
        selects=task.validation is not None,
    )
    if config.pretrain and step <= last.offset:
        return [phase(name="source_only", method=SourceOnly(), settings=config.pretrain), last]
    return [last]


def conclude(member: Member, last: Phase, end: Snapshot) -> Fit:
    """The member, with the weights that its last phase delivers."""
    state, best, seconds = end
    model = best.model if best else state.model
    member = dataclasses.replace(
        member, variables=model.network, corrections=last.method.corrections(model)
    )
    selected_by = f"data.validation, at step {best.step}" if best else "last step"
    return Fit(member, last.offset + last.settings.steps, float(seconds), selected_by)


def _fit_subspace(method: Subspace, task: Task, scaler: Scaler) -> Fit:
    if len(task.target.shape) > 2:
        raise InputError("tca and gfk take feature vectors; for images, use a frozen backbone")
    if task.target.shape[0] < 2:
        raise InputError("tca and gfk need at least two target rows")
    assert task.source is not None
    started = time.perf_counter()
    variables = method.fit(task.source.rows, task.source.labels, task.target)
    member = Member(Neighbours(unit_norm=method.unit_norm), len(task.classes), scaler, variables)
    return Fit(member, 0, time.perf_counter() - started, "closed form")
