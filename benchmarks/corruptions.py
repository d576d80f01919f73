"""Streams of MNIST digits, in which corruptions come and go."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

Rng = np.random.Generator
BATCH = 64
#: The batches for which one corruption lasts.
SPELL = 30


def _noise(images: np.ndarray, rng: Rng) -> np.ndarray:
    return images + rng.normal(0, 0.5, images.shape)


def _speckles(images: np.ndarray, rng: Rng) -> np.ndarray:
    return np.where(rng.random(images.shape) < 0.3, rng.random(images.shape).round(), images)


def _blur(images: np.ndarray, rng: Rng) -> np.ndarray:
    return ndimage.gaussian_filter(images, (0, 2, 2))


def _fog(images: np.ndarray, rng: Rng) -> np.ndarray:
    clouds = ndimage.gaussian_filter(rng.normal(size=images.shape), (0, 3, 3))
    return 0.4 * images + 0.3 + 0.15 * clouds / clouds.std()


def _stripes(images: np.ndarray, rng: Rng) -> np.ndarray:
    return 0.5 * images + 0.5 * (np.arange(images.shape[2]) % 6 < 2)


def _shear(images: np.ndarray, rng: Rng) -> np.ndarray:
    matrix = [[1, 0, 0], [0, 1, 0], [0, -0.6, 1]]
    return ndimage.affine_transform(images, matrix, (0, 0, 0.6 * 13.5), order=1)


def _clean(images: np.ndarray, rng: Rng) -> np.ndarray:
    return images


SPELLS = _noise, _blur, _clean, _fog, _speckles, _clean, _stripes, _shear


def _even(rng: Rng) -> Iterator[np.ndarray]:
    return itertools.repeat(np.full(10, 0.1))


def _skewed(rng: Rng) -> Iterator[np.ndarray]:
    """Each class is half as common as the one before, for the whole stream."""
    shares = rng.permutation(0.5 ** np.arange(10))
    return itertools.repeat(shares / shares.sum())


def _bursts(rng: Rng) -> Iterator[np.ndarray]:
    """A few classes fill the stream for three batches, and then a few others."""
    while True:
        yield from [rng.dirichlet(np.full(10, 0.1))] * 3


PRIORS: dict[str, Callable[[Rng], Iterator[np.ndarray]]] = {
    "even": _even,
    "skewed": _skewed,
    "bursts": _bursts,
}


def stream(
    images: np.ndarray, labels: np.ndarray, priors: str, rounds: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches and their labels. A round has every spell once, in a random order.

    Args:
        images: grey, of shape (n, 28, 28), from 0 to 255.
    """
    rng = np.random.default_rng(seed)
    shares, counts = PRIORS[priors](rng), np.bincount(labels)
    for _ in range(rounds):
        for spell in np.repeat(rng.permutation(len(SPELLS)), SPELL):
            rows = rng.choice(len(labels), BATCH, p=(next(shares) / counts)[labels])
            changed = SPELLS[spell](images[rows] / 255, rng)
            yield (255 * changed.clip(0, 1)).round().astype(np.uint8), labels[rows]
