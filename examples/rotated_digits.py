"""The examples' data: half of scikit-learn's 8 × 8 digits, and the other half rotated by 30°."""

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits


def load() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The source's rows and labels, then the target's. The target's labels are only for scoring."""
    digits = load_digits()
    images, labels = (digits.images / 16).astype(np.float32), digits.target
    source, target = np.array_split(np.random.RandomState(0).permutation(len(labels)), 2)
    rotated = ndimage.rotate(images[target], 30, axes=(1, 2), reshape=False, order=1)
    return images[source].reshape(-1, 64), labels[source], rotated.reshape(-1, 64), labels[target]
