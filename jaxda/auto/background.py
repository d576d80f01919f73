"""Trains small networks in threads, while the caller grows trees and measures the data.

XLA compiles and steps outside Python's lock, and one small step can't keep two cores busy.
"""

import dataclasses
import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from jaxda.config.schema import Config
from jaxda.ensemble.member import Member
from jaxda.learners.base import Fitted, Session
from jaxda.learners.neural import Neural
from jaxda.problem.problem import Problem
from jaxda.runtime import hosts

#: Multiply-adds in the forward passes of a fit that takes a few seconds.
_BRIEF_WORK = 2e10
#: A user who asks for checkpoints more often than this gets them.
_CHECKPOINT_STEPS = 1000


def is_brief(config: Config, problem: Problem, session: Session) -> bool:
    """Whether a network is trained again so quickly that it needs no checkpoints."""
    is_dense_network = config.model.name == "mlp" or problem.inputs.embedder is not None
    if not is_dense_network or len(hosts.devices()) > 1:
        return False
    train, widths = config.train, (problem.target.shape[1], *config.model.hidden)
    if session.folder and 0 < train.checkpoint_every < _CHECKPOINT_STEPS:
        return False
    if session.folder and session.folder.checkpoints.steps():
        return False
    weights = sum(map(math.prod, zip(widths, (*widths[1:], len(problem.output)), strict=True)))
    return train.steps * train.batch_size * weights <= _BRIEF_WORK


class Pending(NamedTuple):
    """A fit that has been started. Its session gathers the log."""

    session: Session
    future: Future[Fitted]


class Background:
    """A thread for each method, so that fits which share a compilation wait for it in turn."""

    def __init__(self) -> None:
        self._threads: dict[str, ThreadPoolExecutor] = {}

    def start(
        self, learner: Neural, problem: Problem, session: Session, start: Pending | Member | None
    ) -> Pending:
        session = dataclasses.replace(session, folder=None, records=[])

        def fit() -> Fitted:
            earlier: Any = start
            if isinstance(start, Pending):
                diverged = start.future.exception()
                earlier = None if diverged else start.future.result().model.members[0]
            return learner.fit(problem, session, earlier)

        thread = self._threads.setdefault(learner.config.method["name"], ThreadPoolExecutor(1))
        return Pending(session, thread.submit(fit))

    def close(self) -> None:
        """Lets the running fits end, and drops the others."""
        for wait in False, True:
            for thread in self._threads.values():
                thread.shutdown(wait, cancel_futures=True)
        self._threads.clear()
