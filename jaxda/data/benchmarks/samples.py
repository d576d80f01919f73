"""Small problems that need no download.

They draw from `RandomState`, the one generator whose stream NumPy promises never to change.
"""

import numpy as np

from jaxda.data.dataset import Dataset

_TOY_CENTRES = {"source": [(0, 0), (0, 10)], "target": [(50, -20), (50, -10)]}
_TOY_ROWS = 1000
_ROTATION_DEGREES = 30


def toy(domain: str) -> Dataset:
    """Two unit-variance blobs in the plane; the target's lie far from the source's."""
    random = np.random.RandomState(list(_TOY_CENTRES).index(domain))
    labels = np.arange(_TOY_ROWS, dtype=np.int64) % 2
    points = np.array(_TOY_CENTRES[domain])[labels] + random.standard_normal((_TOY_ROWS, 2))
    return Dataset(f"toy:{domain}", points.astype(np.float32), labels)


def digits(domain: str) -> Dataset:
    """Half of scikit-learn's 8 × 8 digits as they are, or the other half rotated."""
    from scipy import ndimage
    from sklearn.datasets import load_digits

    bundle = load_digits()
    upright, rotated = np.array_split(np.random.RandomState(0).permutation(len(bundle.target)), 2)
    rows = upright if domain == "upright" else rotated
    images = bundle.images[rows] / 16
    if domain == "rotated":
        images = ndimage.rotate(images, _ROTATION_DEGREES, axes=(1, 2), reshape=False, order=1)
    inputs = images.reshape(len(rows), -1).astype(np.float32)
    return Dataset(f"digits:{domain}", inputs, bundle.target[rows].astype(np.int64))
