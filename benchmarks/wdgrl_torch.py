"""WDGRL in eager PyTorch, written for speed, for `wdgrl_step` to compare with."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jaxda.methods import WDGRL
from jaxda.methods.base import Batch
from jaxda.training.optimizer import Optimizer

Affine = dict[str, np.ndarray]


class TorchWDGRL:
    """Starts from the Flax weights of the extractor, the classifier and the critic's two layers."""

    def __init__(
        self, layers: Sequence[Affine], pool: Batch, method: WDGRL, optimizer: Optimizer
    ) -> None:
        self.method = method
        self.source, self.target = torch.tensor(pool.source), torch.tensor(pool.target)
        self.labels = torch.tensor(pool.labels, dtype=torch.long)
        self.linears = [_linear(layer) for layer in layers]
        self.extractor, self.classifier, hidden, score = self.linears
        self.critic = nn.Sequential(hidden, nn.ReLU(), score)

        weights = [self.extractor.weight, self.classifier.weight]
        biases = [self.extractor.bias, self.classifier.bias]
        groups = [{"params": weights, "weight_decay": optimizer.weight_decay}, {"params": biases}]
        self.params = [*weights, *biases]
        self.adam = torch.optim.Adam(groups, optimizer.learning_rate, fused=True)
        self.critic_params = list(self.critic.parameters())
        self.critic_adam = torch.optim.Adam(
            self.critic_params, method.critic_learning_rate, fused=True
        )

    def step(
        self, source_rows: np.ndarray, target_rows: np.ndarray, fractions: np.ndarray | None = None
    ) -> dict[str, Tensor]:
        """One step. `fractions` fixes the interpolation, with shape (critic steps, rows, 1)."""
        source, target = torch.from_numpy(source_rows), torch.from_numpy(target_rows)
        n = len(source)
        features = self.extractor(torch.cat([self.source[source], self.target[target]])).relu()

        shape = (self.method.critic_steps, n, 1)
        for fraction in torch.rand(shape) if fractions is None else torch.tensor(fractions):
            critic_loss = self._update_critic(features.detach(), fraction)

        scores = self.critic(features)
        estimate = scores[:n].mean() - scores[n:].mean()
        classification = functional.cross_entropy(
            self.classifier(features[:n]), self.labels[source]
        )
        self.adam.zero_grad()
        (classification + self.method.weight * estimate).backward(inputs=self.params)
        self.adam.step()
        return {
            "classification_loss": classification.detach(),
            "adaptation_loss": estimate.detach(),
            "adversary_loss": critic_loss,
        }

    def layers(self) -> list[Affine]:
        return [
            {"kernel": linear.weight.detach().numpy().T, "bias": linear.bias.detach().numpy()}
            for linear in self.linears
        ]

    def _update_critic(self, features: Tensor, fraction: Tensor) -> Tensor:
        n = len(fraction)
        between = torch.lerp(features[n:], features[:n], fraction)
        points = torch.cat([features, between]).requires_grad_()
        scores = self.critic(points)  # one pass serves the estimate and the penalty
        (slopes,) = torch.autograd.grad(scores.sum(), points, create_graph=True)
        penalty = (slopes.norm(dim=1) - 1).square().mean()
        loss = self.method.gamma * penalty - scores[:n].mean() + scores[n : 2 * n].mean()
        self.critic_adam.zero_grad()
        loss.backward(inputs=self.critic_params)
        self.critic_adam.step()
        return loss.detach()


def _linear(layer: Affine) -> nn.Linear:
    linear = nn.Linear(*layer["kernel"].shape)
    weights = {"weight": torch.tensor(layer["kernel"].T), "bias": torch.tensor(layer["bias"])}
    linear.load_state_dict(weights)
    return linear
