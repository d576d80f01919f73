import jax
import numpy as np
import pytest
from scipy import optimize, special, stats

from jaxda import losses

LOGITS = np.random.default_rng(0).normal(0, 2, (7, 3))
CERTAIN = 1e4 * np.eye(3)[[0, 1, 2, 0, 1, 2]]


def mutual_information(logits):
    p = special.softmax(logits, axis=1)
    return stats.entropy(p.mean(axis=0)) - stats.entropy(p, axis=1).mean()


def nuclear_norm(logits):
    p = special.softmax(logits, axis=1)
    return np.sqrt(np.linalg.eigvalsh(p.T @ p)).sum() / len(p)


def class_confusion(logits):
    """The paper's steps. The weights take no gradient, so they come from fixed logits."""
    p = special.softmax(logits / 2.5, axis=1)
    weights = 1 + np.exp(-stats.entropy(special.softmax(LOGITS / 2.5, axis=1), axis=1))
    confusion = p.T @ np.diag(len(p) * weights / weights.sum()) @ p
    confusion /= confusion.sum(axis=1, keepdims=True)
    return (confusion.sum() - np.trace(confusion)) / len(confusion)


@pytest.mark.parametrize("expected", [mutual_information, nuclear_norm, class_confusion])
def test_values_and_gradients(expected):
    value, gradient = jax.jit(jax.value_and_grad(getattr(losses, expected.__name__)))(LOGITS)
    assert value == pytest.approx(expected(LOGITS), rel=1e-4)
    slopes = optimize.approx_fprime(LOGITS.ravel(), lambda x: expected(x.reshape(LOGITS.shape)))
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "balanced", "collapsed"),
    [
        ("mutual_information", np.log(3), 0),
        ("nuclear_norm", 3 * np.sqrt(2) / 6, np.sqrt(6) / 6),
        ("class_confusion", 0, 2 / 3),
    ],
)
def test_certain_predictions(name, balanced, collapsed):
    loss = jax.jit(jax.value_and_grad(getattr(losses, name)))
    for logits, expected in [(CERTAIN, balanced), (CERTAIN[[0] * 6], collapsed)]:
        value, gradient = loss(logits)
        assert value == pytest.approx(expected, abs=1e-3)
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize(
    "name", ["entropy", "mutual_information", "nuclear_norm", "class_confusion"]
)
@pytest.mark.parametrize("weights", [None, np.arange(7.0)])
def test_minus_infinity_rules_a_class_out(name, weights):
    ruled_out = np.zeros((7, 4), bool)
    ruled_out[:, 3] = ruled_out[1, :2] = ruled_out[4, 2] = True
    logits = np.pad(LOGITS, ((0, 0), (0, 1)))
    loss = jax.jit(jax.value_and_grad(getattr(losses, name)))
    value, gradient = loss(np.where(ruled_out, -np.inf, logits), weights=weights)
    limit, wanted = loss(np.where(ruled_out, -500, logits), weights=weights)
    assert value == pytest.approx(limit)
    np.testing.assert_allclose(gradient, wanted, atol=1e-7, equal_nan=False)


def test_entropy_is_that_of_the_classes_left():
    assert losses.entropy(np.float32([[0, -np.inf, 0]])) == pytest.approx(np.log(2))
