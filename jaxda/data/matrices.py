"""Stored numbers as the finite float32 matrix that a network takes."""

from typing import Any

import numpy as np

from jaxda.errors import InputError


def as_matrix(values: Any, name: str, first_row: int = 0) -> Any:
    """A finite float32 array, or a CSR array if `values` is sparse."""
    from scipy import sparse

    if values.dtype.kind not in "biuf":
        raise InputError(f"{name}: the inputs must be real numbers, not {values.dtype}")
    with np.errstate(over="ignore"):
        if sparse.issparse(values):
            matrix = sparse.csr_array(values, dtype=np.float32)
        else:
            matrix = np.array(values, np.float32, order="C")
    if where := first_non_finite(matrix):
        row, column = where
        raise InputError(
            f"{name}: row {first_row + row}, column {column} (counting from 0) is "
            f"{matrix[row, column]} in float32; every value must be finite"
        )
    return matrix


def first_non_finite(matrix: Any) -> tuple[int, int] | None:
    """The row and column of the first NaN or infinity in an array or a CSR array."""
    dense = isinstance(matrix, np.ndarray)
    finite = np.isfinite(matrix if dense else matrix.data)
    if finite.all():
        return None
    at = int(finite.argmin())
    if dense:
        return divmod(at, matrix.shape[1])
    return int(np.searchsorted(matrix.indptr, at, side="right")) - 1, int(matrix.indices[at])
