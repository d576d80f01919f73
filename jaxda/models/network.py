"""Builds a network from its description."""

import functools
from typing import Literal

import flax.linen as nn
import pydantic

from jaxda.errors import unknown
from jaxda.models import digits
from jaxda.models.mlp import mlp
from jaxda.models.pretrained import BACKBONES
from jaxda.models.shallow import NearestNeighbour, Projection, Reading, Trees
from jaxda.models.signalnet import signalnet
from jaxda.models.stages import Identity, Pixels, Stage, Stages, stage

DIGIT_NETWORKS = {"lenet": digits.lenet, "svhnnet": digits.svhnnet, "convnet": digits.convnet}
MODELS = ("mlp", "signalnet", *DIGIT_NETWORKS, *BACKBONES)


class Network(pydantic.BaseModel, frozen=True, extra="forbid"):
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

    def build(self, num_classes: int) -> Stages:
        return _build(self, num_classes)


class Neighbours(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A projection and 1-nearest-neighbour, whose variables hold the projected source rows."""

    kind: Literal["neighbours"] = "neighbours"
    unit_norm: bool

    def build(self, num_classes: int) -> Stages:
        projection = stage("projection", Projection, unit_norm=self.unit_norm)
        return Stages((projection, stage("logits", NearestNeighbour, num_classes=num_classes)))


class Forest(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Decision trees, whose leaves hold `votes` or else logits."""

    kind: Literal["forest"] = "forest"
    votes: bool

    def build(self, num_classes: int) -> Stages:
        return _build_last(Trees, votes=self.votes)


class Readout(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Another model's output, as its `probabilities` or else its logits."""

    kind: Literal["readout"] = "readout"
    probabilities: bool

    def build(self, num_classes: int) -> Stages:
        return _build_last(Reading, probabilities=self.probabilities)


@functools.cache
def backbone_module(name: str) -> Stages:
    """A pretrained network from raw pixels to features."""
    spec = BACKBONES[name]
    return Stages((stage("pixels", Pixels, mean=spec.mean, std=spec.std), *spec.stages()))


@functools.cache  # equal descriptions give one module, and so share compilations
def _build(network: Network, num_classes: int) -> Stages:
    head = mlp(network.hidden, num_classes, network.dropout)
    if network.name in BACKBONES:
        body = backbone_module(network.name)
        steady = body.names if network.fixed_statistics else ()
        return Stages((*body.stages, *head), body.names, _frozen(network, body.names), steady)
    stages: tuple[Stage, ...] = ((network.input_name, Identity),) if network.input_name else ()
    if network.name in DIGIT_NETWORKS:
        pixels = stage("pixels", Pixels, per_image=network.per_image)
        stages = (pixels, *DIGIT_NETWORKS[network.name]())
    if network.name == "signalnet":
        stages = signalnet(network.window)
    return Stages((*stages, *head))


def _frozen(network: Network, names: tuple[str, ...]) -> tuple[str, ...]:
    if not network.finetune:
        return names
    if network.finetune_from is None:
        return ()
    if network.finetune_from not in names:
        raise unknown("stage for model.finetune_from:", network.finetune_from, names[1:])
    return names[: names.index(network.finetune_from)]


@functools.cache
def _build_last(kind: type[nn.Module], **options: bool) -> Stages:
    return Stages((stage("logits", kind, **options),))
