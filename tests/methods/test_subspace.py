"""TCA and GFK, and the nearest-neighbour classifier that they deliver."""

import tracemalloc

import numpy as np
import pytest
from scipy import integrate, linalg, sparse
from scipy.spatial.distance import cdist

from jaxda.methods import GFK, TCA
from jaxda.methods.gfk import flow_root
from jaxda.models.network import Neighbours
from jaxda.training.inference import infer_rows

each_method = pytest.mark.parametrize("method", [TCA(3), GFK(3)], ids=["tca", "gfk"])


def domains(n=30, m=20, width=8):
    random = np.random.default_rng(0)
    source = random.normal(size=(n, width)) @ random.normal(size=(width, width))
    return source, random.normal(0.5, 1, (m, width)) @ random.normal(size=(width, width))


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def metric(matrix):
    """What a projection does to distances, whichever signs its columns have."""
    return matrix @ matrix.T


@pytest.mark.parametrize("width", [8, 70], ids=["tall", "wide"])
@pytest.mark.parametrize("mu", [0.1, 1.0])
def test_tca_solves_the_papers_eigenproblem(width, mu):
    source, target = domains(width=width)
    rows = unit(np.vstack([source, target]))
    kernel, centring = rows @ rows.T, np.eye(50) - 1 / 50
    signs = np.repeat([1 / 30, -1 / 20], [30, 20])
    mmd = np.outer(signs, signs) / np.linalg.norm(np.outer(signs, signs))
    problem = np.linalg.solve(kernel @ mmd @ kernel + mu * np.eye(50), kernel @ centring @ kernel)
    values, vectors = np.linalg.eig(problem)
    expected = kernel @ vectors[:, np.argsort(-values.real)[:4]].real
    found = rows @ TCA(4, mu).projection(source, target)
    np.testing.assert_allclose(metric(found), metric(expected), atol=1e-8)


def integrated_flow(start, end):
    """∫ ΦΦᵀ dt, along the geodesic that the Grassmannian's logarithm and exponential give."""
    tangent = (end - metric(start) @ end) @ np.linalg.inv(start.T @ end)
    u, tangents, vt = np.linalg.svd(tangent, full_matrices=False)
    velocity = u * np.arctan(tangents) @ vt
    turn = velocity @ start.T - start @ velocity.T
    np.testing.assert_allclose(metric(linalg.expm(turn) @ start), metric(end), atol=1e-9)
    return integrate.quad_vec(lambda t: metric(linalg.expm(t * turn) @ start), 0, 1)[0]


def test_gfk_integrates_the_flow_between_the_principal_subspaces():
    bases = [np.linalg.eigh(np.cov(x.T))[1][:, -3:] for x in domains()]
    np.testing.assert_allclose(
        metric(GFK(3).projection(*domains())), integrated_flow(*bases), atol=1e-8
    )


def test_the_flow_with_a_shared_direction_and_a_right_angle():
    root = flow_root(np.eye(3)[:, [0, 1]], np.eye(3)[:, [0, 2]])
    expected = [[1, 0, 0], [0, 1 / 2, 1 / np.pi], [0, 1 / np.pi, 1 / 2]]
    np.testing.assert_allclose(np.abs(metric(root)), expected, atol=1e-12)


@each_method
@pytest.mark.parametrize("which", [(0,), (1,), (0, 1)], ids=["source", "target", "both"])
def test_sparse_equals_dense(method, which):
    mixed = [sparse.csr_array(x) if i in which else x for i, x in enumerate(domains())]
    found, expected = method.projection(*mixed), method.projection(*domains())
    np.testing.assert_allclose(metric(found), metric(expected), atol=1e-8)


@each_method
def test_50_000_rows_in_bounded_memory(method):
    source, target = domains(25_000, 25_000)
    method.fit(source[:10], np.arange(10), target[:10])  # imports, which aren't to be counted
    tracemalloc.start()
    try:
        variables = method.fit(source, np.arange(25_000) % 2, target)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * (source.nbytes + target.nbytes)
    assert np.isfinite(variables["params"]["logits"]["rows"]).all()


@pytest.mark.parametrize("method", [TCA(), GFK()], ids=["tca", "gfk"])
def test_duplicate_columns_an_empty_row_and_fewer_columns_than_dimensions(method):
    source, target = (np.tile(x, 4) for x in domains(width=2))
    source[0] = 0
    params = method.fit(source, np.arange(30) % 2, target)["params"]
    assert np.isfinite(params["projection"]["matrix"]).all()
    assert np.all(np.isfinite(params["logits"]["rows"])) and params["logits"]["rows"].std() > 0.1


@pytest.mark.parametrize(
    ("method", "offset"), [(TCA(3), 0), (GFK(3), 0), (GFK(3), 5000)], ids=["tca", "gfk", "far"]
)
def test_the_classifier_is_one_nearest_neighbour(method, offset):
    source, target = (np.float32(x + offset) for x in domains(m=100))
    labels = np.arange(30) % 3
    matrix, finish = method.projection(source, target), unit if method.unit_norm else np.asarray
    nearest = cdist(finish(target @ matrix), finish(source @ matrix)).argmin(axis=1)
    module = Neighbours(unit_norm=method.unit_norm).build(3)
    logits = infer_rows(module, method.fit(source, labels, target), None, target)
    np.testing.assert_array_equal(logits.argmax(axis=1), labels[nearest])
