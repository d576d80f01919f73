"""Trains `auto`'s candidates in turn, and keeps each one so that a run can resume."""

import dataclasses
import logging
from typing import Any

from jaxda.auto.portfolio import CONTROL, Candidate
from jaxda.config.method_table import build_method
from jaxda.config.schema import Config
from jaxda.errors import TrainingError
from jaxda.learners.neural import fit
from jaxda.methods.subspace import Subspace
from jaxda.predictor import storage
from jaxda.predictor.predictor import Member, Predictor
from jaxda.problem.problem import Task
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
_RECORD = "candidates/{}/effort.json"


@dataclasses.dataclass
class Candidates:
    """The trained members by name, the control first, and why any others failed."""

    config: Config
    task: Task
    folder: RunFolder | None
    module: Any
    members: dict[str, Member] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    steps: int = 0
    seconds: float = 0.0

    def train_control(self, start: Member | None) -> Member:
        if start:  # the user's own model is the control
            scaler = start.scaler.retarget(self.task.target)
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
        method = build_method(config.method)
        assert not isinstance(method, Subspace)
        start = self.members.get(candidate.continues or "")
        # Validation labels choose among the candidates, so they mustn't also tune each one.
        task = dataclasses.replace(self.task, validation=None)
        fitted = fit(
            config, method, task, self.folder, start, self.module, name=name, offset=offset
        )
        self.seconds += fitted.seconds
        self._keep(name, fitted.member, fitted.seconds)

    def _keep(self, name: str, member: Member, seconds: float = 0.0) -> None:
        self.members[name] = member
        if self.folder:
            predictor = Predictor(self.task.classes, self.task.inputs, (member,))
            storage.save(predictor, self.folder.candidate(name), self.folder.candidate(CONTROL))
        self._record(name, {"seconds": seconds})

    def _record(self, name: str, record: dict[str, Any]) -> None:
        if self.folder:
            self.folder.write_json(_RECORD.format(name), record)
