"""All that `auto` may go by, and what a judge makes of it. No target label is in it."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.ensemble.blend import Blend
from jaxda.problem.classes import class_priors
from jaxda.problem.error_model import ErrorModel
from jaxda.problem.output import Output
from jaxda.problem.problem import Labelled
from jaxda.result import (
    Estimate,
    Gaussian,
    HeldOutSource,
    LabelShift,
    Notice,
    Notices,
    Scores,
    Verdict,
    notice,
)

#: A `rescaled` candidate is a control on each domain's own scale. An `adapted` one is a network
#: that also trains on the target's rows.
Family = Literal["control", "rescaled", "clusters", "adapted"]

RANDOM_HALVES = "random"


class HeldOutDomain(NamedTuple):
    """One source's labels, and the outputs for it of candidates that took it for the target."""

    labels: np.ndarray
    outputs: dict[str, np.ndarray]


class Evidence(NamedTuple):
    """Each candidate's outputs for a sample of each domain.

    Attributes:
        kind: word counts; or else `wide` for images and long vectors, and `table` for the rest.
        labels, source: rows that the candidates trained on.
        held_out_labels, held_out: source rows, each predicted by a model that never saw it. Only
            the controls, which don't adapt, are here.
        per_domain: the candidates that scale each domain on its own.
        families: each candidate's.
        geometry: how the domains' rows lie, as the judge measured it.
        domains: by the source's name, where there are several.
        rehearsal: a part of the source, under a shift that was planted like the target's.
        halves: one half of the source from the other, by how it was halved.
        calendar: the held-out rows' features that tell their period, if they have any.
        rows: those that `held_out` and `target` are for.
    """

    kind: Literal["table", "counts", "wide"]
    labels: np.ndarray
    source: dict[str, np.ndarray]
    target: dict[str, np.ndarray]
    held_out_labels: np.ndarray
    held_out: dict[str, np.ndarray]
    per_domain: tuple[str, ...]
    families: dict[str, Family]
    geometry: Any
    domains: dict[str, HeldOutDomain] = {}  # noqa: RUF012
    rehearsal: HeldOutDomain | None = None
    halves: dict[str, HeldOutDomain] = {}  # noqa: RUF012
    calendar: np.ndarray | None = None
    rows: tuple[Labelled, Rows] | None = None

    @property
    def classes(self) -> int:
        return next(iter(self.target.values())).shape[1]

    @property
    def prior(self) -> np.ndarray:
        return class_priors(self.labels, self.classes)

    @property
    def adapted(self) -> list[str]:
        return [name for name in self.target if self.families[name] != "control"]

    def without(self, names: Collection[str]) -> "Evidence":
        def kept(outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: x for name, x in outputs.items() if name not in names}

        domains = {name: x._replace(outputs=kept(x.outputs)) for name, x in self.domains.items()}
        return self._replace(target=kept(self.target), domains=domains)

    def named(self, family: Family) -> list[str]:
        return [name for name in self.target if self.families[name] == family]


class Ruling(NamedTuple):
    """The blend to deliver, and what can be said of it without target labels.

    Attributes:
        output: the problem's, with its rule for decisions or its intervals.
        baseline: the blend that the verdict compares with.
        source: the unadapted blend's scores on unseen source rows.
        signals: what speaks for and against each candidate.
        veto: why an adapted candidate may have no weight.
        collapsed: those that have none because they merged classes.
    """

    blend: Blend
    output: Output
    baseline: Blend
    source: Scores
    estimates: dict[str, Estimate]
    verdict: Verdict
    signals: dict[str, dict[str, float]]
    held_out_sources: tuple[HeldOutSource, ...]
    veto: Notice = notice("outweighed")
    collapsed: tuple[str, ...] = ()
    label_shift: LabelShift | None = None
    data_warnings: Notices = ()
    model_warnings: Notices = ()
    error_model: ErrorModel | None = None
    recalibration: Gaussian | None = None
