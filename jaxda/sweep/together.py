"""Trains a group of members together, through the phases that each would take alone."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import jax

from jaxda.errors import TrainingError
from jaxda.learners.base import Fitted
from jaxda.learners.neural import Neural, conclude
from jaxda.learners.phase import Phase, Snapshot
from jaxda.run.job import Job
from jaxda.runtime.progress import progress_bar
from jaxda.store.sweep_folder import SweepFolder
from jaxda.training.loop import check_finite, check_weights
from jaxda.training.stacked import Stack

Saved = dict[str, dict[str, Any]]


@dataclasses.dataclass
class _Runner:
    """A member that has not diverged. `phases` are those that it has yet to finish."""

    name: str
    job: Job
    phases: list[Phase]
    snapshot: Snapshot | None = None

    @property
    def slot(self) -> Hashable:
        """Members that start from the same source model train it once."""
        config = self.job.config
        return (config.seed, config.pretrain) if self.phases[1:] else self.name


def fit_together(
    jobs: dict[str, Job], folder: SweepFolder, step: int, saved: Saved
) -> dict[str, Fitted]:
    """The trained members by name, less those that diverge, whose folders are marked so.

    Args:
        step, saved: the checkpoint to resume from, or 0 and nothing.
    """
    runners, by_seed = [], {}
    for name, job in jobs.items():
        learner, seed = job.learner, job.config.seed
        assert isinstance(learner, Neural) and job.folder
        if seed not in by_seed:
            by_seed[seed] = learner.set_up(job.task.problem, job.start)
        job.folder.rewind(step)
        runners.append(_Runner(name, job, learner.phases_from(step, by_seed[seed], job.session)))

    while runners and runners[0].phases[1:]:
        runners, saved = _run_phase(runners, folder, saved), {}
        for runner in runners:
            del runner.phases[0]
    runners = runners and _run_phase(runners, folder, saved)
    return {r.name: conclude(r.phases[0], r.snapshot) for r in runners if r.snapshot}


def _run_phase(runners: list[_Runner], folder: SweepFolder, saved: Saved) -> list[_Runner]:
    """Takes the runners through their next phase, and returns those that are left."""
    phase, is_last, size = runners[0].phases[0], not runners[0].phases[1:], len(runners)
    begun: dict[Hashable, Any] = {}
    for runner in runners:
        if runner.slot not in begun:
            end = runner.snapshot
            variables = (
                end.state.model.network if end else runner.phases[0].initial.member.variables
            )
            begun[runner.slot] = runner.phases[0].begin(
                variables, end.seconds if end else 0.0, saved.get(runner.name)
            )
        runner.snapshot = jax.device_get(begun[runner.slot][1])
    slots = {slot: index for index, slot in enumerate(begun)}
    loops, snapshots = zip(*begun.values(), strict=True)
    stack = Stack(loops, [snapshot.state for snapshot in snapshots])
    phase.announce(snapshots[0].state)

    with progress_bar() as bar:
        steps = phase.settings.steps
        row = bar.add_task(f"{phase.name} × {size}", total=steps, completed=stack.step)
        while runners and stack.step < steps:
            before = stack.seconds
            outcomes = stack.advance(phase.next_event(stack.step) - stack.step)
            step, share = stack.step, (stack.seconds - before) / size
            # At the very end, the members' own folders take the checkpoint's place.
            saves = folder.stopping() or (phase.saves(step) and not (is_last and step == steps))
            states = stack.states() if saves or step == steps or phase.evaluates(step) else None
            for runner in runners:
                slot = slots[runner.slot]
                _review(runner, folder, *outcomes[slot], states and states[slot], share)
            runners = [runner for runner in runners if runner.snapshot]
            if saves and runners:
                alive = {r.name: r.snapshot for r in runners if r.snapshot}
                folder.save(phase.offset + step, alive)
                folder.stop_if_asked()
            bar.update(row, completed=step)
    return runners


def _review(
    runner: _Runner,
    folder: SweepFolder,
    step: int,
    metrics: dict[str, float],
    state: Any,
    seconds: float,
) -> None:
    """Brings the runner's snapshot up to date, or takes it away if training has diverged."""
    phase, old = runner.phases[0], runner.snapshot
    assert old is not None
    try:
        check_finite(step, metrics)
        check_weights(step, state)
    except TrainingError as error:
        folder.member(runner.name).mark_diverged(
            runner.job.config.method["name"], f"{phase.name}: {error}"
        )
        runner.snapshot = None
        return
    snapshot = Snapshot(state or old.state, old.best, old.seconds + seconds)
    runner.snapshot = snapshot._replace(best=phase.review(step, snapshot, metrics))
