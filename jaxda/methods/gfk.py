"""The geodesic flow kernel (Gong et al., 2012)."""

from typing import Any

import numpy as np

from jaxda.methods.base import static
from jaxda.methods.fields import Size
from jaxda.methods.subspace import Subspace


class GFK(Subspace):
    """Measures distance in all the subspaces on the path between the domains' principal ones."""

    dimensions: Size = static(20)

    def projection(self, source: Any, target: Any) -> np.ndarray:
        from sklearn.decomposition import PCA

        # Two subspaces that each fill more than half the space are bound to overlap.
        rank = min(self.dimensions, source.shape[1] // 2, source.shape[0] - 1, target.shape[0] - 1)
        pca = PCA(max(rank, 1), random_state=0)
        return flow_root(*(pca.fit(x.astype(np.float64)).components_.T for x in (source, target)))


def flow_root(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """L with LLᵀ = ∫ Φ(t)Φ(t)ᵀ dt, for the geodesic Φ between two orthonormal bases.

    Each principal angle θ turns a vector a towards an orthogonal b, as a cos tθ + b sin tθ. The
    integral over that plane is diagonal along the bisector and across it, with (1 ± sinc θ) / 2.
    """
    left, cosines, right = np.linalg.svd(start.T @ end)
    first, last = start @ left, end @ right.T
    sinc = np.sinc(np.arccos(np.clip(cosines, 0, 1)) / np.pi)

    def scaled(vectors: np.ndarray, eigenvalues: np.ndarray) -> np.ndarray:
        return vectors * np.sqrt(eigenvalues) / np.maximum(np.linalg.norm(vectors, axis=0), 1e-12)

    return np.hstack([scaled(first + last, (1 + sinc) / 2), scaled(first - last, (1 - sinc) / 2)])
