"""The descriptions of the built-in models, as `model.json` has them. They need no JAX."""

from typing import TYPE_CHECKING, Literal

import pydantic

if TYPE_CHECKING:
    from jaxda.models.stages import Stages


class BuiltIn(pydantic.BaseModel, frozen=True, extra="forbid"):
    def build(self, num_classes: int) -> "Stages":
        """Its Linen module."""
        from jaxda.models.network import build

        return build(self, num_classes)


class Network(BuiltIn, frozen=True):
    """A built-in architecture, then hidden layers, then `logits`."""

    kind: Literal["network"] = "network"
    name: str
    hidden: tuple[int, ...] = ()
    dropout: float = 0.0
    finetune: bool = False
    finetune_from: str | None = None
    fixed_statistics: bool = False
    per_image: bool = False
    #: Names the input, where it is the last stage of a backbone that runs ahead of this network.
    input_name: str | None = None
    #: The steps and channels that `signalnet` takes.
    window: tuple[int, ...] = ()


class Neighbours(BuiltIn, frozen=True):
    """A projection and 1-nearest-neighbour, whose variables hold the projected source rows."""

    kind: Literal["neighbours"] = "neighbours"
    unit_norm: bool


class Forest(BuiltIn, frozen=True):
    """Decision trees, whose leaves hold `votes` or else logits."""

    kind: Literal["forest"] = "forest"
    votes: bool


class Readout(BuiltIn, frozen=True):
    """Another model's output, as its `probabilities` or else its logits."""

    kind: Literal["readout"] = "readout"
    probabilities: bool
