"""The methods' steps in PyTorch, written for speed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.speed import torch_losses
from benchmarks.speed.runner import Outputs
from benchmarks.speed.steps import Training, layers_of
from benchmarks.speed.torch_networks import DigitNetwork, SparseLinear, as_layer, linear
from benchmarks.speed.torch_runner import TorchRunner, compiler, device, tensor
from benchmarks.speed.updates import CHECKED_STEPS, Layers, updates
from jaxda import methods
from jaxda.training.optimizer import Optimizer

Metrics = dict[str, Tensor]

_STATISTICS: dict[type, Any] = {
    methods.MMD: torch_losses.mmd2,
    methods.CORAL: torch_losses.coral,
    methods.DDC: torch_losses.mean_discrepancy,
}


class ReversedGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, scale: float) -> Tensor:
        context.scale = scale
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return -context.scale * gradient, None


class TorchSteps(TorchRunner):
    """Source-only training, or with a statistic of the features added to the loss."""

    first_calls = CHECKED_STEPS

    def __init__(self, training: Training, compiled: bool, keep_sparse: bool) -> None:
        self.training, self.n, self.taken = training, training.batch_size, 0
        self.method: Any = training.method
        self.compile = compiler(compiled)
        source, labels, target, _ = training.pool
        stack = sparse.vstack if sparse.issparse(source) else np.concatenate
        rows = source if target is None else stack([source, target])
        if not keep_sparse:
            rows = tensor(rows.toarray() if sparse.issparse(rows) else rows)
        self.rows, self.labels = rows, tensor(labels).long()
        self.build(training, keep_sparse)
        self.params = [p for module in self.trained() for p in module.parameters()]
        self.optimizer = _optimizer(self.params, training.optimizer)
        self.features, self.objective = self.compile(self.extractor), self.compile(self.loss)

    def build(self, training: Training, keep_sparse: bool) -> None:
        """The `extractor` and the `layers` that train, whose weights are at first `start`."""
        self.start = layers_of(training.start())
        self.extractor, self.layers = _extractor(self.start, training.pool.source, keep_sparse)
        self.layers |= {x: linear(self.start[x]) for x in self.start.keys() - self.layers.keys()}
        self.classifier = self.layers["logits"]
        if "score" in self.layers:
            self.scorer = nn.Sequential(self.layers["hidden"], nn.ReLU(), self.layers["score"])

    def trained(self) -> list[nn.Module]:
        return [self.extractor, self.classifier]

    def adaptation(self, features: Tensor) -> tuple[float, Tensor]:
        """The adaptation loss's coefficient and value."""
        statistic = _STATISTICS[type(self.method)]
        return self.method.weight, statistic(features[: self.n], features[self.n :])

    def oppose(self, features: Tensor, checked: bool) -> Metrics:
        return {}

    def loss(self, features: Tensor, labels: Tensor) -> Metrics:
        loss = functional.cross_entropy(self.classifier(features[: self.n]), labels)
        if not self.method.uses_target:
            return {"loss": loss}
        weight, adaptation = self.adaptation(features)
        return {"loss": loss + weight * adaptation, "adaptation_loss": adaptation.detach()}

    def step(self, inputs: Any, labels: Tensor, checked: bool = False) -> Metrics:
        features = self.features(inputs)
        opposed = self.oppose(features.detach(), checked)
        metrics = self.objective(features, labels)
        self.optimizer.zero_grad()
        metrics["loss"].backward(inputs=self.params)
        self.optimizer.step()
        return metrics | opposed

    def first(self) -> Outputs:
        steps = [self.step(*batch, checked=True) for batch in self._batches(CHECKED_STEPS)]
        losses = {name: np.array([step[name].item() for step in steps]) for name in steps[0]}
        return losses | updates(self.start, {x: as_layer(m) for x, m in self.layers.items()})

    def launch(self, calls: int) -> None:
        for batch in self._batches(calls):
            self.step(*batch)

    def _batches(self, count: int) -> Iterator[tuple[Any, Tensor]]:
        """The source's rows above the target's, and the source's labels."""
        source, target = self.training.feed.rows(self.taken, count)
        both = np.hstack([source, len(self.labels) + target])
        numbers = both if self.method.uses_target else source
        for on_host, on_device in zip(numbers, tensor(numbers), strict=True):
            if sparse.issparse(self.rows):
                batch = self.rows[on_host]
                inputs: Any = [
                    *map(torch.from_numpy, (batch.indices, batch.indptr[:-1], batch.data))
                ]
            else:
                inputs = self.rows.index_select(0, on_device)
            yield inputs, self.labels[on_device[: self.n]]
            self.taken += 1


