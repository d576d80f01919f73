"""LDC's step in PyTorch, written for speed, with the paper's linear estimator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.speed import torch_losses
from benchmarks.speed.steps import Training, layers_of, network_layers
from benchmarks.speed.torch_networks import DigitNetwork, linear, load_kernel
from benchmarks.speed.torch_runner import device
from benchmarks.speed.torch_steps import Metrics, TorchSteps


class TorchLDC(TorchSteps):
    """The frozen layers ahead of the first correction run once, and keep nothing for a gradient."""

    def build(self, training: Training, keep_sparse: bool) -> None:
        state = training.start()
        frozen, self.start = network_layers(state), layers_of(state)
        network = DigitNetwork(frozen, training.pool.source[0])
        stages = network.stages() | {"logits": linear(frozen["logits"])}
        for stage in stages.values():
            stage.eval().requires_grad_(False)
        self.names = training.trainer.method.layers
        later = [stages.pop(name) for name in self.names[1:]]
        self.stages = [nn.Identity(), *later]
        self.extractor = nn.Sequential(*stages.values())
        self.corrections = nn.ModuleList(self._correction(name) for name in self.names)
        self.layers = {
            f"{name} weights{number + 1}": correction[3 * number]
            for name, correction in zip(self.names, self.corrections, strict=True)
            for number in range(2)
        }
        for name, module in self.layers.items():
            load_kernel(module, self.start[name]["kernel"])
        self.corrections.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def trained(self) -> list[nn.Module]:
        return [self.corrections]

    def step(self, inputs: Any, labels: Tensor, checked: bool = False) -> Metrics:
        self.is_early = self.taken < self.method.pseudo_label_steps
        return super().step(inputs, labels, checked)

    def loss(self, features: Tensor, labels: Tensor) -> Metrics:
        n, corrected, plain = self.n, features, features if self.is_early else features[: self.n]
        size, pairs = 0.0, []
        for stage, correction in zip(self.stages, self.corrections, strict=True):
            plain, corrected = stage(plain), stage(corrected)
            delta = correction(corrected)
            corrected = corrected + delta
            size += delta[:n].square().mean()
            pairs.append((_flat(plain[:n]), _flat(corrected[n:])))
        guesses = (plain if self.is_early else corrected)[n:].argmax(dim=1)
        members = _members(labels, guesses, corrected.shape[1])
        adaptation = 0.0
        for number, pair in enumerate(reversed(pairs)):
            adaptation += self._distance(*pair, members, number < self.method.conditional_layers)
        classification = functional.cross_entropy(corrected[:n], labels) + size
        loss = classification + self.method.weight * adaptation
        return {"loss": loss, "adaptation_loss": adaptation.detach()}

    def _distance(self, source: Tensor, target: Tensor, members: Tensor, by_class: bool) -> Tensor:
        pooled = torch.cat([source, target])
        with torch.set_grad_enabled(by_class):
            squares = torch_losses.distances(pooled, pooled).relu()
        middle = len(pooled) * (len(pooled) + 1) // 2  # the diagonal sorts first
        bandwidth = squares.detach().flatten().kthvalue(middle).values.clamp(min=1e-6)
        (s0, s1), (t0, t1) = (x.unflatten(0, (-1, 2)).unbind(1) for x in (source, target))
        sides = (s0, s1), (t0, t1), (s0, t1), (s1, t0)
        kernels = torch.stack([(x - y).square().sum(dim=1) for x, y in sides]).div(-bandwidth).exp()
        marginal = (kernels[:2] - kernels[2:]).sum(dim=0).mean()
        if not by_class:
            return marginal
        total = (members * ((squares / -bandwidth).exp() @ members)).sum()
        conditional = total / members.any(dim=0).sum().clamp(min=1)
        return self.method.alpha * marginal + self.method.beta * conditional

    def _correction(self, name: str) -> nn.Sequential:
        kernel: np.ndarray = self.start[f"{name} weights1"]["kernel"]
        width = kernel.shape[-1]

        def normalised() -> tuple[nn.Module, nn.Module]:
            if kernel.ndim == 4:
                return nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
            return nn.Linear(width, width, bias=False), nn.BatchNorm1d(width)

        return nn.Sequential(*normalised(), nn.ReLU(), *normalised())


def _flat(h: Tensor) -> Tensor:
    return (h.permute(0, 2, 3, 1) if h.ndim == 4 else h).flatten(1)


def _members(labels: Tensor, guesses: Tensor, classes: int) -> Tensor:
    """Each row's signed weight in the mean of its class, if both domains have that class."""
    source, target = (functional.one_hot(x, classes).float() for x in (labels, guesses))
    shared = source.any(dim=0) & target.any(dim=0)
    source, target = (x * shared / x.sum(dim=0).clamp(min=1) for x in (source, target))
    return torch.cat([source, -target])
