"""What a model remembers of its data, so that a later file can be compared with it."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pydantic

from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain
from jaxda.ensemble.ensemble import Ensemble, Layer
from jaxda.monitor.limits import limits_of
from jaxda.monitor.novelty import FEWEST_ROWS, Novelty, Prototypes
from jaxda.monitor.relations import Relations
from jaxda.monitor.standing import Standing
from jaxda.monitor.summary import LEVELS, SUMMARISED, Summary
from jaxda.problem.inputs import Inputs
from jaxda.problem.problem import Problem

_RANKED = 50_000
_FEWEST_FOR_PROTOTYPES = 40
_SHUFFLED_COLUMNS = 200
_SHUFFLED_ROWS = 8192
_ROLES = ("source", "target")
_NOT_ARRAYS = ("rows", "numbers", "categories", "words")


class Embedded(NamedTuple):
    """Some of a file's rows at random: their numbers, and their features in the model."""

    numbers: np.ndarray
    features: np.ndarray

    @classmethod
    def sample(
        cls,
        model: Ensemble,
        rows: Rows,
        layer: Layer,
        *,
        domain: Domain = "target",
        most: int = _RANKED,
    ) -> Self:
        numbers = split.affordable(rows, most)
        return cls(numbers, model.embed(split.select(rows, numbers), layer, domain))


