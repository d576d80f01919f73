"""Wasserstein distance guided representation learning (Shen et al., 2018, Algorithm 1)."""

import functools
from typing import Any

import jax
from jax import Array

from jaxda import losses
from jaxda.losses.adversarial import Critic, relu_critic_loss
from jaxda.methods.base import Context, Weight, static, total
from jaxda.methods.fields import Size
from jaxda.methods.marginal import Marginal
from jaxda.models.mlp import Scorer


class WDGRL(Marginal):
    """A critic for each layer estimates W₁ between the domains, and the extractor reduces it.

    Attributes:
        gamma: the gradient penalty's coefficient, γ.
        critic_width: the width of each critic's hidden layer.
        critic_steps: the critics' updates for each of the model's.
        critic_learning_rate: the rate of the critics' own Adam.
    """

    weight: Weight = 0.1
    gamma: Weight = 10.0
    critic_width: Size = static(100)
    critic_steps: Size = static(5)
    critic_learning_rate: Weight = 1e-3

    def adaptation_loss(self, context: Context) -> Array:
        return total(
            losses.wasserstein_estimate(self.critic(context, name), source, target)
            for name, (source, target) in self.pairs(context).items()
        )

    def adversary_loss(self, context: Context) -> Array:
        return total(
            relu_critic_loss(
                Scorer.weights(context.adversary[name]), source, target, key, self.gamma
            )
            for name, (source, target), key in self._keyed_pairs(context)
        )

    def init_adversary(self, context: Context) -> Any:
        return {
            name: Scorer(self.critic_width).init(key, source)
            for name, (source, _), key in self._keyed_pairs(context)
        }

    def critic(self, context: Context, name: str) -> Critic:
        return functools.partial(Scorer(self.critic_width).apply, context.adversary[name])  # type: ignore[return-value]

    @property
    def adversary_steps(self) -> int:
        return self.critic_steps

    @property
    def adversary_learning_rate(self) -> float:
        return self.critic_learning_rate

    def _keyed_pairs(self, context: Context) -> Any:
        pairs = self.pairs(context)
        keys = [context.key] if len(pairs) == 1 else jax.random.split(context.key, len(pairs))
        return zip(pairs, pairs.values(), keys, strict=True)
