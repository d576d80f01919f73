"""Transfer component analysis (Pan et al., 2011)."""

from typing import Any, ClassVar

import numpy as np

from jaxda.methods.base import static
from jaxda.methods.fields import Positive, Size
from jaxda.methods.subspace import Subspace

_MAX_RANK = 1024


class TCA(Subspace):
    """Finds directions of high variance along which the domains' means agree.

    With a linear kernel K = XXᵀ = US²Uᵀ, the paper's n × n eigenproblem lies in the span of U, and
    is solved there. That is exact up to rank 1,024, and keeps the leading directions beyond it.

    Attributes:
        mu: the regulariser, μ.
    """

    dimensions: Size = static(30)
    mu: Positive = 1.0

    unit_norm: ClassVar[bool] = True

    def projection(self, source: Any, target: Any) -> np.ndarray:
        from scipy import linalg, sparse
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        stack = sparse.vstack if sparse.issparse(source) or sparse.issparse(target) else np.vstack
        pooled = normalize(stack([source, target]).astype(np.float64))
        rank = min(*pooled.shape, _MAX_RANK)
        u, s, vt = randomized_svd(pooled, rank, n_iter=2, random_state=0)
        kernel = u * s**2

        n, m = source.shape[0], target.shape[0]
        # The MMD matrix is scaled to unit Frobenius norm, as in the published benchmarks.
        gap = (kernel[:n].mean(axis=0) - kernel[n:].mean(axis=0)) / np.sqrt(1 / n + 1 / m)
        kernel -= kernel.mean(axis=0)
        _, vectors = linalg.eigh(kernel.T @ kernel, np.outer(gap, gap) + self.mu * np.eye(rank))
        leading = vectors[:, ::-1][:, : self.dimensions]
        return (vt.T * s) @ normalize(leading, axis=0)
