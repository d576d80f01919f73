"""Trains a network with a gradient method, phase by phase."""

import dataclasses
import functools
from typing import Any

from jaxda.config.schema import Config
from jaxda.data.scaling import is_per_domain
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.learners.base import Fitted, Session
from jaxda.learners.networks import InitialState, set_up
from jaxda.learners.phase import Phase, Snapshot
from jaxda.methods import Method, SourceOnly
from jaxda.methods.source_only import HeadOnly
from jaxda.problem.problem import Problem
from jaxda.result import notice


@dataclasses.dataclass(frozen=True)
class Neural:
    """`module` is a Flax module or class, in place of the config's import path."""

    config: Config
    method: Method
    module: Any = None

    @property
    def adapts(self) -> bool:
        return self.method.uses_target or is_per_domain(self.config.data.preprocess)

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        initial, folder = self.set_up(problem, start), session.folder
        step, saved = (folder and folder.checkpoints.latest()) or (0, None)
        if step <= session.offset:
            step, saved = session.offset, None
        if folder:
            folder.rewind(step)
        variables, seconds = initial.member.variables, 0.0
        for phase in self.phases_from(step, initial, session):
            end = phase.run(variables, seconds, saved)
            variables, seconds, saved = end.state.model.network, end.seconds, None
        return conclude(phase, end)

    def set_up(self, problem: Problem, start: Member | None) -> InitialState:
        return set_up(self.config, self.method, problem, start, self.module)

    def phases_from(self, step: int, initial: InitialState, session: Session) -> list[Phase]:
        """The phase that a checkpoint of this step belongs to, and any after it."""
        config = self.config
        phase = functools.partial(Phase, initial=initial, seed=config.seed, session=session)
        last = phase(
            name=session.name or config.method["name"].rpartition(":")[2],
            method=self.method,
            settings=config.train,
            offset=session.offset + (config.pretrain.steps if config.pretrain else 0),
            selects=initial.problem.validation is not None,
        )
        if not config.pretrain or step > last.offset:
            return [last]
        name, method = "source_only", SourceOnly()
        if not self.method.needs_source_model:
            name, method = "head", HeadOnly()
        first = phase(
            name=session.name or name,
            method=method,
            settings=config.pretrain,
            offset=session.offset,
        )
        return [first, last]


def conclude(last: Phase, end: Snapshot) -> Fitted:
    """The model that the last phase delivers."""
    state, best, seconds = end
    member = last.member_with(best.model if best else state.model)
    selected_by = notice("validation_step", step=int(best.step)) if best else notice("last_step")
    steps = last.offset + last.settings.steps
    return Fitted(Ensemble((member,)), steps, float(seconds), selected_by)
