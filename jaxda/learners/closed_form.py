"""TCA and GFK: a projection, and the nearest source row."""

import dataclasses
import time
from typing import ClassVar

from jaxda.config.schema import Config
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.learners.base import Fitted, Session, fit_scaler, require_vectors
from jaxda.methods.subspace import Subspace
from jaxda.models.network import Neighbours
from jaxda.problem import sources
from jaxda.problem.problem import Problem
from jaxda.result import notice


@dataclasses.dataclass(frozen=True)
class ClosedForm:
    config: Config
    method: Subspace
    adapts: ClassVar[bool] = True

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        require_vectors(problem, "tca and gfk")
        if problem.target.shape[0] < 2:
            raise InputError("tca and gfk need at least two target rows, and there is one sample")
        assert problem.source is not None
        scaler = fit_scaler(self.config.data.preprocess, problem, start)
        source = sources.scaled(problem.source, scaler).rows
        target = scaler.apply(problem.target, "target")
        started = time.perf_counter()
        variables = self.method.fit(source, problem.source.labels, target)
        architecture = Neighbours(unit_norm=self.method.unit_norm)
        member = Member(architecture, len(problem.output), scaler, variables)
        return Fitted(Ensemble((member,)), 0, time.perf_counter() - started, notice("closed_form"))
