"""The learner of `methods.Clusters`, whose model is a linear one on each domain's own scale."""

import dataclasses
import time
from typing import ClassVar

import numpy as np

from jaxda.config.methods import ExtraTrees, Linear
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.scaling import Step
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.learners.base import Fitted, Session, fit_scaler, require_vectors
from jaxda.learners.plain import Plain
from jaxda.methods.clusters import TARGET_ROWS, Clusters
from jaxda.models.network import Network
from jaxda.problem import sources
from jaxda.problem.problem import Problem
from jaxda.result import notice

MOST_FEATURES = 4096
_SOURCE_ROWS = 10_000


@dataclasses.dataclass(frozen=True)
class Clustering:
    """It starts from the mean of its `teachers`. Without any, it trains four plain ones."""

    config: Config
    method: Clusters
    teachers: tuple[Member, ...] = ()
    adapts: ClassVar[bool] = True

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        require_vectors(problem, "clusters and plain models")
        if not problem.output.labels:
            raise InputError("the method clusters is for classes, and not for regression")
        if problem.target.shape[0] < 2:
            raise InputError("clusters needs at least two target rows, and there is one sample")
        assert problem.source is not None
        started = time.perf_counter()
        steps = self.config.data.scaled_by("standardize_per_domain").preprocess
        scaler = fit_scaler(steps, problem, None)
        target = problem.target[split.sample(problem.target.shape[0], TARGET_ROWS)]
        scaled = scaler.apply(target, "target")
        if scaled.shape[1] > MOST_FEATURES:
            raise InputError(
                f"clusters takes up to {MOST_FEATURES:,} features, and these rows have "
                f"{scaled.shape[1]:,}"
            )
        source = problem.source.take(split.sample(len(problem.source.labels), _SOURCE_ROWS))
        teachers = self.teachers or ((start,) if start else self._plain_teachers(problem))
        kernel, bias = self.method.fit(
            np.asarray(split.dense(sources.scaled(source, scaler).rows), np.float32),
            source.labels,
            np.asarray(split.dense(scaled), np.float32),
            np.mean([each.probabilities(target, "target") for each in teachers], axis=0),
        )
        variables = {"params": {"logits": {"kernel": kernel, "bias": bias}}}
        member = Member(Network(name="mlp"), len(problem.output), scaler, variables)
        return Fitted(Ensemble((member,)), 0, time.perf_counter() - started, notice("closed_form"))

    def _plain_teachers(self, problem: Problem) -> tuple[Member, ...]:
        """Linear models and extra trees, with the domains scaled alike and each on its own."""
        steps: tuple[Step, ...] = "standardize", "standardize_per_domain"
        teachers: list[Member] = []
        for step in steps:
            config = self.config.model_copy(update={"data": self.config.data.scaled_by(step)})
            for settings in Linear(), ExtraTrees(trees=60):
                teachers += Plain(config, settings).fit(problem, Session()).model.members
        return tuple(teachers)
