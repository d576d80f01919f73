"""Trains `auto`'s candidates, and keeps each one so that a run can resume."""

import contextlib
import dataclasses
import functools
import logging
import time
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from jaxda.auto.background import Background, Pending, is_brief
from jaxda.auto.portfolio import FIRST, NETWORK, Candidate
from jaxda.config.schema import Config
from jaxda.data.dataset import Rows
from jaxda.ensemble.blend import Blend
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.errors import InputError, Stopped, TrainingError
from jaxda.learners.base import Learner, Session, fit_scaler
from jaxda.learners.build import build_learner
from jaxda.learners.clustering import Clustering
from jaxda.learners.neural import Neural
from jaxda.learners.own import Own
from jaxda.learners.plain import Plain
from jaxda.models.architectures import Network
from jaxda.predictor import storage
from jaxda.problem.problem import Labelled, Problem
from jaxda.result import OWN_MODEL, Notice, notice
from jaxda.runtime import notices, progress
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
_RECORD = "candidates/{}/effort.json"
_FOLDS = "candidates/{}.folds.json"
_STEPS_AGAIN = 1000


@dataclasses.dataclass
class Candidates:
    """The trained members by name, and why any others failed.

    Brief networks train in the background. They are members once `wait` returns, which must be
    within the `with` block.

    Attributes:
        controls: the learners of those that don't adapt.
        steps: the networks' steps so far, by which the log and the checkpoints count.
        cross_validated: how many rows the folds hold.
        seconds: the time spent in training. Of a background fit, only the wait for it counts.
    """

    config: Config
    problem: Problem
    session: Session
    module: Any
    members: dict[str, Member] = dataclasses.field(default_factory=dict)
    controls: dict[str, Learner] = dataclasses.field(default_factory=dict)
    failures: dict[str, Notice] = dataclasses.field(default_factory=dict)
    steps: int = 0
    cross_validated: int = 0
    seconds: float = 0.0
    _plain: set[str] = dataclasses.field(default_factory=set)
    _held_out: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    _order: list[str] = dataclasses.field(default_factory=list)
    _pending: dict[str, Pending] = dataclasses.field(default_factory=dict)
    _background: Background = dataclasses.field(default_factory=Background)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        self._background.close()
        if kind is Stopped:
            self._keep_finished()

    @functools.cached_property
    def _is_brief(self) -> bool:
        return is_brief(self.config, self.problem, self.session)

    @property
    def folder(self) -> RunFolder | None:
        return self.session.folder

    @property
    def networks(self) -> list[str]:
        return [name for name in self.members if name not in self._plain]

    def train_first(self, start: Member | None) -> Member:
        """The network that doesn't adapt, which is the user's own if there is one.

        If it trains in the background, the member that is returned has only its scaler.
        """
        learner = build_learner(FIRST.config(self.config, 0), module=self.module)
        self.controls[NETWORK] = learner
        self._order.append(NETWORK)
        if start:
            scaler = start.scaler.retarget(self.problem.target)
            self.members[NETWORK] = dataclasses.replace(start.unadapted(), scaler=scaler)
            if not self.read(_RECORD.format(NETWORK)):
                self._keep(NETWORK, self.members[NETWORK])
            return self.members[NETWORK]
        self._train(FIRST, learner)
        if NETWORK in self.members:
            return self.members[NETWORK]
        scaler = fit_scaler(self.config.data.preprocess, self.problem, None)
        return Member(Network(name="mlp"), len(self.problem.output), scaler, {})

    def train(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            learner = self._learner(candidate)
            self._order.append(candidate.name)
            try:
                with self._noting_divergence(candidate.name):
                    self._train(candidate, learner)
                    if not learner.adapts:
                        self.controls[candidate.name] = learner
            except InputError as error:
                if isinstance(learner, Neural):
                    raise
                _log.warning("%s is left out: %s", candidate.name, error)
                self.failures[candidate.name] = notice("verbatim", text=str(error))

    def trained_on(
        self, source: Labelled, target: Rows, candidates: list[Candidate], *, record: str
    ) -> dict[str, np.ndarray]:
        """Trains them anew between other domains, and gives their outputs for that `target`.

        Args:
            record: the file in the run's folder that keeps the result.
        """
        if not (found := self.read(record)):
            self.stop_if_asked()
            problem = dataclasses.replace(self.problem, source=source, holdout=None, target=target)
            train = self.config.train
            train = train.model_copy(update={"steps": min(train.steps, _STEPS_AGAIN)})
            config = self.config.model_copy(update={"train": train})
            with notices.silenced(), Candidates(config, problem, Session(), self.module) as again:
                if FIRST in candidates:
                    again.train_first(None)
                    again.read_own()
                again.train([each for each in candidates if each != FIRST])
                again.wait()
            outputs = {name: x.probabilities(target, "target") for name, x in again.members.items()}
            rounded = {name: x.astype(float).round(4).tolist() for name, x in outputs.items()}
            found = {"seconds": again.seconds, "found": rounded}
            self.write(record, found)
        self.seconds += found["seconds"]
        return {name: np.array(x) for name, x in found["found"].items() if name in self.members}

    def read_own(self) -> None:
        """The user's own model, if there is one."""
        if self.problem.inputs.score_features:
            self.controls[OWN_MODEL] = Own()
            self._order.append(OWN_MODEL)
            self._train(Candidate(OWN_MODEL, {}), self.controls[OWN_MODEL])

    def wait(self) -> None:
        """For the networks in the background. The members are then in the portfolio's order."""
        for name in list(self._pending):
            self.stop_if_asked()
            with self._noting_divergence(name):
                self._collect(name)
        self.members = {name: self.members[name] for name in self._order if name in self.members}

    def cross_validate(self, name: str, folds: list[np.ndarray]) -> np.ndarray:
        """A control's probabilities for each fold's rows, from a model that never saw them."""
        if name in self._held_out:
            return self._held_out[name]
        if not (record := self.read(_FOLDS.format(name))):
            progress.doing(f"Cross-validating {name}")
            started = time.perf_counter()
            found = np.concatenate([self._without(self.controls[name], fold) for fold in folds])
            rounded = found.astype(float).round(6).tolist()
            record = {"seconds": time.perf_counter() - started, "probabilities": rounded}
            self.write(_FOLDS.format(name), record)
        self.seconds += record["seconds"]
        self.cross_validated = len(record["probabilities"])
        self._held_out[name] = np.array(record["probabilities"])
        return self._held_out[name]

    def ensemble(self, blend: Blend) -> Ensemble:
        """The networks lead, the heaviest first. One is always kept, for its features."""
        ranked = sorted(self.networks, key=lambda name: -blend.weights.get(name, 0))
        networks = [name for name in ranked if name in blend.weights] or ranked[:1]
        names = [*networks, *(name for name in blend.weights if name not in networks)]
        return Ensemble(
            members=tuple(self.members[name] for name in names),
            weights=tuple(blend.weights.get(name, 0.0) for name in names),
            calibration={"source": blend.source, "target": blend.target},
            networks=len(networks),
        )

    def _learner(self, candidate: Candidate) -> Learner:
        """Networks are numbered apart from the rest, so that leaving some out changes no seed."""
        number = 1 + sum(name in self._plain for name in self._order)
        if candidate.is_network:
            number = sum(name not in self._plain for name in self._order)
        learner = build_learner(candidate.config(self.config, number), module=self.module)
        if not isinstance(learner, Clustering):
            return learner
        teachers = [self.members[name] for name in candidate.teachers if name in self.members]
        return dataclasses.replace(learner, teachers=tuple(teachers))

    def _without(self, learner: Learner, fold: np.ndarray) -> np.ndarray:
        self.stop_if_asked()
        source = self.problem.source
        assert source is not None
        rest = source.take(np.setdiff1d(np.arange(len(source.labels)), fold))
        problem = dataclasses.replace(self.problem, source=rest, holdout=None, validation=None)
        if isinstance(learner, Plain):
            return learner.try_out(problem, source.rows[fold])
        session = Session(records=[] if self._is_brief else None)
        return learner.fit(problem, session).model.probabilities(source.rows[fold], "source")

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
        if self._is_brief or not isinstance(learner, Neural):  # the others stop at a checkpoint
            self.stop_if_asked()
        progress.doing(f"Training {name}")
        # Validation labels refine the blend, so they mustn't also tune each one.
        problem = dataclasses.replace(self.problem, validation=None)
        session = dataclasses.replace(self.session, name=name, offset=offset)
        earlier = candidate.continues or ""
        if self._is_brief and isinstance(learner, Neural):
            start = self._pending.get(earlier) or self.members.get(earlier)
            self._pending[name] = self._background.start(learner, problem, session, start)
            return
        fitted = learner.fit(problem, session, self.members.get(earlier))
        self._keep(name, fitted.model.members[0], fitted.seconds)

    def _collect(self, name: str) -> None:
        """Waits for a network, and logs it after those before it."""
        session, future = self._pending.pop(name)
        progress.doing(f"Training {name}")
        started = time.perf_counter()
        future.exception()
        waited = time.perf_counter() - started
        if self.folder:
            self.folder.rewind(session.offset, then=session.records or ())
        fitted = future.result()
        self._keep(name, fitted.model.members[0], min(fitted.seconds, waited))

    def _keep_finished(self) -> None:
        """Up to the first that is not, since the log takes them in order."""
        for name, pending in list(self._pending.items()):
            if pending.future.cancelled():
                return
            with self._noting_divergence(name):
                self._collect(name)

    @contextlib.contextmanager
    def _noting_divergence(self, name: str) -> Iterator[None]:
        try:
            yield
        except TrainingError as error:
            if name == NETWORK:
                raise
            _log.warning("%s", error)
            self.failures[name] = notice("diverged")
            self.controls.pop(name, None)
            # Or a resumed run would train it again, from a later candidate's checkpoint.
            self.write(_RECORD.format(name), {"diverged": str(error)})

    def _keep(self, name: str, member: Member, seconds: float = 0.0) -> None:
        self.members[name] = member
        self.seconds += seconds
        if self.folder:
            path = self.folder.candidate(name)
            earliest = self.folder.candidate(next(iter(self.members)))
            storage.save_member(member, self.problem.output, self.problem.inputs, path, earliest)
        self.write(_RECORD.format(name), {"seconds": seconds})

    def stop_if_asked(self) -> None:
        if self.folder and self.folder.stopping():
            raise Stopped("stopped between two candidates; run the same command to go on")

    def read(self, name: str) -> dict[str, Any] | None:
        return self.folder.read_json(name) if self.folder else None

    def write(self, name: str, record: dict[str, Any]) -> None:
        if self.folder:
            self.folder.write_json(name, record)
