"""One phase of a run: steps, with logging, evaluation and checkpoints between them."""

import dataclasses
import functools
import logging
import time
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxda.config.schema import TrainConfig
from jaxda.data.scaling import Domain
from jaxda.ensemble.member import Member
from jaxda.errors import Stopped, TrainingError
from jaxda.learners.base import Session
from jaxda.learners.networks import RUNS_ONCE, InitialState
from jaxda.methods.base import Batch, Method, Model
from jaxda.methods.context import SmoothedCrossEntropy
from jaxda.models.layers import Variables, without_weights
from jaxda.problem.problem import Labelled
from jaxda.runtime import hosts
from jaxda.runtime.progress import progress_bar
from jaxda.store import checkpoints
from jaxda.store.folder import RunFolder
from jaxda.training.feed import Feed
from jaxda.training.layout import Layout, local
from jaxda.training.loop import Loop
from jaxda.training.padding import narrowed, widened
from jaxda.training.prefix import cache_prefix
from jaxda.training.trainer import State, Trainer

_log = logging.getLogger(__name__)
_EVALUATED_ROWS = 10_000


class Best(NamedTuple):
    """The model that has done best on `data.validation`."""

    accuracy: Any
    step: Any
    model: Model


class Snapshot(NamedTuple):
    """What a checkpoint holds. `seconds` counts the run's training time, compilation left out."""

    state: State
    best: Best | None
    seconds: Any


