"""The one place that applies a trained model to encoded rows."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain, Scaler
from jaxda.data.split import batches_of, dense
from jaxda.errors import unknown
from jaxda.models.layers import Layers, Variables, in_domain
from jaxda.models.network import Forest, Neighbours, Network, Readout
from jaxda.problem.calibration import Calibration
from jaxda.problem.outputs import Classes
from jaxda.problem.refinement import Layer, Refinement, Sight, widened
from jaxda.problem.residuals import Residuals
from jaxda.training.inference import as_input, by_shards, forward, infer_rows

_PLACE_WIDTH = 4096


class Custom(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The user's own module. The name is for messages, and is never imported from here."""

    kind: Literal["custom"] = "custom"
    name: str
    options: dict[str, Any] = {}


Architecture = Network | Neighbours | Forest | Readout | Custom


@dataclasses.dataclass(frozen=True)
class Member:
    """A network or a forest, with its own preprocessing, and any corrections for the target."""

    architecture: Architecture
    num_classes: int
    scaler: Scaler
    variables: Variables
    corrections: Variables | None = None
    custom_module: nn.Module | None = None
    #: Added to the target's logits. Only models in format 1 have it.
    target_bias: tuple[float, ...] | None = None

    @property
    def module(self) -> nn.Module:
        if isinstance(self.architecture, Custom):
            assert self.custom_module is not None
            return self.custom_module
        return self.architecture.build(self.num_classes)

    def unadapted(self) -> "Member":
        """The network alone, without the corrections, statistics and bias of one target."""
        variables = {kind: tree for kind, tree in self.variables.items() if kind != "target_stats"}
        return dataclasses.replace(self, variables=variables, corrections=None, target_bias=None)

    def layer(self, name: str, rows: Rows, domain: Domain) -> np.ndarray:
        """A layer's activations, for any number of rows that are encoded but not yet scaled."""
        return infer_rows(
            self.module, *self._weights(domain), self.scaler.apply(rows, domain), name
        )

    def layers(self, scaled: Any, domain: Domain) -> tuple[Layers, Layers]:
        """All the activations of one scaled batch, and each correction's Δh. It is pure JAX."""
        return forward(self.module, *self._weights(domain), as_input(self.module, scaled))

    def link(self, logits: Any, domain: Domain) -> Any:
        """The probabilities that its logits stand for. A quantity's one output stays as it is."""
        logits = logits.astype(np.float32)
        if self.num_classes == 1:
            return logits
        if domain == "target" and self.target_bias:
            logits = logits + np.array([self.target_bias], np.float32)
        return Classes.link(logits)

    def probabilities(self, rows: Rows, domain: Domain) -> np.ndarray:
        logits = by_shards(functools.partial(self.layer, "logits", domain=domain), rows)
        return self.link(logits, domain)

    def function(self, domain: Domain) -> Callable[[Array], Array]:
        """`probabilities` in pure JAX."""

        def probabilities(rows: Array) -> Array:
            layers, _ = self.layers(self.scaler.apply(rows, domain), domain)
            return self.link(layers["logits"], domain)

        return probabilities

    def feature_count(self, rows: Rows) -> int:
        """How many features it makes of one row, found without running it."""
        scaled = self.scaler.apply(rows[:2], "source")
        layers, _ = jax.eval_shape(lambda: self.layers(scaled, "source"))
        # A model with no hidden layer has none but its input, which may have stayed sparse.
        return math.prod(layers.get("features", scaled).shape[1:])

    def _weights(self, domain: Domain) -> tuple[Variables, Variables | None]:
        if domain not in ("source", "target"):
            raise unknown("domain", domain, ("source", "target"))
        corrections = self.corrections if domain == "target" else None
        return in_domain(self.variables, domain), corrections


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """A weighted mean of its members' probabilities, calibrated.

    Attributes:
        weights: they sum to 1. By default they are equal.
        calibration: for each domain that has one.
        networks: how many of the first members give the features. By default, all.
        refinement: what labelled target rows have taught. It may add classes.
    """

    members: tuple[Member, ...]
    weights: tuple[float, ...] | None = None
    calibration: dict[Domain, Calibration] = dataclasses.field(default_factory=dict)
    networks: int | None = None
    refinement: Refinement | Residuals | None = None

    def probabilities(self, rows: Rows, domain: Domain) -> np.ndarray:
        if self.refinement and domain == "target":
            sights = (self.sight(batch, self.refinement.layer) for batch in batches_of(rows))
            found = [self.refinement(sight.in_float64()) for sight in sights]
            return np.concatenate(found, dtype=np.float32)
        return self._blend(lambda at: self.members[at].probabilities(rows, domain), domain)

    def function(self, domain: Domain) -> Callable[[Array], Array]:
        """`probabilities` in pure JAX."""

        def probabilities(rows: Array) -> Array:
            votes = [member.function(domain)(rows) for member in self.members]
            if not self.refinement or domain != "target":
                return self._blend(votes.__getitem__, domain)
            place, first = rows, self.members[0]
            if (layer := self.refinement.layer) != "rows":
                layers, _ = first.layers(first.scaler.apply(rows, domain), domain)
                place = jax.vmap(jnp.ravel)(layers[layer])
            return self.refinement(self._sight(place, votes))

        return probabilities

    def layer_for(self, rows: Rows, is_raw: bool) -> Layer:
        """Where such rows are best compared: as they are, unless raw, sparse or images."""
        is_dense = isinstance(rows, np.ndarray) and rows.ndim == 2
        if is_dense and rows.shape[1] <= _PLACE_WIDTH and not is_raw:
            return "rows"
        return "features" if self.members[0].feature_count(rows) <= _PLACE_WIDTH else "logits"

    def place(self, rows: Rows, layer: Layer, domain: Domain = "target") -> np.ndarray:
        if layer != "rows":
            return self.members[0].layer(layer, rows, domain).reshape(rows.shape[0], -1)
        return np.asarray(dense(rows))

    def sight(self, rows: Rows, layer: Layer) -> Sight:
        """What it makes of target rows before any refinement."""
        votes = [member.probabilities(rows, "target") for member in self.members]
        return self._sight(self.place(rows, layer), votes)

    def _sight(self, place: Any, votes: Sequence[Any]) -> Sight:
        stacked = votes[0].__array_namespace__().stack(votes, axis=1)
        return Sight(place, stacked, self._frozen(votes.__getitem__, "target"))

    def features(self, rows: Rows, domain: Domain) -> np.ndarray:
        """What each network's last layer takes in, side by side."""
        layers = [each.layer("features", rows, domain) for each in self.members[: self.networks]]
        return np.hstack([h.reshape(len(h), -1) for h in layers])

    def feature_count(self, rows: Rows) -> int:
        return sum(member.feature_count(rows) for member in self.members[: self.networks])

    def _blend(self, vote: Callable[[int], Any], domain: Domain) -> Any:
        frozen = self._frozen(vote, domain)
        return widened(frozen, self.refinement.classes) if self.refinement else frozen

    def _frozen(self, vote: Callable[[int], Any], domain: Domain) -> Any:
        weights = self.weights or [1 / len(self.members)] * len(self.members)
        mean = sum(weight * vote(at) for at, weight in enumerate(weights) if weight)
        return self.calibration[domain](mean) if domain in self.calibration else mean
