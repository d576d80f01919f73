"""The module of the stored image models."""

import flax.linen as nn


class Tiny(nn.Module):
    num_classes: int

    @nn.compact
    def __call__(self, images, train):
        h = nn.Dense(3)(images.reshape(len(images), -1) / 255)
        h = nn.BatchNorm(use_running_average=not train, momentum=0.8)(h)
        return nn.Dense(self.num_classes)(nn.relu(h))
