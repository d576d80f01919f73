"""skada's training step, on batches that are already on the device."""

from collections import OrderedDict
from typing import Any

import skada.deep
import torch
from torch import Tensor, nn

from benchmarks.speed.steps import Training
from benchmarks.speed.torch_runner import device
from benchmarks.speed.torch_steps import Metrics, ReversedGradient, TorchSteps
from jaxda import methods


class Classifier(nn.Sequential):
    def forward(self, x: Tensor, sample_weight: Any = None) -> Tensor:  # type: ignore[override]
        return super().forward(x)


class Discriminator(nn.Module):
    def __init__(self, scorer: nn.Module, weight: float) -> None:
        super().__init__()
        self.scorer, self.weight = scorer, weight

    def forward(self, features: Tensor) -> Tensor:
        is_source = self.scorer(ReversedGradient.apply(features, self.weight))[:, 0]
        return (-is_source).sigmoid()  # skada gives the target the label 1


class SkadaSteps(TorchSteps):
    """skada trains the very modules that the PyTorch peer would."""

    def __init__(self, training: Training) -> None:
        super().__init__(training, compiled=False, keep_sparse=False)
        self.net = self._estimator().initialize()
        self.domains = torch.tensor([1] * self.n + [-1] * self.n, device=device())

    def step(self, inputs: Tensor, labels: Tensor, checked: bool = False) -> Metrics:
        masked = torch.cat([labels, torch.full_like(labels, -1)])
        batch = {"X": inputs, "sample_domain": self.domains}, masked
        return {"loss": self.net.train_step(batch)["loss"]}

    def _estimator(self) -> Any:
        method, rate = self.method, self.training.optimizer.learning_rate
        module = Classifier(OrderedDict(features=self.extractor, logits=self.classifier))
        options = {
            "optimizer": torch.optim.Adam,
            "optimizer__fused": True,
            "lr": rate,
            "device": device(),
            "verbose": 0,
        }
        if isinstance(method, methods.MMD):
            return skada.deep.DAN(module, "features", method.weight, method.bandwidths, **options)
        if isinstance(method, methods.CORAL):
            return skada.deep.DeepCoral(module, "features", method.weight, True, **options)
        # It adds the domains' mean losses, where jaxda averages them.
        discriminator = Discriminator(self.scorer, method.weight)
        return skada.deep.DANN(module, "features", 0.5, discriminator, **options)
