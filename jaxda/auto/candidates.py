"""Trains `auto`'s candidates in turn, and keeps each one so that a run can resume."""

import dataclasses
import logging
import time
from typing import Any

import numpy as np

from jaxda.assess.choice import Blend
from jaxda.assess.evidence import OWN
from jaxda.assess.selection import Entry, Selection
from jaxda.auto.portfolio import FIRST, NETWORK, Candidate
from jaxda.config.schema import Config
from jaxda.errors import InputError, Stopped, TrainingError
from jaxda.learners.base import Fitted, Learner, Session
from jaxda.learners.build import build_learner
from jaxda.learners.neural import Neural
from jaxda.learners.own import Own
from jaxda.learners.plain import Plain
from jaxda.predictor import storage
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Problem
from jaxda.problem.quantity import Output
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
_RECORD, _FOLDS = "candidates/{}/effort.json", "candidates/{}.folds.json"


@dataclasses.dataclass
class Candidates:
    """The trained members by name, and why any others failed.

    Attributes:
        controls: the learners of those that don't adapt.
        steps: the networks' steps so far, by which the log and the checkpoints count.
        cross_validated: how many rows the folds hold.
    """

    config: Config
    problem: Problem
    session: Session
    module: Any
    members: dict[str, Member] = dataclasses.field(default_factory=dict)
    controls: dict[str, Learner] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    steps: int = 0
    cross_validated: int = 0
    _plain: set[str] = dataclasses.field(default_factory=set)
    seconds: float = 0.0

    @property
    def folder(self) -> RunFolder | None:
        return self.session.folder

    @property
    def networks(self) -> list[str]:
        return [name for name in self.members if name not in self._plain]

    def train_first(self, start: Member | None) -> Member:
        """The network that doesn't adapt, which is the user's own if there is one."""
        learner = build_learner(FIRST.config(self.config, 0), module=self.module)
        self.controls[NETWORK] = learner
        if start:
            scaler = start.scaler.retarget(self.problem.target)
            self.members[NETWORK] = dataclasses.replace(start.unadapted(), scaler=scaler)
            if not self.read(_RECORD.format(NETWORK)):
                self._keep(NETWORK, self.members[NETWORK])
        else:
            self._train(FIRST, learner)
        return self.members[NETWORK]

    def train(self, candidates: list[Candidate]) -> None:
        for number, candidate in enumerate(candidates, start=1):
            learner = build_learner(candidate.config(self.config, number), module=self.module)
            try:
                self._train(candidate, learner)
            except TrainingError as error:
                _log.warning("%s", error)
                self.failures[candidate.name] = "its training diverged"
                # Or a resumed run would train it again, from a later candidate's checkpoint.
                self.write(_RECORD.format(candidate.name), {"diverged": str(error)})
            except InputError as error:
                if isinstance(learner, Neural):
                    raise
                _log.warning("%s is left out: %s", candidate.name, error)
                self.failures[candidate.name] = str(error)
            else:
                if not learner.adapts:
                    self.controls[candidate.name] = learner

    def train_all(self, candidates: list[Candidate]) -> None:
        self.train_first(None)
        self.train(candidates)
        self.read_own()

    def read_own(self) -> None:
        """The user's own model, if there is one."""
        if self.problem.inputs.score_features:
            self.controls[OWN] = Own()
            self._train(Candidate(OWN, {}), self.controls[OWN])

    def cross_validate(self, name: str, folds: list[np.ndarray]) -> np.ndarray:
        """A control's probabilities for each fold's rows, from a model that never saw them."""
        if not (record := self.read(_FOLDS.format(name))):
            _log.info("Cross-validating %s", name)
            started = time.perf_counter()
            found = np.concatenate([self._without(self.controls[name], fold) for fold in folds])
            rounded = found.astype(float).round(6).tolist()
            record = {"seconds": time.perf_counter() - started, "probabilities": rounded}
            self.write(_FOLDS.format(name), record)
        self.seconds += record["seconds"]
        self.cross_validated = len(record["probabilities"])
        return np.array(record["probabilities"])

    def fitted(self, blend: Blend, output: Output, selection: Selection) -> Fitted:
        """The networks lead, the heaviest first. One is always kept, for its features."""
        ranked = sorted(self.networks, key=lambda name: -blend.weights.get(name, 0))
        networks = [name for name in ranked if name in blend.weights] or ranked[:1]
        names = [*networks, *(name for name in blend.weights if name not in networks)]
        model = Ensemble(
            members=tuple(self.members[name] for name in names),
            weights=tuple(blend.weights.get(name, 0.0) for name in names),
            calibration={"source": blend.source, "target": blend.target},
            networks=len(networks),
        )
        effort = self.steps, self.seconds
        return Fitted(model, *effort, "label-free signals", output, selection, self.members)

    def failed_entries(self) -> list[Entry]:
        return [Entry(name, True, False, 0.0, cause, {}) for name, cause in self.failures.items()]

    def _without(self, learner: Learner, fold: np.ndarray) -> np.ndarray:
        self.stop_if_asked()
        source = self.problem.source
        assert source is not None
        rest = source.take(np.setdiff1d(np.arange(len(source.labels)), fold))
        problem = dataclasses.replace(self.problem, source=rest, holdout=None, validation=None)
        if isinstance(learner, Plain):
            return learner.try_out(problem, source.rows[fold])
        return learner.fit(problem, Session()).model.probabilities(source.rows[fold], "source")

    def _train(self, candidate: Candidate, learner: Learner) -> None:
        name, offset = candidate.name, self.steps
        if isinstance(learner, Neural):
            self.steps += learner.config.train.steps
        else:
            self._plain.add(name)
        if self.folder and (record := self.read(_RECORD.format(name))):
            if "diverged" in record:
                raise TrainingError(record["diverged"])
            module = self.module or self.config.model.name
            self.members[name] = storage.load_member(self.folder.candidate(name), module)
            self.seconds += record["seconds"]
            return
        if not isinstance(learner, Neural):  # a network stops by itself, at a checkpoint
            self.stop_if_asked()
        _log.info("Training %s", name)
        # Validation labels refine the blend, so they mustn't also tune each one.
        problem = dataclasses.replace(self.problem, validation=None)
        session = dataclasses.replace(self.session, name=name, offset=offset)
        fitted = learner.fit(problem, session, self.members.get(candidate.continues or ""))
        self.seconds += fitted.seconds
        self._keep(name, fitted.model.members[0], fitted.seconds)

    def _keep(self, name: str, member: Member, seconds: float = 0.0) -> None:
        self.members[name] = member
        if self.folder:
            predictor = Predictor(self.problem.output, self.problem.inputs, Ensemble((member,)))
            storage.save(predictor, self.folder.candidate(name), self.folder.candidate(NETWORK))
        self.write(_RECORD.format(name), {"seconds": seconds})

    def stop_if_asked(self) -> None:
        if self.folder and self.folder.stopping():
            raise Stopped("stopped between two candidates; run the same command to go on")

    def read(self, name: str) -> dict[str, Any] | None:
        return self.folder.read_json(name) if self.folder else None

    def write(self, name: str, record: dict[str, Any]) -> None:
        if self.folder:
            self.folder.write_json(name, record)
