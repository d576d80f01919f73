"""The candidates that `auto` trains. They depend on properties of the data alone."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from jaxda.config.schema import Config
from jaxda.config.settings import Settings, merge
from jaxda.predictor.member import Member
from jaxda.problem import outputs as scores
from jaxda.problem.problem import Problem

CONTROL, PER_DOMAIN = "source_only", "per_domain"
# SHOT and BNM pull the classes towards equal shares, so the source must be this close to them.
_NEARLY_BALANCED = 0.2

_WDGRL = {"name": "wdgrl", "critic_width": 32, "critic_learning_rate": 1e-3}


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A method, as changes to the control's settings.

    Attributes:
        per_domain: standardise each domain's features on their own.
        continues: the candidate whose weights it starts from, if any.
        rate, length: multiply the control's learning rate and steps.
    """

    name: str
    method: Settings
    per_domain: bool = False
    continues: str | None = None
    rate: float = 1.0
    length: float = 1.0
    train: Settings = dataclasses.field(default_factory=dict)

    def config(self, base: Config, number: int) -> Config:
        """Its own config. Each has another seed, so that their agreement means something."""
        train = {
            "steps": max(1, round(self.length * base.train.steps)),
            "learning_rate": self.rate * base.train.learning_rate,
        }
        changes: dict[str, Any] = {
            "seed": (base.seed + 1000 * number) % 2**32,
            "method": self.method,
            "train": base.train.model_copy(update=merge(train, self.train)),
        }
        if self.per_domain:
            kept = [
                step
                for step in base.data.preprocess
                if not step.startswith(("standardize", "rescale"))
            ]
            steps = (*kept, "standardize_per_domain")
            changes["data"] = base.data.model_copy(update={"preprocess": steps})
        return base.model_copy(update=changes)


def portfolio(
    config: Config, problem: Problem, control: Member, displaced: bool
) -> list[Candidate]:
    """`displaced` says that the target lies off the source unless each is standardised."""
    assert problem.source is not None
    shares = scores.shares(problem.source.labels, len(problem.output))
    balanced = np.abs(shares - shares.mean()).sum() / 2 <= _NEARLY_BALANCED
    # Self-training steers towards the source's shares, which would undo class weights.
    self_trains = config.train.class_weight == "none"
    if len(problem.target.shape) > 2 or config.model.start:
        return _continuations(balanced, "batch_stats" in control.variables, self_trains)
    if sparse.issparse(problem.target):
        return _for_sparse_rows(self_trains)
    return _for_dense_rows(balanced, self_trains, bool(config.model.hidden), displaced)


def _for_sparse_rows(self_trains: bool) -> list[Candidate]:
    """Words have no clusters to speak of, but they have redundancy, which masking exploits."""
    less_decay = {"weight_decay": 1e-4}
    if not self_trains:
        return [Candidate("wdgrl", _WDGRL, train=less_decay), Candidate("mmd", {"name": "mmd"})]
    # One run differs from the next by about two points, so several are averaged.
    harder = {"weight": 2.0, "masking": 0.7}
    softer = harder | {"temperature": 0.8}
    variants = {"strong": harder, "soft": softer, "soft-2": softer, "soft-3": softer}
    return [
        Candidate("wdgrl", _WDGRL, train=less_decay),
        Candidate("wdgrl+self_training", _WDGRL | {"plus": {"self_training": {}}}),
        *(
            Candidate(
                f"wdgrl+self_training-{name}",
                _WDGRL | {"plus": {"self_training": settings}},
                train={"weight_decay": 3e-4},
            )
            for name, settings in variants.items()
        ),
    ]


def _for_dense_rows(
    balanced: bool, self_trains: bool, has_extractor: bool, displaced: bool
) -> list[Candidate]:
    aligned = _WDGRL | {"weight": 0.1} | ({"plus": {"self_training": {}}} if self_trains else {})
    candidates = [
        Candidate(PER_DOMAIN, {"name": CONTROL}, per_domain=True),
        Candidate("wdgrl+self_training" if self_trains else "wdgrl", aligned, per_domain=displaced),
    ]
    if balanced:
        larger = {"batch_size": 128, "weight_decay": 1e-2}
        candidates.append(Candidate("bnm", {"name": "bnm"}, per_domain=True, train=larger))
    if balanced and has_extractor:
        start = PER_DOMAIN if displaced else CONTROL
        candidates.append(Candidate("shot", {"name": "shot"}, continues=start))
        candidates.append(Candidate("shot-gentle", {"name": "shot"}, continues=start, rate=0.3))
    return candidates


def _continuations(balanced: bool, has_batch_norm: bool, self_trains: bool) -> list[Candidate]:
    """Where training is dear, or a model is given, every candidate starts from the control."""
    norm: Settings = {"adabn": has_batch_norm}
    methods = {"adabn": ({"name": "adabn"}, 0.1)} if has_batch_norm else {}
    if balanced:
        methods["shot"] = ({"name": "shot", **norm}, 0.5)
    if self_trains:
        methods["self_training"] = ({"name": "self_training", **norm}, 0.5)
    if len(methods) < 2:
        methods["mmd"] = ({"name": "mmd", "bandwidths": "median", **norm}, 0.5)
    return [
        Candidate(name, method, continues=CONTROL, rate=0.3, length=length)
        for name, (method, length) in methods.items()
    ]
