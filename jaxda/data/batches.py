"""Which rows each step sees, as a function of the seed and the step alone."""

import numpy as np


class Order:
    """An endless sequence of row numbers that visits every row once an epoch.

    Batches run on across epochs, so a domain may be any size. With labels, each class is spread
    evenly through the epoch, so that every batch holds its share of each.
    """

    def __init__(self, size: int, seed: tuple[int, ...], labels: np.ndarray | None = None) -> None:
        self.size, self.seed, self.labels = size, seed, labels
        self._latest = (-1, np.empty((2, 0), np.int32))

    def batches(self, step: int, count: int, batch_size: int) -> np.ndarray:
        """The rows of `count` steps from `step`, with shape (count, batch_size)."""
        start, stop = step * batch_size, (step + count) * batch_size
        pieces = [
            self._epoch(epoch)[:, max(start - epoch * self.size, 0) : stop - epoch * self.size]
            for epoch in range(start // self.size, (stop - 1) // self.size + 1)
        ]
        rows, places = np.concatenate(pieces, axis=1).reshape(2, count, batch_size)
        return np.take_along_axis(rows, np.argsort(places, axis=1, kind="stable"), axis=1)

    def _epoch(self, epoch: int) -> np.ndarray:
        """The epoch's rows, above the keys that sort them within a batch."""
        if self._latest[0] != epoch:
            random = np.random.default_rng([*self.seed, epoch])
            rows = random.permutation(self.size).astype(np.int32)
            places = np.zeros_like(rows)
            if self.labels is not None:
                rows = rows[np.argsort(_spread(self.labels[rows], random), kind="stable")]
                # Spreading makes neighbours differ in class, which would bias the linear-time MMD.
                places[:] = random.permutation(self.size)
            self._latest = (epoch, np.stack([rows, places]))
        return self._latest[1]


def _spread(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A time in [0, 1) for each row, such that the k-th of a class's n rows falls in slot k / n."""
    counts = np.bincount(labels)
    by_class = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels))
    ranks[by_class] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return (ranks + random.random(len(labels))) / counts[labels]
