"""The module of the stored NNX model."""

from flax import nnx


class Tiny(nnx.Module):
    def __init__(self, in_features, num_classes, rngs):
        self.hidden = nnx.Linear(in_features, 3, rngs=rngs)
        self.norm = nnx.BatchNorm(3, momentum=0.8, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(3, num_classes, rngs=rngs)

    def __call__(self, x):
        return self.head(self.dropout(nnx.relu(self.norm(self.hidden(x)))))
