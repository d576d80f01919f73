"""The models that a practitioner would try first. A library fits them, and JAX applies them."""

import dataclasses
import time
from typing import Any, Protocol

import numpy as np

from jaxda.config import learners as tables
from jaxda.config.schema import Config
from jaxda.data.scaling import is_per_domain
from jaxda.learners.base import Fitted, Session, fit_scaler, require_vectors
from jaxda.learners.linear import Logistic
from jaxda.learners.trees import Boosting, Voting
from jaxda.models.layers import Variables
from jaxda.predictor.member import Architecture, Ensemble, Member
from jaxda.problem.problem import Labelled, Problem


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
        assert problem.source is not None
        started, classes = time.perf_counter(), len(problem.output)
        scaler = fit_scaler(self.config.data.preprocess, problem, start)
        scaled = problem.source._replace(rows=scaler.apply(problem.source.rows, "source"))
        solution = self.solve(scaled, classes)
        member = Member(solution.architecture, classes, scaler, solution.variables())
        return Fitted(Ensemble((member,)), 0, time.perf_counter() - started, "a single fit")

    def solve(self, scaled: Labelled, classes: int) -> Solution:
        data = scaled.weighted(self.config.train.class_weight)
        return _SOLVERS[type(self.settings)](self.settings, data, classes, self.config.seed)
