import jax
import numpy as np
import pytest
from scipy import sparse

from jaxda.models.sparse import SparseRows, stack_rows

TOP = np.float32([[1, 0, -2, 0], [0, 0, 0, 0], [0, 3, 0, 4], [0, 0, 0, 0]])
BOTTOM = np.float32([[0, 5, 0, 0], [6, 0, 0, 7]])
WEIGHTS = np.arange(1, 9, dtype=np.float32).reshape(4, 2)


def rows(matrix, capacity=None):
    return SparseRows.from_scipy(sparse.csr_array(matrix), capacity)


@jax.jit
def product_and_gradient(x, weights):
    return x @ weights, jax.grad(lambda w: ((x @ w) ** 2).sum() / 2)(weights)


@pytest.mark.parametrize(
    ("matrix", "capacity"), [(TOP, None), (TOP, 4), (0 * TOP, 8)], ids=["padded", "full", "empty"]
)
def test_the_product_and_its_gradient_equal_the_dense_ones(matrix, capacity):
    product, gradient = product_and_gradient(rows(matrix, capacity), WEIGHTS)
    np.testing.assert_array_equal(product, matrix @ WEIGHTS)
    np.testing.assert_array_equal(gradient, matrix.T @ matrix @ WEIGHTS)


@pytest.mark.parametrize("form", [np.asarray, rows])
def test_stacking(form):
    stacked = jax.jit(lambda top, bottom, weights: stack_rows(top, bottom) @ weights)
    expected = np.vstack([TOP, BOTTOM]) @ WEIGHTS
    np.testing.assert_array_equal(stacked(form(TOP), form(BOTTOM), WEIGHTS), expected)


def test_padding_leaves_few_shapes_to_compile():
    sizes = [len(rows(np.eye(count, dtype=np.float32)).values) for count in (4, 5, 7, 8)]
    assert sizes == [8, 8, 8, 16]