@dataclasses.dataclass(frozen=True)
class Reference:
    """It holds quantiles, shares, means and correlations.

    Attributes:
        source, prototypes: absent where the run had no source. Regression has no prototypes.
        importance: how much the model relies on each column. It sums to 1.
        limits: (2, columns) encoded values beyond which a number is far from all that was seen.
        layer: where the prototypes lie.
        relations: absent where there are no two columns to relate, and in models of 0.2.0.
        standing: on the run's target.
    """

    source: Summary | None
    target: Summary
    importance: np.ndarray
    limits: np.ndarray
    layer: Layer
    prototypes: Prototypes | None
    relations: Relations | None = None
    standing: Standing = dataclasses.field(default_factory=Standing)

    @classmethod
    def fit(
        cls, model: Ensemble, problem: Problem, tables: Mapping[str, Summary]
    ) -> tuple[Self, Embedded]:
        """With the sample of the target that it took. `tables` summarise any table, by role."""
        inputs, source, target = problem.inputs, problem.source, problem.target
        layer = model.layer_for(target, inputs)
        embedded = Embedded.sample(model, target, layer)
        after = tables.get("target") or Summary.from_rows(inputs, target, embedded.features)
        if source is None:
            importance = _importance(model, inputs, target, "target")
            limits = limits_of([_blurred(after)], inputs.encoder)
            relations = Relations.fit(inputs, [target], importance)
            return cls(None, after, importance, limits, layer, None, relations), embedded

        own = Embedded.sample(model, source.rows, layer, domain="source", most=SUMMARISED)
        before = tables.get("source") or Summary.from_rows(
            inputs, source.rows, own.features, like=after
        )
        prototypes = None
        if problem.output.labels and len(own.numbers) >= _FEWEST_FOR_PROTOTYPES:
            prototypes = Prototypes.fit(own.features, source.labels[own.numbers])
        importance = _importance(model, inputs, source.rows, "source")
        limits = limits_of([_blurred(before, after), _blurred(after, before)], inputs.encoder)
        relations = Relations.fit(inputs, [source.rows, target], importance)
        return cls(before, after, importance, limits, layer, prototypes, relations), embedded

    @property
    def known(self) -> list[Summary]:
        """The files whose values the model can be given: the target, and mostly the source."""
        if self.source and self.standing.serves_source:
            return [self.target, self.source]
        return [self.target]

    def blurred(self) -> Self:
        """As a model may keep it: a small file's quantiles would be its rows' own values."""
        source = self.source and _blurred(self.source, self.target)
        return dataclasses.replace(self, source=source, target=_blurred(self.target, self.source))

    def novelty(self, embedded: Embedded, outputs: np.ndarray) -> Novelty | None:
        """`outputs` are the model's for the whole file."""
        if self.prototypes is None:
            return None
        return self.prototypes.novelty(*embedded, outputs[embedded.numbers])

    def state(self) -> dict[str, Any]:
        """Its arrays. One holds all else as JSON, so that the file's hash covers that too."""
        arrays: dict[str, Any] = {"importance": self.importance, "limits": self.limits}
        about: dict[str, Any] = {"layer": self.layer, "standing": dataclasses.asdict(self.standing)}
        for role in _ROLES:
            if summary := getattr(self, role):
                arrays[role] = {"missing": summary.missing, "quantiles": summary.quantiles}
                about[role] = {name: getattr(summary, name) for name in _NOT_ARRAYS}
        arrays["json"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        if self.prototypes:
            arrays["atlas"] = self.prototypes._asdict()
        if self.relations:
            arrays["relations"] = self.relations._asdict()
        return arrays

    @classmethod
    def from_state(cls, arrays: dict[str, Any]) -> Self:
        about = json.loads(arrays["json"].tobytes())
        summaries = {x: Summary(**arrays[x], **about[x]) for x in _ROLES if x in about}
        return cls(
            source=summaries.get("source"),
            target=summaries["target"],
            importance=arrays["importance"],
            limits=arrays["limits"],
            layer=about["layer"],
            prototypes=Prototypes(**arrays["atlas"]) if "atlas" in arrays else None,
            relations=Relations(**arrays["relations"]) if "relations" in arrays else None,
            standing=pydantic.TypeAdapter(Standing).validate_python(about["standing"]),
        )


def _blurred(summary: Summary, other: Summary | None = None) -> Summary:
    """With quantiles that each stand for `FEWEST_ROWS`. A column with fewer takes `other`'s."""
    if summary.by_presence:
        return summary
    quantiles = summary.quantiles.copy()
    for at, present in enumerate(np.round(summary.rows * (1 - summary.missing))):
        if present >= FEWEST_ROWS:
            quantiles[at] = _pooled(quantiles[at], math.ceil(FEWEST_ROWS * len(LEVELS) / present))
        elif present:
            quantiles[at] = 0
    too_few = np.round(summary.rows * (1 - summary.missing)) < FEWEST_ROWS
    if other and too_few.any() and other.quantiles.shape == quantiles.shape:
        quantiles[too_few] = _blurred(other).quantiles[too_few]
    return dataclasses.replace(summary, quantiles=quantiles)


def _pooled(quantiles: np.ndarray, levels: int) -> np.ndarray:
    """A line through the means of so many levels each. A value that fills as many stays."""
    if levels == 1:
        return quantiles
    _, which, counts = np.unique(quantiles, return_inverse=True, return_counts=True)
    is_common = counts[which] >= levels
    rare = np.flatnonzero(~is_common)
    pooled = quantiles.copy()
    if len(rare) >= levels:
        blocks = np.array_split(rare, len(rare) // levels)
        means = [quantiles[block].mean(dtype=float) for block in blocks]
        pooled[rare] = np.interp(rare, [block.mean() for block in blocks], means)
    else:
        pooled[rare] = np.interp(rare, np.flatnonzero(is_common), quantiles[is_common])
    return np.sort(pooled)


def _importance(model: Ensemble, inputs: Inputs, rows: Rows, domain: Domain) -> np.ndarray:
    """Each column's share of all that the model relies on."""
    model = dataclasses.replace(model, error_model=None)
    if inputs.encoder.kind not in ("table", "matrix"):
        return np.ones(1)
    owners = inputs.owners
    if owners.max() < _SHUFFLED_COLUMNS:
        found = _permutation_importance(model, owners, rows, domain)
    else:
        sample = rows[split.affordable(rows, 1000)]
        found = np.bincount(owners, _association(sample, model.probabilities(sample, domain)))
    return (found / (found.sum() or math.inf)).astype(np.float32)


def _permutation_importance(
    model: Ensemble, owners: np.ndarray, rows: Rows, domain: Domain
) -> np.ndarray:
    """How far the outputs move when each column is shuffled."""
    columns = owners.max() + 1
    sample = rows[split.affordable(rows, min(_SHUFFLED_ROWS // columns, 500))]
    change = sample[np.random.default_rng(0).permutation(sample.shape[0])] - sample
    trials = [sample + change * (owners == column) for column in range(-1, columns)]
    unshuffled, *shuffled = np.split(
        model.probabilities(split.stacked(trials), domain), len(trials)
    )
    return np.abs(shuffled - unshuffled).mean(axis=(1, 2))


def _association(rows: Any, outputs: np.ndarray) -> np.ndarray:
    """Where columns are too many to shuffle: each one's squared correlation with the outputs."""
    centred = outputs - outputs.mean(axis=0)
    variances = (rows * rows).mean(axis=0, dtype=float) - rows.mean(axis=0, dtype=float) ** 2
    covariances = np.sum((rows.T @ centred) ** 2, axis=1)
    return covariances / np.where(variances > 1e-12 * variances.max(), variances, np.inf)
