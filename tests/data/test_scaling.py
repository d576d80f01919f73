import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse

from jaxda.data.scaling import Scaler

RANDOM = np.random.default_rng(0)
SOURCE = np.float32(RANDOM.poisson(1.0, (30, 4)))
TARGET = np.float32(RANDOM.poisson(3.0, (20, 4)))
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])


def assert_close(rows, expected):
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows.toarray() if sparse.issparse(rows) else rows, expected, 0, 1e-5)


def standard(rows):
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)


@FORMS
@pytest.mark.parametrize(
    ("step", "expected"),
    [("log1p", [np.log(4), -np.log(5), 0]), ("l1", [3 / 7, -4 / 7, 0]), ("l2", [0.6, -0.8, 0])],
)
def test_steps_on_a_signed_row_and_an_empty_one(step, expected, form):
    rows = form(np.float32([[3, -4, 0], [0, 0, 0]]))
    scaled = Scaler((step,)).apply(rows, "source")
    assert_close(scaled, [expected, [0, 0, 0]])
    assert type(scaled) is type(rows)
    assert_close(rows, [[3, -4, 0], [0, 0, 0]])


@FORMS
def test_standardize_gives_the_target_the_statistics_of_the_source(form):
    scaler = Scaler.fit(["standardize"], SOURCE, form(TARGET))
    expected = (TARGET - SOURCE.mean(axis=0)) / SOURCE.std(axis=0)
    assert_close(scaler.apply(form(TARGET), "target"), expected)


@FORMS
def test_each_domain_is_standardised_after_the_earlier_steps(form):
    scaler = Scaler.fit(["log1p", "standardize_per_domain"], SOURCE, form(TARGET))
    assert_close(scaler.apply(SOURCE, "source"), standard(np.log1p(SOURCE)))
    assert_close(scaler.apply(form(TARGET), "target"), standard(np.log1p(TARGET)))
    assert_close(scaler.apply(form(TARGET[:1]), "target"), standard(np.log1p(TARGET))[:1])


@FORMS
def test_a_sparse_source_stays_sparse_and_neither_domain_is_centred(form):
    source = sparse.csr_array(SOURCE)
    scaler = Scaler.fit(["standardize_per_domain"], source, form(TARGET))
    scaled = scaler.apply(source, "source")
    assert sparse.issparse(scaled)
    assert_close(scaled, SOURCE / SOURCE.std(axis=0))
    assert_close(scaler.apply(form(TARGET), "target"), TARGET / TARGET.std(axis=0))


@FORMS
def test_a_constant_column_is_not_magnified(form):
    rows = form(np.full((1000, 1), 0.1, np.float32))
    scaler = Scaler.fit(["standardize"], rows, rows)
    scaled = scaler.apply(np.float32([[0.1], [1.1]]), "target")
    assert_close(scaled[1] - scaled[0], [1])


@FORMS
def test_retarget_equals_fitting_afresh_and_leaves_the_original(form):
    steps, source, other = ["standardize", "l2", "standardize_per_domain"], form(SOURCE), TARGET**2
    scaler = Scaler.fit(steps, source, TARGET)
    before = scaler.apply(TARGET, "target")
    expected = Scaler.fit(steps, source, other).apply(other, "target")
    assert_close(scaler.retarget(other).apply(other, "target"), expected)
    assert_close(scaler.apply(TARGET, "target"), before)


def test_compiles():
    scaler = Scaler.fit(["log1p", "l1", "l2", "standardize_per_domain"], SOURCE, TARGET)
    compiled = jax.jit(scaler.apply, static_argnums=1)
    assert_close(compiled(TARGET, "target"), scaler.apply(TARGET, "target"))


def test_idf_equals_scikit_learns_over_both_domains():
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = sparse.csr_array(np.float32(np.random.default_rng(0).poisson(0.4, (30, 8))))
    scaled = Scaler.fit(["idf", "l2"], counts[:20], counts[20:]).apply(counts, "target")
    expected = TfidfTransformer().fit_transform(counts)
    np.testing.assert_allclose(scaled.toarray(), expected.toarray(), rtol=1e-5)


def test_rescale_centres_and_keeps_the_features_proportions():
    source = np.float32([[0, 5], [2, 19]])  # deviations 1 and 7, so a mean variance of 25
    scaled = Scaler.fit(["rescale"], source, source + 1).apply(source + 1, "target")
    np.testing.assert_allclose(scaled, np.array([[0, -6], [2, 8]]) / 5, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_quantiles_undo_any_rising_change_of_a_column_and_leave_flags_alone(form):
    source = np.float32(np.c_[np.arange(65), np.arange(65) % 2])
    target = np.float32(np.c_[np.exp(np.arange(65) / 9), np.arange(65) % 5 == 0])
    scaler = Scaler.fit(["quantiles_per_domain"], form(source), form(target))
    ranks = 12**0.5 * ((np.arange(65) + 0.5) / 65 - 0.5)
    for rows, domain in [(source, "source"), (target, "target")]:
        expected = np.c_[ranks, rows[:, 1]]
        found = sparse.csr_array(scaler.apply(form(rows), domain)).toarray()
        np.testing.assert_allclose(found, expected, atol=1e-6)
        np.testing.assert_allclose(scaler.apply(jnp.asarray(rows), domain), expected, atol=1e-5)
    np.testing.assert_allclose(
        scaler.retarget(3 * source).apply(3 * source, "target")[:, 0], ranks, atol=1e-6
    )
