"""`sweep.select`: each finished member's score, by which a sweep ranks them."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import jax
import numpy as np
from scipy import sparse

from jaxda import selection
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.labels import balancing_weights
from jaxda.data.scaling import Domain
from jaxda.errors import InputError, unknown
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Labelled, Problem

_log = logging.getLogger(__name__)

Select = Literal["agreement", "information", "snd", "iwv", "dev", "validation"]
_OF_CLASSES = "information", "snd"
_ON_THE_SOURCE = "iwv", "dev"

#: Of each domain. SND compares every pair of them.
_ROWS = 2000
_WIDEST_FEATURES = 4096


def parse_select(value: Any) -> Select:
    if not isinstance(value, str):
        raise InputError(f"sweep.select is one name, such as 'agreement', and not {value!r}")
    if value not in get_args(Select):
        raise unknown("sweep.select", value, get_args(Select))
    return value  # type: ignore[return-value]


def settled_select(select: Select | None, configs: Sequence[Config]) -> Select:
    """The given score, once it is clear that every member can have it, or else the default."""
    is_regression = any(config.data.task == "regression" for config in configs)
    has_validation = all(config.data.validation for config in configs)
    if select is None:
        return "validation" if has_validation else "agreement"
    if select == "validation" and not has_validation:
        raise InputError("sweep.select = 'validation' needs data.validation")
    if select in _OF_CLASSES and is_regression:
        raise InputError(f"sweep.select = {select!r} is for classes; choose agreement, iwv or dev")
    if select in _ON_THE_SOURCE and not all(x.data.source and x.data.holdout for x in configs):
        raise InputError(
            f"sweep.select = {select!r} scores held-out source rows, so every member needs "
            "data.source, and a data.holdout above 0"
        )
    return select


@dataclasses.dataclass(frozen=True)
class Trained:
    """A member's model, and its rows. A `Problem` has none of the labels that score the sweep."""

    predictor: Predictor
    problem: Problem

    def evidence(self, select: Select) -> Any:
        """Its score, or for `agreement` the predictions that the others' are compared with."""
        output = self.predictor.output
        if select == "validation":
            data = self.problem.validation
            assert data is not None
            outputs = self.predictor.model.probabilities(data.rows, "target")
            return output.metric(output.main, outputs, data.labels)
        if select == "iwv":
            weights = self._density_ratios(self._inputs)
            return selection.importance_weighted_risk(self._errors(), weights / weights.mean())
        if select == "dev":
            is_narrow = self.predictor.members[0].feature_count(self._target) <= _WIDEST_FEATURES
            weights = self._density_ratios(self._features if is_narrow else self._inputs)
            return selection.deep_embedded_risk(self._errors(), weights)
        outputs = self.predictor.model.probabilities(self._target, "target")
        if not output.labels:
            return output.decide(outputs)
        logits = np.log(np.maximum(outputs, np.finfo(np.float32).tiny))
        if select == "agreement":
            return logits
        return (_information if select == "information" else _density)(logits)

    @functools.cached_property
    def _target(self) -> Rows:
        """By the count alone, so that members that encode the rows differently see the same."""
        target = self.problem.target
        return split.select(target, split.sample(target.shape[0], _ROWS))

    @functools.cached_property
    def _holdout(self) -> Labelled:
        if self.problem.holdout is None:
            raise InputError("the source has too few rows to hold any out, as sweep.select needs")
        return self.problem.holdout.at_most(_ROWS)

    def _errors(self) -> np.ndarray:
        """On each held-out source row: 0 or 1, or the absolute error in the label's unit."""
        output, data = self.predictor.output, self._holdout
        decided = output.decide(self.predictor.model.probabilities(data.rows, "source"))
        if output.labels:
            return decided != data.labels
        return np.abs(decided - output.decode(data.labels))

    def _inputs(self, rows: Rows, domain: Domain) -> Any:
        if len(rows.shape) > 2:  # 16 × 16 pixels tell most domains apart, and fit in memory
            step = max(rows.shape[1] // 16, 1)
            return np.concatenate([x[:][:, ::step, ::step] for x in split.batches_of(rows)])
        return self.predictor.members[0].scaler.apply(rows, domain)

    def _features(self, rows: Rows, domain: Domain) -> Any:
        return self.predictor.members[0].layer("features", rows, domain)

    def _density_ratios(self, view: Callable[[Rows, Domain], Any]) -> np.ndarray:
        assert self.problem.source is not None
        source = view(self.problem.source.at_most(_ROWS).rows, "source")
        target, held_out = view(self._target, "target"), view(self._holdout.rows, "source")
        return density_ratios(source, target, held_out)


def density_ratios(source: Any, target: Any, at: Any) -> np.ndarray:
    """p_target / p_source at some rows, as the odds of a logistic regression on the domain."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    source, target, at = (x.reshape(x.shape[0], -1) for x in (source, target, at))
    both = split.stacked([source, target]).astype(np.float64)
    scaler = StandardScaler(with_mean=not sparse.issparse(both)).fit(both)
    is_target = np.repeat([0, 1], [source.shape[0], target.shape[0]])
    # With weights this small, wide rows are no easier to tell apart by chance than narrow ones.
    weights = balancing_weights(is_target) / both.shape[1]
    model = LogisticRegression(max_iter=200).fit(scaler.transform(both), is_target, weights)
    return np.exp(model.decision_function(scaler.transform(at)).clip(-20, 20))


def compare(select: Select, evidence: dict[str, Any]) -> dict[str, float]:
    """The scores of members that have the same target, from each one's `evidence`."""
    values: Any = [*evidence.values()]
    if len({np.shape(value) for value in values}) > 1:
        _log.warning(
            "Some members read one target as different rows or classes, so they are not ranked. "
            "To rank them, choose another sweep.select."
        )
        return {}
    if select == "agreement" and values[0].ndim == 1:
        values = np.abs(values - np.median(values, axis=0)).mean(axis=1)
    elif select == "agreement":
        values = _agreement(np.stack(values))
    return dict(zip(evidence, np.asarray(values, float).tolist(), strict=True))


def is_lower_better(select: Select, config: Config) -> bool:
    """Every score of a regression is a distance."""
    return select in _ON_THE_SOURCE or config.data.task == "regression"


_agreement = jax.jit(selection.agreement)
_information = jax.jit(selection.mutual_information)
_density = jax.jit(selection.soft_neighborhood_density)
