"""What TCA and GFK share: a projection in closed form, and 1-nearest-neighbour after it."""

from typing import Any, ClassVar

import numpy as np

from jaxda.methods.fields import Node
from jaxda.models.layers import Variables


class Subspace(Node):
    """A method with no gradient steps. The samples are NumPy or SciPy sparse matrices."""

    unit_norm: ClassVar[bool] = False

    def projection(self, source: Any, target: Any) -> np.ndarray:
        """A (features, dimensions) matrix."""
        raise NotImplementedError

    def fit(self, source: Any, labels: np.ndarray, target: Any) -> Variables:
        """The variables of the `projection` and `logits` stages in `models.neighbours`."""
        from sklearn.preprocessing import normalize

        matrix = self.projection(source, target).astype(np.float32)
        rows = normalize(source @ matrix) if self.unit_norm else source @ matrix
        # 1-NN has no probabilities. A tenth of the rows' variance makes them fall off sensibly.
        temperature = np.float32(max(0.1 * rows.var(axis=0).sum(), 1e-12))
        stored = {"rows": rows, "labels": labels, "temperature": np.asarray(temperature)}
        return {"params": {"projection": {"matrix": matrix}, "logits": stored}}