@dataclasses.dataclass(frozen=True)
class Phase:
    """Training with one method.

    Attributes:
        offset: the steps that earlier phases took. Logs and checkpoints count from it.
        selects: deliver the evaluated step that does best on `data.validation`.
    """

    name: str
    method: Method
    settings: TrainConfig
    initial: InitialState
    seed: int
    session: Session
    offset: int = 0
    selects: bool = False

    @property
    def folder(self) -> RunFolder | None:
        return self.session.folder

    def member_with(self, model: Model) -> Member:
        member, variables = self.initial.member, model.network
        if self.session.is_brief:
            variables = narrowed(variables, member.variables)
        corrections = self.method.corrections(model)
        return dataclasses.replace(member, variables=variables, corrections=corrections)

    def run(self, variables: Variables, seconds: float, saved: dict[str, Any] | None) -> Snapshot:
        """Trains from these variables, or else from the checkpoint `saved`."""
        loop, (state, best, seconds) = self.begin(variables, seconds, saved)
        self.announce(state)
        self._announce_layout(loop.layout)
        state = hosts.as_on_first(state)
        step, steps = int(state.step), self.settings.steps
        with progress_bar(shown=not self.session.is_brief) as bar:
            row = bar.add_task(self.name, total=steps, completed=step)
            while step < steps:
                try:
                    state, metrics = loop.advance(state, self.next_event(step) - step)
                    step = int(state.step)
                    snapshot = Snapshot(state, best, seconds + loop.seconds)
                    best = self.review(step, snapshot, metrics)
                    self._save(step, snapshot._replace(best=best))
                except TrainingError as error:
                    raise TrainingError(f"{self.name}: {error}. {self._advice()}") from None
                bar.update(
                    row, completed=step, description=f"{self.name} loss {metrics['loss']:.3f}"
                )
        # An accelerator's sums may vary from run to run, and so from one process's copy to another.
        return hosts.as_on_first(jax.device_get(Snapshot(state, best, seconds + loop.seconds)))

    def begin(
        self, variables: Variables, seconds: float, saved: dict[str, Any] | None
    ) -> tuple[Loop, Snapshot]:
        """The loop, and where it starts from."""
        if saved:
            variables = checkpoints.fill(variables, saved, prefix="state-model-network-")
        settings, pool = self.settings, self._pool()
        optimizer = settings.build_optimizer()
        module = without_weights(self.initial.member.module)
        trainer = Trainer(module, self.method, optimizer, settings.precision, loss=self._loss)
        if self.session.is_brief:
            variables, pool = widened(trainer.module, variables, pool)
        if not settings.augment.enabled:
            started = time.perf_counter()
            visits = settings.steps * settings.batch_size
            trainer, pool = cache_prefix(
                trainer, variables, pool, visits, self._stop_if_all_is_saved
            )
            seconds += time.perf_counter() - started
        feed = Feed(trainer.module, pool, settings.batch_size, self.seed)
        seed = np.uint32(self.seed)
        # A run that has begun goes on, and a candidate of `auto`'s is judged by its result.
        checked = not saved and not self.session.name
        state, step_key = _start(trainer, seed, feed.gather(0), settings.steps, variables, checked)
        best = Best(-np.inf, 0, _copy(state.model)) if self.selects else None
        if saved:
            state, best, spent = checkpoints.fill(Snapshot(state, best, seconds), saved)
            state, seconds = jax.tree.map(jax.numpy.array, state), float(spent)
        devices = hosts.devices() if self.folder else ()
        loop = Loop(trainer, feed, step_key, settings.augment, devices, settings.steps)
        return loop, Snapshot(state, best, seconds)

    def announce(self, state: State) -> None:
        """Says so, if training starts from a checkpoint."""
        if not state.step:
            return
        _log.info("Resuming from step %d", self.offset + state.step)
        if state.horizon != self.settings.steps:
            _log.info(
                "Any ramp or decay still spans the original %d steps, then keeps its last value",
                state.horizon,
            )

    def _announce_layout(self, layout: Layout) -> None:
        if layout.mesh and layout.shares < layout.mesh.size:
            _log.warning(
                "only %d of the %d devices have work of their own; to use them all, the rows must "
                "be dense and the batch size a multiple of %d",
                layout.shares,
                layout.mesh.size,
                layout.mesh.size,
            )

    @property
    def _loss(self) -> SmoothedCrossEntropy | None:
        """A regression has no classes to spread a label over."""
        share = self.settings.label_smoothing
        return SmoothedCrossEntropy(share) if share and self.initial.problem.output.labels else None

    @property
    def _evaluate_every(self) -> int:
        return self.settings.evaluate_every or self.selects * self.settings.log_every

    @property
    def _score(self) -> str:
        return self.initial.problem.output.training_score

    def next_event(self, step: int) -> int:
        """The next step at which something is logged, evaluated or saved."""
        periods = (self.settings.log_every, self._evaluate_every, self.settings.checkpoint_every)
        return min(self.settings.steps, *((step // p + 1) * p for p in periods if p))

    def evaluates(self, step: int) -> bool:
        return self._due(step, self._evaluate_every)

    def saves(self, step: int) -> bool:
        return self._due(step, self.settings.checkpoint_every)

    def review(self, step: int, snapshot: Snapshot, metrics: dict[str, float]) -> Best | None:
        """Evaluates and logs, if it is time to. Returns the best model so far."""
        state, best, seconds = snapshot
        scores = self._evaluate(local(state.model)) if self.evaluates(step) else {}
        if best and scores and scores[f"validation_{self._score}"] >= best.accuracy:
            best = Best(scores[f"validation_{self._score}"], self.offset + step, _copy(state.model))
        if scores or self._due(step, self.settings.log_every):
            where = {"step": self.offset + step, "phase": self.name, "seconds": round(seconds, 3)}
            self.session.log(where | metrics | scores)
        return best

    def _due(self, step: int, period: int) -> bool:
        return period > 0 and (step % period == 0 or step == self.settings.steps)

    def _save(self, step: int, snapshot: Snapshot) -> None:
        if self.folder is None:
            return
        stopping = self.folder.stopping()
        if stopping or self.saves(step):
            self.folder.flush_log()
            self.folder.checkpoints.save(self.offset + step, snapshot)
        if stopping:
            raise Stopped(f"stopped at step {self.offset + step}; run the same command to go on")

    def _stop_if_all_is_saved(self) -> None:
        """Before the first step there is nothing to save, unless an earlier phase has not been."""
        if self.folder and self.folder.stopping():
            saved = hosts.on_first(self.folder.checkpoints.steps)
            if max(saved, default=0) >= self.offset:
                raise Stopped("stopped; run the same command to go on")

    def _evaluate(self, model: Model) -> dict[str, float]:
        member, problem, scores = self.member_with(model), self.initial.problem, {}
        if problem.holdout:
            scores[f"source_{self._score}"] = accuracy(member, problem.holdout, "source")
        if problem.validation:
            scores[f"validation_{self._score}"] = accuracy(member, problem.validation, "target")
        if self.session.monitor:
            scores[f"target_{self._score}"] = self.session.monitor(member)
        return scores

    def _pool(self) -> Batch:
        """All the rows that this method trains on."""
        target = self.initial.target if self.method.uses_target else None
        if self.initial.source is None or not self.method.uses_source:
            return Batch(target=target)
        source = self.initial.source.weighted(self.settings.class_weight)
        return Batch(source.rows, source.labels, target, source.weights)

    def _advice(self) -> str:
        kept = self.folder.checkpoints.steps() if self.folder else []
        advice = "Try a lower train.learning_rate or method.weight, or data.preprocess."
        return (
            f"The last good checkpoint, of step {kept[-1]}, is kept. {advice}" if kept else advice
        )


def accuracy(member: Member, data: Labelled, domain: Domain) -> float:
    """On few enough rows to be measured between steps. For regression it is R²."""
    data = data.at_most(_EVALUATED_ROWS)
    found = member.probabilities(data.rows, domain)
    if member.num_classes == 1:
        return float(1 - np.mean((found[:, 0] - data.labels) ** 2) / (data.labels.var() or 1))
    return float(np.mean(found.argmax(axis=1) == data.labels))


@functools.partial(jax.jit, static_argnames="checked", compiler_options=RUNS_ONCE)
def _start(
    trainer: Trainer, seed: Any, batch: Batch, steps: int, variables: Variables, checked: bool
) -> tuple[State, jax.Array]:
    """The first state, and the key of all the steps."""
    init_key, step_key = jax.random.split(jax.random.fold_in(jax.random.key(seed), 1))
    init = trainer.init if checked else trainer.init_unchecked
    return init(init_key, batch, steps, variables), step_key


def _copy(model: Model) -> Model:
    """A copy on the host, which outlives the step that reuses the state's buffers."""
    return jax.tree.map(np.array, model)
