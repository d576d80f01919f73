"""Trains `auto`'s candidates in turn, and keeps each one so that a run can resume."""

import dataclasses
import logging
from typing import Any

from jaxda.auto.portfolio import CONTROL, Candidate
from jaxda.config.schema import Config
from jaxda.errors import TrainingError
from jaxda.learners.base import Session
from jaxda.learners.build import build_learner
from jaxda.predictor import storage
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Problem
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
_RECORD = "candidates/{}/effort.json"


@dataclasses.dataclass
class Candidates:
    """The trained members by name, the control first, and why any others failed."""

    config: Config
    problem: Problem
    session: Session
    module: Any
    members: dict[str, Member] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    steps: int = 0
    seconds: float = 0.0

    @property
    def folder(self) -> RunFolder | None:
        return self.session.folder

    def train_control(self, start: Member | None) -> Member:
        if start:  # the user's own model is the control
            scaler = start.scaler.retarget(self.problem.target)
            self._keep(CONTROL, dataclasses.replace(start.unadapted(), scaler=scaler))
        else:
            self._train(Candidate(CONTROL, {"name": CONTROL}), 0)
        return self.members[CONTROL]

    def train(self, candidates: list[Candidate]) -> None:
        for number, candidate in enumerate(candidates, start=1):
            try:
                self._train(candidate, number)
            except TrainingError as error:
                _log.warning("%s", error)
                self.failures[candidate.name] = "its training diverged"
                # Or a resumed run would train it again, from a later candidate's checkpoint.
                self._record(candidate.name, {"diverged": str(error)})

    def _train(self, candidate: Candidate, number: int) -> None:
        name, config, offset = candidate.name, candidate.config(self.config, number), self.steps
        self.steps += config.train.steps
        if self.folder and (record := self.folder.read_json(_RECORD.format(name))):
            if "diverged" in record:
                raise TrainingError(record["diverged"])
            self.members[name] = storage.load(
                self.folder.candidate(name), module=self.module or config.model.name
            ).members[0]
            self.seconds += record["seconds"]
            return
        _log.info("Training %s", name)
        start = self.members.get(candidate.continues or "")
        # Validation labels choose among the candidates, so they mustn't also tune each one.
        problem = dataclasses.replace(self.problem, validation=None)
        session = dataclasses.replace(self.session, name=name, offset=offset)
        fitted = build_learner(config, module=self.module).fit(problem, session, start)
        self.seconds += fitted.seconds
        self._keep(name, fitted.model.members[0], fitted.seconds)

    def _keep(self, name: str, member: Member, seconds: float = 0.0) -> None:
        self.members[name] = member
        if self.folder:
            predictor = Predictor(self.problem.output, self.problem.inputs, Ensemble((member,)))
            storage.save(predictor, self.folder.candidate(name), self.folder.candidate(CONTROL))
        self._record(name, {"seconds": seconds})

    def _record(self, name: str, record: dict[str, Any]) -> None:
        if self.folder:
            self.folder.write_json(_RECORD.format(name), record)
