"""PyTorch networks that start from jaxda's weights."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from flax.traverse_util import flatten_dict
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

from benchmarks.speed.torch_runner import TorchFunction, compiler, device, tensor, to_numpy
from benchmarks.speed.updates import Layers
from jaxda.models.resnet import torchvision_name
from tests.models import torch_networks

_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


class SparseLinear(nn.Module):
    """An affine map of a CSR batch. Its gradient is dense, so Adam stays exact."""

    def __init__(self, layer: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(tensor(layer[x])) for x in ("kernel", "bias"))

    def forward(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        columns, starts, values = batch
        sums = functional.embedding_bag(
            columns, self.weight, starts, mode="sum", per_sample_weights=values
        )
        return sums + self.bias


class Pixels(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.permute(0, 3, 1, 2) / 255


_AHEAD_OF_WEIGHTS = Pixels, torch_networks.FlattenChannelsLast


class DigitNetwork(nn.Module):
    """LeNet or SVHNNet, channels last, without its classifier."""

    def __init__(self, layers: Layers, image: np.ndarray) -> None:
        super().__init__()
        build = torch_networks.svhnnet if "conv3" in layers else torch_networks.lenet
        self.body = nn.Sequential(Pixels(), *build(image.shape[-1])).to(device())
        self.eval()(tensor(image[None]))  # sizes the lazy layer
        weighted = [m for m in self.train().body if isinstance(m, nn.Conv2d | nn.Linear)]
        self.layers = dict(zip(sorted(layers.keys() - {"logits"}), weighted, strict=True))
        for name, module in self.layers.items():
            load_kernel(module, layers[name]["kernel"])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor) -> Tensor:
        return self.body(pixels)

    def stages(self) -> dict[str, nn.Module]:
        """By jaxda's names. A dense stage begins with any flattening."""
        modules = list(self.body)
        starts = [modules.index(layer) for layer in self.layers.values()]
        starts = [at - isinstance(modules[at - 1], _AHEAD_OF_WEIGHTS) for at in starts]
        spans = itertools.pairwise([*starts, len(modules)])
        return {name: self.body[a:b] for name, (a, b) in zip(self.layers, spans, strict=True)}


def load_kernel(module: nn.Module, kernel: np.ndarray) -> None:
    module.load_state_dict({"weight": _kernel(kernel)})


def linear(layer: dict[str, np.ndarray]) -> nn.Linear:
    module = nn.Linear(*layer["kernel"].shape, device=device())
    module.load_state_dict({"weight": _kernel(layer["kernel"]), "bias": tensor(layer["bias"])})
    return module


def as_layer(module: Any) -> dict[str, np.ndarray]:
    kernel = to_numpy(module.weight)
    if not isinstance(module, SparseLinear):
        kernel = np.moveaxis(kernel, (0, 1), (-1, -2))
    return {"kernel": kernel} | ({} if module.bias is None else {"bias": to_numpy(module.bias)})


def embedding(variables: Any, images: np.ndarray, compiled: bool) -> TorchFunction:
    """ResNet-18, channels last, with BatchNorm folded into the convolutions."""
    from jaxda.models.pretrained import BACKBONES  # the steps must run without its libraries

    state = {}
    for (_, *path, kind), array in flatten_dict(variables).items():
        name = f"{torchvision_name('.'.join(path))}.{_NAMES.get(kind, kind)}"
        state[name] = _kernel(array) if kind == "kernel" else tensor(array)
    network = torch_networks.resnet18().eval()
    network.load_state_dict(state, strict=False)  # leaves out the counts of batches
    network = fuse(network).to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    spec = BACKBONES["resnet18"]
    mean, std = (255 * tensor(x).float() for x in (spec.mean, spec.std))
    embed: Callable = compiler(compiled)(lambda x: network(((x - mean) / std).permute(0, 3, 1, 2)))

    @torch.inference_mode()
    def call() -> dict[str, Tensor]:
        return {"features": embed(torch.from_numpy(images).to(device())).cpu()}

    return TorchFunction(call)


def _kernel(array: Any) -> Tensor:
    return tensor(np.moveaxis(np.asarray(array), (-1, -2), (0, 1)))
