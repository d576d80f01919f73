"""Adapts with a method of your own.

python examples/own_method.py                    # as an object
jaxda train --config examples/own_method.toml    # by import path
"""

import jax
import jax.numpy as jnp
import rotated_digits

import jaxda
from jaxda.methods import Context, Method, static


class Moments(Method):
    """Matches each feature's mean, and its central moments up to some order.

    Attributes:
        decay: each order counts this much less than the one before.
    """

    decay: float = 0.5  # a pytree leaf, so a new value needs no new compilation
    order: int = static(3)

    def adaptation_loss(self, context: Context) -> jax.Array:
        source, target = context.source["features"], context.target["features"]
        gaps = jnp.square(self.moments(source) - self.moments(target)).sum(axis=1)
        return gaps @ self.decay ** jnp.arange(self.order)

    def moments(self, x: jax.Array) -> jax.Array:
        mean = x.mean(axis=0, keepdims=True)
        central = (jnp.mean((x - mean) ** k, axis=0) for k in range(2, self.order + 1))
        return jnp.stack([mean[0], *central])


def main(weight: float = 0.3) -> float:
    X, y, X_target, y_target = rotated_digits.load()
    classifier = jaxda.DomainAdaptiveClassifier(
        Moments(weight=weight),
        steps=1000,
        learning_rate=3e-3,
        config={"model.hidden": [64], "model.dropout": 0.0, "data.preprocess": []},
    )
    return classifier.fit(X, y, X_target=X_target).score(X_target, y_target)


if __name__ == "__main__":
    print(f"target accuracy: {main(weight=0.0):.1%} unadapted, {main():.1%} adapted")
