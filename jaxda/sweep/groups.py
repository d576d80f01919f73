"""Which members of a sweep can train together."""

import dataclasses
from collections.abc import Hashable, Iterable, Iterator

import jax
import numpy as np

from jaxda.config.methods import build_method
from jaxda.config.schema import Config
from jaxda.learners.neural import Neural
from jaxda.models.layers import Variables
from jaxda.run.job import Job
from jaxda.run.task import Task
from jaxda.runtime.devices import memory_share
from jaxda.training.optimizer import Optimizer

GROUP_BYTES = 1 << 30
GROUP_MEMBERS = 64
_TRACED = {f.name for f in dataclasses.fields(Optimizer) if f.metadata.get("pytree_node", True)}


def family(config: Config) -> Hashable:
    """What is left of a config without its seed and its float hyperparameters."""
    leaves, structure = jax.tree.flatten(build_method(config.method))
    varying: dict = {"seed": True, "method": True, "train": _TRACED, "pretrain": _TRACED}
    return config.model_dump_json(exclude=varying), structure, tuple(map(np.shape, leaves))


def stackable(job: Job) -> bool:
    """Dense vectors only: on the CPU, a vmap over convolutions' kernels is slower than a loop."""
    dense = all(isinstance(rows, np.ndarray) and rows.ndim == 2 for rows in _domains(job.task))
    return dense and isinstance(job.learner, Neural)


def groups(jobs: Iterable[Job], variables: Variables) -> Iterator[list[Job]]:
    """Splits stackable jobs of one family, whose networks are like `variables`, to fit memory."""
    group: list[Job] = []
    for job in jobs:
        if group and not _can_share([*group, job], variables):
            yield group
            group = []
        group.append(job)
    yield group


def _can_share(jobs: list[Job], variables: Variables) -> bool:
    config, task, learner = jobs[-1].config, jobs[-1].task, jobs[-1].learner
    assert isinstance(learner, Neural)
    weights, domains = jax.tree.leaves(variables), _domains(task)
    units = sum(w.shape[-1] for w in weights if w.ndim > 1)
    batch = 2 * max(phase.batch_size for phase in (config.train, config.pretrain) if phase)
    # Moments, gradients and the host's copies of the weights; activations; pairwise kernels.
    floats = 12 * sum(w.size for w in weights) + 4 * batch * (domains[-1].shape[1] + units)
    floats += 32 * batch**2
    if learner.method.frozen_groups:
        # Whether frozen stages are cached goes by the rows' count, which a seed can change.
        if [*map(len, domains)] != [*map(len, _domains(jobs[0].task))]:
            return False
        floats += 3 * units * sum(map(len, domains))
    # Each seed's rows are held as they were read, scaled, joined and on the device.
    data = 4 * sum(rows.nbytes for rows in domains) * len({job.config.seed for job in jobs})
    room = memory_share(1 / 4, GROUP_BYTES)
    return len(jobs) <= GROUP_MEMBERS and data + 4 * floats * len(jobs) <= room


def _domains(task: Task) -> list:
    problem = task.problem
    return [problem.source.rows, problem.target] if problem.source else [problem.target]
