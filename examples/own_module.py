"""Adapts a Flax module of your own.

python examples/own_module.py                    # as an object
jaxda train --config examples/own_module.toml    # by import path
"""

import flax.linen as nn
import jax
import rotated_digits

import jaxda


class GatedNet(nn.Module):
    """An ordinary Linen module. The domains are compared at the input of its last layer."""

    num_classes: int
    width: int = 64

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        gate = nn.sigmoid(nn.Dense(self.width, name="gate")(x))
        hidden = gate * nn.relu(nn.Dense(self.width, name="value")(x))
        return nn.Dense(self.num_classes, name="head")(hidden)


def main() -> float:
    X, y, X_target, y_target = rotated_digits.load()
    classifier = jaxda.DomainAdaptiveClassifier(
        "wdgrl",
        GatedNet(num_classes=10),
        steps=1000,
        learning_rate=3e-3,
        config={"data.preprocess": []},
    )
    return classifier.fit(X, y, X_target=X_target).score(X_target, y_target)


if __name__ == "__main__":
    print(f"target accuracy: {main():.1%}")
