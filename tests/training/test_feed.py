import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse

from jaxda.methods.base import Batch
from jaxda.models.mlp import mlp
from jaxda.models.sparse import SparseRows, stack_rows
from jaxda.models.stages import Stages
from jaxda.training import feed, inference
from jaxda.training.feed import Feed

MODULE = Stages(mlp([], 3))
NUMBERS = np.arange(10, dtype=np.float32)
POOL = Batch(NUMBERS[:, None], np.arange(10) % 3, -NUMBERS[:7, None], NUMBERS / 10)


@pytest.mark.parametrize(("limit", "resident"), [(40, True), (39, False)])
def test_rows_keep_their_labels_and_weights(limit, resident, monkeypatch):
    monkeypatch.setattr(feed, "RESIDENT_BYTES", limit)
    subject = Feed(MODULE, POOL, 4, seed=0)
    assert (subject.resident is not None) == resident
    for step, (source, target) in enumerate(zip(*subject.rows(0, 5), strict=True)):
        expected = Batch(source[:, None], source % 3, -target[:, None], source / 10)
        chex.assert_trees_all_close(subject.batch(step), expected)


def test_the_source_batches_are_the_same_with_or_without_a_target():
    with_target, without = (Feed(MODULE, p, 4, 0) for p in (POOL, POOL._replace(target=None)))
    np.testing.assert_array_equal(with_target.rows(0, 9)[0], without.rows(0, 9)[0])
    assert without.batch(0).target is None


def test_domains_of_one_size_are_shuffled_apart():
    pool = Batch(np.zeros((99, 1)), np.zeros(99, int), np.zeros((99, 1)))
    assert len(np.intersect1d(*Feed(MODULE, pool, 20, 0).rows(0, 1))) < 10


@pytest.mark.parametrize("batch_size", [2, 4, 12])
def test_sparse_batches_have_one_shape_even_when_a_long_row_recurs(batch_size, monkeypatch):
    monkeypatch.setattr(inference, "_DENSE_WIDTH", 0)
    rows = np.eye(5, 40, dtype=np.float32)
    rows[0] = 1
    pool = Batch(sparse.csr_array(rows), np.zeros(5, int), sparse.csr_array(rows[1:]))
    subject = Feed(MODULE, pool, batch_size, 0)
    batches = [subject.batch(step) for step in range(60)]
    assert len({x.values.shape for batch in batches for x in (batch.source, batch.target)}) == 1
    totals = [np.sum(np.asarray(batch.source.values)) for batch in batches]
    np.testing.assert_array_equal(totals, rows[subject.rows(0, 60)[0]].sum(axis=(1, 2)))


@pytest.mark.parametrize("domain", ["source", "target"])
def test_one_wide_domain_may_be_sparse_and_the_other_dense(domain, monkeypatch):
    monkeypatch.setattr(inference, "_DENSE_WIDTH", 0)
    subject = Feed(MODULE, POOL._replace(**{domain: sparse.csr_array(getattr(POOL, domain))}), 4, 0)
    batch, (source, target) = subject.batch(0), subject.rows(0, 1)
    assert isinstance(batch.source, SparseRows) == isinstance(batch.target, SparseRows)
    product = jax.jit(lambda: stack_rows(batch.source, batch.target) @ jnp.ones((1, 1)))()
    np.testing.assert_array_equal(np.ravel(product), np.append(source, -target))


@pytest.mark.parametrize(("density", "stays_sparse"), [(0.02, True), (0.2, False)])
def test_thin_rows_train_in_sparse_form(density, stays_sparse):
    rows = sparse.random_array((9, 3000), density=density, format="csr", dtype="float32", rng=0)
    subject = Feed(MODULE, Batch(rows, np.zeros(9, int)), 4, 0)
    for batch in subject.batch(0), subject.gather(0):
        assert isinstance(batch.source, SparseRows) == stays_sparse
        totals = np.ravel(batch.source @ jnp.ones((3000, 1)))
        np.testing.assert_allclose(totals, rows[subject.rows(0, 1)[0][0]].sum(axis=1), rtol=1e-5)
