"""Builds a network from its description."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

import flax.linen as nn

from jaxda.errors import unknown
from jaxda.models import digits
from jaxda.models.architectures import BuiltIn, Forest, Neighbours, Network, Readout
from jaxda.models.mlp import Linear, mlp
from jaxda.models.pretrained import BACKBONES
from jaxda.models.shallow import NearestNeighbour, Projection, Reading, Trees
from jaxda.models.shot_dtn import NormalizedLinear, shot_dtn
from jaxda.models.signalnet import signalnet
from jaxda.models.stages import Identity, Pixels, Stage, Stages, stage


class DigitNetwork(NamedTuple):
    """Its stages, the images that it takes, and its last layer."""

    stages: Callable[[], tuple[Stage, ...]]
    side: int = 28
    channels: Literal[1, 3] = 3
    mean: float = 0.0
    std: float = 1.0
    classifier: type[nn.Module] = Linear


DIGIT_NETWORKS = {
    "lenet": DigitNetwork(digits.lenet),
    "svhnnet": DigitNetwork(digits.svhnnet),
    "convnet": DigitNetwork(digits.convnet, channels=1),
    "shot_dtn": DigitNetwork(shot_dtn, side=32, mean=0.5, std=0.5, classifier=NormalizedLinear),
}
MODELS = ("mlp", "signalnet", *DIGIT_NETWORKS, *BACKBONES)


@functools.cache  # equal descriptions give one module, and so share compilations
def build(architecture: BuiltIn, num_classes: int) -> Stages:
    match architecture:
        case Network():
            return _network(architecture, num_classes)
        case Neighbours(unit_norm=unit_norm):
            projection = stage("projection", Projection, unit_norm=unit_norm)
            return Stages((projection, stage("logits", NearestNeighbour, num_classes=num_classes)))
        case Forest(votes=votes):
            return Stages((stage("logits", Trees, votes=votes),))
        case Readout(probabilities=probabilities):
            return Stages((stage("logits", Reading, probabilities=probabilities),))
    raise TypeError(f"{architecture!r} has no module")


@functools.cache
def backbone_module(name: str) -> Stages:
    """A pretrained network from raw pixels to features."""
    spec = BACKBONES[name]
    return Stages((stage("pixels", Pixels, mean=spec.mean, std=spec.std), *spec.stages()))


def _network(network: Network, num_classes: int) -> Stages:
    head = mlp(network.hidden, num_classes, network.dropout)
    if network.name in BACKBONES:
        body = backbone_module(network.name)
        steady = body.names if network.fixed_statistics else ()
        return Stages((*body.stages, *head), body.names, _frozen(network, body.names), steady)
    stages: tuple[Stage, ...] = ((network.input_name, Identity),) if network.input_name else ()
    if spec := DIGIT_NETWORKS.get(network.name):
        scale = {"mean": (spec.mean,), "std": (spec.std,), "per_image": network.per_image}
        stages = (stage("pixels", Pixels, **scale), *spec.stages())
        head = mlp(network.hidden, num_classes, network.dropout, classifier=spec.classifier)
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
