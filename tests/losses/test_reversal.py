import jax
import numpy as np

from jaxda.losses import reverse_gradient

X = np.float32([0.1, -2, 3e7])


def test_is_exactly_the_identity():
    np.testing.assert_array_equal(jax.jit(reverse_gradient)(X, 0.3), X)
    assert jax.jit(reverse_gradient)(-np.inf) == -np.inf


def test_the_gradient_is_reversed_and_scaled_and_none_reaches_the_scale():
    gradients = jax.grad(lambda x, scale: (reverse_gradient(x, scale) ** 2).sum(), (0, 1))
    scales = np.float32([0, 0.5, 2])
    by_x, by_scale = jax.jit(jax.vmap(gradients, (None, 0)))(X, scales)
    np.testing.assert_allclose(by_x, np.outer(-scales, 2 * X), rtol=1e-6)
    np.testing.assert_array_equal(by_scale, 0)
