import jax
import numpy as np
import pytest
from scipy import sparse

from jaxda.models.sparse import SparsePool, SparseRows, stack_rows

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


def test_rows_drawn_from_a_pool_span_many_words_of_the_bitmap():
    random = np.random.default_rng(0)
    matrix = np.float32(random.normal(size=(50, 100)) * (random.random((50, 100)) < 0.3))
    matrix[[3, 49]], matrix[7] = 0, 1
    weights = np.float32(random.normal(size=(100, 3)))
    numbers = np.array([3, 7, 7, *range(49, 10, -1), 3])
    batch = SparsePool.from_scipy(sparse.csr_array(matrix), 2000)[numbers]
    product, gradient = product_and_gradient(batch, weights)
    dense = np.float64(matrix[numbers])
    np.testing.assert_allclose(product, dense @ weights, atol=1e-4)
    np.testing.assert_allclose(gradient, dense.T @ dense @ weights, atol=1e-3)


def test_entries_given_twice_are_summed():
    twice = sparse.csr_array((np.float32([1, 2, 4]), [1, 1, 0], [0, 3]), shape=(1, 4))
    for batch in SparseRows.from_scipy(twice), SparsePool.from_scipy(twice, 8)[np.array([0])]:
        np.testing.assert_array_equal(batch @ WEIGHTS, [[4, 3, 0, 0]] @ WEIGHTS)
