import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from jaxda.data import split
from jaxda.data.split import MAX_HELD_OUT, held_out, select

LABELS = np.repeat([0, 1, 2], [200, 50, 10])


@pytest.mark.parametrize(("fraction", "counts"), [(0, [0, 0, 0]), (0.2, [40, 10, 2])])
def test_holds_out_that_fraction_of_each_class(fraction, counts):
    assert np.bincount(LABELS[held_out(LABELS, None, fraction, 0)], minlength=3).tolist() == counts


def test_the_seed_decides_the_split():
    first, again, other = (held_out(LABELS, None, 0.2, seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first & other).sum() < first.sum() / 2


def test_a_large_source_gives_up_a_bounded_number_of_rows():
    assert held_out(np.arange(200_000) % 2, None, 0.1, 0).sum() == MAX_HELD_OUT


def test_a_rare_class_reaches_both_sides_when_it_shares_groups_with_a_common_one():
    patients = np.array([f"patient {row // 4}" for row in range(400)], object)
    labels = np.zeros(400, int)
    labels[3:20:4] = 1
    for seed in range(10):
        mask = held_out(labels, patients, 0.2, seed)
        assert (mask.sum(), labels[mask].sum()) == (80, 1)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=2, max_size=20),
    fraction=st.sampled_from([0.3, 0.6, 0.99]),
    grouped=st.booleans(),
)
def test_groups_stay_whole_and_no_class_is_emptied(rows, fraction, grouped):
    labels, groups = np.array(rows).T
    mask = held_out(labels, groups if grouped else None, fraction, 0)
    assert set(labels[~mask]) == set(labels)
    if grouped:
        assert not set(groups[mask]) & set(groups[~mask])


def test_a_class_whose_groups_all_count_under_rarer_classes_is_not_emptied():
    labels, groups = np.array([0, 1, 1, 1, 0]), np.array([0, 0, 0, 0, 1])
    for seed in range(10):
        assert set(labels[~held_out(labels, groups, 0.5, seed)]) == {0, 1}


def test_select_keeps_a_sparse_matrix_sparse():
    chosen = select(sparse.csr_array(np.eye(4)), np.array([3, 1]))
    np.testing.assert_array_equal(chosen.toarray(), np.eye(4)[[3, 1]])


def test_select_reads_nothing_from_disk_until_asked():
    reads = []

    class OnDisk:
        shape, dtype = (10, 4, 4, 3), np.uint8

        def __getitem__(self, rows):
            reads.append(rows.tolist())

    chosen = select(OnDisk(), np.array([7, 2, 5]))
    assert (chosen.shape, chosen.dtype, reads) == ((3, 4, 4, 3), np.uint8, [])
    chosen[1:], chosen[np.array([2, 0])]
    assert reads == [[2, 5], [5, 7]]


def test_folds_cover_a_small_source_keep_groups_whole_and_leave_every_class_to_train_on():
    labels, groups = np.r_[np.arange(90) % 2, 2], np.arange(91) // 6
    found = split.folds(labels, groups, 0)
    assert sorted(np.concatenate(found)) == list(range(90))  # the last class has one row
    assert sum(len(set(groups[fold])) for fold in found) == 15


@pytest.mark.parametrize(("rows", "count"), [(5, 5), (160, 8), (600, 5), (2000, 3)])
def test_a_small_regression_source_gets_more_folds(rows, count):
    labels = np.linspace(0, 1, rows)
    found = split.folds(labels, None, 0, fine=True)
    assert len(found) == count and sorted(np.concatenate(found)) == [*range(rows)]
    assert len(split.folds(labels, None, 0)) == 3
    assert len(split.folds(np.arange(rows) % 2, None, 0, fine=True)) == 3


def test_one_fold_is_enough_for_a_large_source():
    (fold,) = split.folds(np.arange(90_000) % 3, None, 0)
    np.testing.assert_array_equal(np.bincount(fold % 3), [1000] * 3)
