"""The models that a practitioner would try first. A library fits them, and they become arrays."""

import dataclasses
import time
from typing import Any, Protocol

import numpy as np

from jaxda.config import methods as tables
from jaxda.config.schema import Config
from jaxda.data.scaling import Scaler, is_per_domain
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Architecture, Member
from jaxda.learners.base import Fitted, Session, fit_scaler, require_vectors
from jaxda.learners.linear import Logistic, Ridge
from jaxda.learners.trees import Boosting, Voting
from jaxda.models.layers import Variables
from jaxda.problem import sources
from jaxda.problem.problem import Problem
from jaxda.result import notice


class Solution(Protocol):
    """A library's fitted model."""

    architecture: Architecture

    def probabilities(self, rows: Any) -> np.ndarray:
        """By the library's own code, with a column for each of the problem's classes."""

    def variables(self) -> Variables:
        """The same model, as the arrays of `architecture`."""


_SOLVERS: dict[type, Any] = {
    tables.Linear: Logistic,
    tables.BoostedTrees: Boosting,
    tables.ExtraTrees: Voting,
}


@dataclasses.dataclass(frozen=True)
class Plain:
    config: Config
    settings: Any

    @property
    def adapts(self) -> bool:
        return is_per_domain(self.config.data.preprocess)

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        """Of `start`, only the preprocessing is kept."""
        require_vectors(problem, "linear models and trees")
        started = time.perf_counter()
        scaler, solution = self._solve(problem, start)
        member = Member(solution.architecture, len(problem.output), scaler, solution.variables())
        return Fitted(Ensemble((member,)), 0, time.perf_counter() - started, notice("single_fit"))

    def try_out(self, problem: Problem, rows: Any) -> np.ndarray:
        """Fits, and predicts some source rows. A model that is used once need not be laid out."""
        scaler, solution = self._solve(problem, None)
        return solution.probabilities(scaler.apply(rows, "source"))

    def _solve(self, problem: Problem, start: Member | None) -> tuple[Scaler, Solution]:
        assert problem.source is not None
        scaler = fit_scaler(self.config.data.preprocess, problem, start)
        data = sources.scaled(problem.source.weighted(self.config.train.class_weight), scaler)
        solver = _SOLVERS[type(self.settings)]
        if solver is Logistic and len(problem.output) == 1:
            solver = Ridge
        return scaler, solver(self.settings, data, len(problem.output), self.config.seed)
