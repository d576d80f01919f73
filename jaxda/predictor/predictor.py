"""A trained model, from raw input to the user's own labels."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal

import flax.linen as nn
import numpy as np
import pydantic
from scipy import special

from jaxda.data.dataset import Rows
from jaxda.data.labels import Label
from jaxda.data.scaling import Domain, Scaler
from jaxda.errors import unknown
from jaxda.models.layers import Variables, in_domain
from jaxda.models.network import Neighbours, Network
from jaxda.problem.inputs import Inputs
from jaxda.training.inference import infer_rows


class Custom(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The user's own module. The name is for messages, and is never imported from here."""

    kind: Literal["custom"] = "custom"
    name: str
    options: dict[str, Any] = {}


Architecture = Network | Neighbours | Custom


@dataclasses.dataclass(frozen=True)
class Member:
    """One network, with its own preprocessing, and any corrections for the target."""

    architecture: Architecture
    num_classes: int
    scaler: Scaler
    variables: Variables
    corrections: Variables | None = None
    custom_module: nn.Module | None = None
    #: Added to the target's logits, where its class shares differ from the source's.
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

    def corrections_for(self, domain: Domain) -> Variables | None:
        if domain not in ("source", "target"):
            raise unknown("domain", domain, ("source", "target"))
        return self.corrections if domain == "target" else None

    def bias_for(self, domain: Domain) -> np.ndarray:
        bias = self.target_bias if domain == "target" else None
        return np.array(bias or 0, np.float32, ndmin=2)

    def layer(self, name: str, rows: Rows, domain: Domain) -> np.ndarray:
        """A layer's activations, for rows that are encoded but not yet scaled."""
        corrections = self.corrections_for(domain)
        scaled = self.scaler.apply(rows, domain)
        return infer_rows(self.module, in_domain(self.variables, domain), corrections, scaled, name)

    def probabilities(self, rows: Rows, domain: Domain) -> np.ndarray:
        return special.softmax(self.layer("logits", rows, domain) + self.bias_for(domain), axis=1)


@dataclasses.dataclass(frozen=True, repr=False)
class Predictor:
    """A trained model. Open one with `jaxda.load`.

    Its methods take what training took: a path, a benchmark's name, a DataFrame, a dense or sparse
    matrix, an array of images, or a list of image files. A row's result never depends on the
    other rows. `domain` says where the rows come from.
    """

    labels: tuple[Label, ...]
    inputs: Inputs
    members: tuple[Member, ...]

    def __repr__(self) -> str:
        return f"<jaxda.Predictor: {self.inputs.encoder.kind} to {len(self.labels)} classes>"

    @property
    def classes(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(self.labels)

    def predict(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """The likeliest label of each row."""
        return self.classes[np.concatenate([p.argmax(axis=1) for _, p in self.stream(X, domain)])]

    def predict_proba(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each class's probability, with shape (rows, classes)."""
        return np.concatenate([p for _, p in self.stream(X, domain)])

    def transform(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """The adapted features: what the last layer takes in."""
        chunks = map(self.inputs.encode, self.inputs.chunks(X))
        return np.concatenate([self._features(rows, domain) for rows in chunks])

    def stream(
        self, X: Any, domain: Domain = "target"
    ) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
        """The ids, if there are any, and the probabilities, a chunk at a time."""
        for chunk in self.inputs.chunks(X):
            yield chunk.ids, average_probabilities(self.members, self.inputs.encode(chunk), domain)

    def _features(self, rows: Rows, domain: Domain) -> np.ndarray:
        layers = [member.layer("features", rows, domain) for member in self.members]
        return np.hstack([h.reshape(len(h), -1) for h in layers])


def average_probabilities(members: tuple[Member, ...], rows: Rows, domain: Domain) -> np.ndarray:
    return np.mean([member.probabilities(rows, domain) for member in members], axis=0)
