"""One trained network or forest, and the one place that applies it to encoded rows.

JAX is imported only where it is used, since NumPy applies most models of tables.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pydantic

from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain, Scaler
from jaxda.data.shards import by_shards
from jaxda.errors import unknown
from jaxda.models import host
from jaxda.models.architectures import Forest, Neighbours, Network, Readout
from jaxda.problem.classes import softmax
from jaxda.problem.log_scale import LogScale

if TYPE_CHECKING:
    from jax import Array

    from jaxda.models.layers import Layers, Module, Variables


class Custom(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The user's own module. The name is for messages, and is never imported from here."""

    kind: Literal["custom"] = "custom"
    name: str
    options: dict[str, Any] = {}
    #: As `model.unwrap`. Models that were stored without it did not.
    unwrap: bool = False


Architecture = Network | Neighbours | Forest | Readout | Custom


@dataclasses.dataclass(frozen=True)
class Member:
    """A network or a forest, with its own preprocessing, and any corrections for the target."""

    architecture: Architecture
    num_classes: int
    scaler: Scaler
    variables: "Variables"
    corrections: "Variables | None" = None
    custom_module: "Module | None" = None
    #: Added to the target's logits. Only models in format 1 have it.
    target_bias: tuple[float, ...] | None = None
    #: For a regressor whose output is in the label's unit, the scale that the others learned.
    log_scale: LogScale | None = None

    @property
    def module(self) -> "Module":
        import flax.linen as nn

        from jaxda.models.linen import Linen

        if isinstance(self.architecture, Custom):
            assert self.custom_module is not None
            if isinstance(self.custom_module, nn.Module) and not self.architecture.unwrap:
                return Linen(self.custom_module, unwrap=False)
            return self.custom_module
        return self.architecture.build(self.num_classes)

    def unadapted(self) -> "Member":
        """The network alone, without the corrections, statistics and bias of one target."""
        variables = {kind: tree for kind, tree in self.variables.items() if kind != "target_stats"}
        return dataclasses.replace(self, variables=variables, corrections=None, target_bias=None)

    def layer(self, name: str, rows: Rows, domain: Domain) -> np.ndarray:
        """A layer's activations, for any number of rows that are encoded but not yet scaled."""
        _check_domain(domain)
        scaled = self.scaler.apply(rows, domain)
        if not (self.corrections and domain == "target"):
            found = host.layer(self.architecture, self.variables, scaled, name)
            if found is not None:
                return found
        from jaxda.training.inference import infer_rows

        return infer_rows(self.module, *self._weights(domain), scaled, name)

    def layers(self, scaled: Any, domain: Domain) -> "tuple[Layers, Layers]":
        """All the activations of one scaled batch, and each correction's Δh. It is pure JAX."""
        from jaxda.training.forward import forward
        from jaxda.training.inference import as_input

        return forward(self.module, *self._weights(domain), as_input(self.module, scaled))

    def link(self, logits: Any, domain: Domain) -> Any:
        """The probabilities that its logits stand for, or regression's standardised output."""
        logits = logits.astype(np.float32)
        if self.num_classes == 1:
            return self.log_scale.forward(logits) if self.log_scale else logits
        if domain == "target" and self.target_bias:
            logits = logits + np.array([self.target_bias], np.float32)
        return softmax(logits)

    def probabilities(self, rows: Rows, domain: Domain) -> np.ndarray:
        logits = by_shards(functools.partial(self.layer, "logits", domain=domain), rows)
        return self.link(logits, domain)

    def function(self, domain: Domain) -> "Callable[[Array], Array]":
        """`probabilities` in pure JAX."""

        def probabilities(rows: "Array") -> "Array":
            layers, _ = self.layers(self.scaler.apply(rows, domain), domain)
            return self.link(layers["logits"], domain)

        return probabilities

    def feature_count(self, rows: Rows) -> int:
        """How many features it makes of one row, found without running it."""
        scaled = self.scaler.apply(rows[:2], "source")
        if count := host.feature_count(self.architecture, self.variables, scaled.shape):
            return count
        import jax

        layers, _ = jax.eval_shape(lambda: self.layers(scaled, "source"))
        # A model with no hidden layer has none but its input, which may have stayed sparse.
        return math.prod(layers.get("features", scaled).shape[1:])

    def _weights(self, domain: Domain) -> "tuple[Variables, Variables | None]":
        from jaxda.models.layers import in_domain

        corrections = self.corrections if domain == "target" else None
        return in_domain(self.variables, domain), corrections


def _check_domain(domain: str) -> None:
    if domain not in ("source", "target"):
        raise unknown("domain", domain, ("source", "target"))
