"""The rows that `auto` judges by. They come with no target labels."""

from typing import Any, NamedTuple

import numpy as np

from jaxda.assess.signals import Evidence, Predictions, remoteness
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain, Scaler
from jaxda.predictor.member import Member
from jaxda.problem.problem import Labelled, Problem

_ROWS = 2000
_DISPLACED = 1.5


class Samples(NamedTuple):
    source: Labelled
    held_out: Labelled
    target: Rows

    @classmethod
    def of(cls, problem: Problem) -> "Samples":
        assert problem.source is not None
        target = Labelled(problem.target, np.zeros(problem.target.shape[0], int))
        return cls(
            _sample(problem.source),
            _sample(problem.holdout or problem.source),
            _sample(target).rows,
        )

    def predictions(self, member: Member) -> Predictions:
        source = member.probabilities(self.held_out.rows, "source")
        return Predictions(source, member.probabilities(self.target, "target"))

    def evidence(self, member: Member) -> Evidence:
        """Rows are compared as this member scales them, and images by its features."""

        def place(rows: Rows, domain: Domain) -> Any:
            if len(rows.shape) == 2:
                return member.scaler.apply(rows, domain)
            return member.layer("features", rows, domain).reshape(rows.shape[0], -1)

        source, target = place(self.source.rows, "source"), place(self.target, "target")
        return Evidence(
            source, self.source.labels, target, self.held_out.labels, member.num_classes
        )

    def displaced(self, control: Member) -> bool:
        """Whether standardising each domain brings the target much nearer to the source.

        A change of class shares alone doesn't: the target's rows are then near already.
        """
        if not isinstance(self.target, np.ndarray) or self.target.ndim != 2:
            return False
        rows = (
            control.scaler.apply(self.source.rows, "source"),
            control.scaler.apply(self.target, "target"),
        )
        each = Scaler.fit(["standardize_per_domain"], *rows)
        standardised = each.apply(rows[0], "source"), each.apply(rows[1], "target")
        return remoteness(*rows) > _DISPLACED * remoteness(*standardised)


def _sample(data: Labelled) -> Labelled:
    """Random rows, and at least one of each class. Even spacing could fall in step with a file."""
    if len(data.labels) <= _ROWS:
        return data
    drawn = np.random.default_rng(0).choice(len(data.labels), _ROWS, replace=False)
    chosen = np.union1d(drawn, np.unique(data.labels, return_index=True)[1])
    return Labelled(split.select(data.rows, chosen), data.labels[chosen])