class TorchDANN(TorchSteps):
    def __init__(self, training: Training, compiled: bool, keep_sparse: bool) -> None:
        super().__init__(training, compiled, keep_sparse)
        self.is_source = (torch.arange(2 * self.n, device=device()) < self.n).float()[:, None]

    def trained(self) -> list[nn.Module]:
        return [*super().trained(), self.scorer]

    def adaptation(self, features: Tensor) -> tuple[float, Tensor]:
        logits = self.scorer(ReversedGradient.apply(features, self.method.weight))
        return 1.0, functional.binary_cross_entropy_with_logits(logits, self.is_source)


class TorchWDGRL(TorchSteps):
    def __init__(self, training: Training, compiled: bool, keep_sparse: bool) -> None:
        super().__init__(training, compiled, keep_sparse)
        self.critic_params = list(self.scorer.parameters())
        rate = self.method.critic_learning_rate
        self.critic_adam = torch.optim.Adam(self.critic_params, rate, fused=True)
        self.critic_loss = self.compile(torch_losses.critic_loss)
        self.checked_fractions = [tensor(training.fractions(i)) for i in range(CHECKED_STEPS)]

    def adaptation(self, features: Tensor) -> tuple[float, Tensor]:
        scores = self.scorer(features)
        return self.method.weight, scores[: self.n].mean() - scores[self.n :].mean()

    def oppose(self, features: Tensor, checked: bool) -> Metrics:
        drawn = torch.rand((self.method.critic_steps, self.n, 1), device=features.device)
        for fraction in self.checked_fractions[self.taken] if checked else drawn:
            loss = self.critic_loss(self.scorer, features, fraction, self.method.gamma)
            self.critic_adam.zero_grad()
            loss.backward(inputs=self.critic_params)
            self.critic_adam.step()
        return {"adversary_loss": loss.detach()}


def build(training: Training, compiled: bool = False, keep_sparse: bool = False) -> TorchSteps:
    from benchmarks.speed.torch_ldc import TorchLDC

    special: dict[type, type[TorchSteps]] = {
        methods.DANN: TorchDANN,
        methods.WDGRL: TorchWDGRL,
        methods.LDC: TorchLDC,
    }
    return special.get(type(training.method), TorchSteps)(training, compiled, keep_sparse)


def _extractor(start: Layers, rows: Any, keep_sparse: bool) -> tuple[nn.Module, dict[str, Any]]:
    if "conv1" in start:
        network = DigitNetwork(start, rows[0])
        return network, dict(network.layers)
    layer = (SparseLinear if keep_sparse else linear)(start["hidden1"])
    return nn.Sequential(layer, nn.ReLU()), {"hidden1": layer}


def _optimizer(params: list[nn.Parameter], settings: Optimizer) -> torch.optim.Optimizer:
    groups = [
        {"params": [p for p in params if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in params if p.ndim == 1]},
    ]
    if settings.name == "adam":
        return torch.optim.Adam(groups, settings.learning_rate, fused=True)
    nesterov = settings.name == "nesterov"
    return torch.optim.SGD(
        groups, settings.learning_rate, settings.momentum, nesterov=nesterov, fused=True
    )
