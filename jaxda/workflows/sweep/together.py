"""Trains a group of members together, through the phases that each would take alone."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import jax

from jaxda.errors import TrainingError
from jaxda.learners.neural import Fit, conclude, phases_from
from jaxda.learners.phase import Phase, Snapshot
from jaxda.learners.setup import set_up
from jaxda.methods import Method
from jaxda.predictor.predictor import Member
from jaxda.runtime.progress import progress_bar
from jaxda.store.sweep_folder import SweepFolder
from jaxda.training.loop import check_finite, check_weights
from jaxda.training.stacked import Stack
from jaxda.workflows.sweep.groups import Job

Saved = dict[str, dict[str, Any]]


@dataclasses.dataclass
class _Runner:
    """A member that has not diverged. `phases` are those that it has yet to finish."""

    job: Job
    member: Member
    phases: list[Phase]
    snapshot: Snapshot | None = None

    @property
    def lane(self) -> Hashable:
        """Members that start from the same source model train it once."""
        config = self.job.config
        return (config.seed, config.pretrain) if self.phases[1:] else self.job.name


def fit_together(
    jobs: list[Job], start: Member | None, folder: SweepFolder, step: int, saved: Saved
) -> dict[str, Fit]:
    """The trained members by name, less those that diverge, whose folders are marked so.

    Args:
        step, saved: the checkpoint to resume from, or 0 and nothing.
    """
    runners, by_seed = [], {}
    for job in jobs:
        config, method = job.config, job.method
        assert isinstance(method, Method)
        if config.seed not in by_seed:
            by_seed[config.seed] = set_up(config, method, job.task, start)
        task, member = by_seed[config.seed]
        job.folder.rewind(step)
        phases = phases_from(step, config, method, task, member, job.folder)
        runners.append(_Runner(job, member, phases))

    while runners and runners[0].phases[1:]:
        runners, saved = _run_phase(runners, folder, saved), {}
        for runner in runners:
            del runner.phases[0]
    runners = runners and _run_phase(runners, folder, saved)
    return {r.job.name: conclude(r.member, r.phases[0], r.snapshot) for r in runners if r.snapshot}


def _run_phase(runners: list[_Runner], folder: SweepFolder, saved: Saved) -> list[_Runner]:
    """Takes the runners through their next phase, and returns those that are left."""
    phase, is_last, size = runners[0].phases[0], not runners[0].phases[1:], len(runners)
    begun: dict[Hashable, Any] = {}
    for runner in runners:
        if runner.lane not in begun:
            end = runner.snapshot
            variables = end.state.model.network if end else runner.member.variables
            begun[runner.lane] = runner.phases[0].begin(
                variables, end.seconds if end else 0.0, saved.get(runner.job.name)
            )
        runner.snapshot = jax.device_get(begun[runner.lane][1])
    lanes = {lane: index for index, lane in enumerate(begun)}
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
                lane = lanes[runner.lane]
                _review(runner, *outcomes[lane], states and states[lane], share)
            runners = [runner for runner in runners if runner.snapshot]
            if saves and runners:
                alive = {r.job.name: r.snapshot for r in runners if r.snapshot}
                folder.save(phase.offset + step, alive)
                folder.stop_if_asked()
            bar.update(row, completed=step)
    return runners


def _review(
    runner: _Runner, step: int, metrics: dict[str, float], state: Any, seconds: float
) -> None:
    """Brings the runner's snapshot up to date, or takes it away if training has diverged."""
    phase, old = runner.phases[0], runner.snapshot
    assert old is not None
    try:
        check_finite(step, metrics)
        check_weights(step, state)
    except TrainingError as error:
        runner.job.folder.mark_diverged(runner.job.config, f"{phase.name}: {error}")
        runner.snapshot = None
        return
    snapshot = Snapshot(state or old.state, old.best, old.seconds + seconds)
    runner.snapshot = snapshot._replace(best=phase.review(step, snapshot, metrics))
