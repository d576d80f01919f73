import numpy as np
import pytest

from jaxda.data.batches import Order

LABELS = np.repeat([0, 1, 3], [60, 30, 10])


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("size", [1, 3, 8, 13, 100])
def test_every_row_is_visited_equally_often(size, labelled):
    order = Order(size, (0,), np.arange(size) % 2 if labelled else None)
    batches = order.batches(0, size, 8)
    assert np.bincount(batches.ravel()).tolist() == [8] * size
    for steps in range(1, size):
        assert np.ptp(np.bincount(batches[:steps].ravel(), minlength=size)) <= 1


@pytest.mark.parametrize("labels", [None, LABELS])
def test_a_batch_depends_on_the_seed_and_the_step_alone(labels):
    together = Order(100, (5, 0), labels).batches(0, 20, 16)
    order = Order(100, (5, 0), labels)
    for step in (19, 6, 0, 12):
        np.testing.assert_array_equal(order.batches(step, 1, 16)[0], together[step])


@pytest.mark.parametrize("labels", [None, LABELS])
def test_seeds_and_epochs_give_different_batches(labels):
    first, _, next_epoch = Order(100, (0, 0), labels).batches(0, 3, 50)
    others = [Order(100, seed, labels).batches(0, 1, 50)[0] for seed in [(1, 0), (0, 1)]]
    for batch in [next_epoch, *others]:
        assert len(np.intersect1d(first, batch)) < 40


@pytest.mark.parametrize(("batch_size", "slack"), [(20, 0), (32, 2)])
def test_each_batch_holds_its_share_of_each_class(batch_size, slack):
    batches = LABELS[Order(100, (0,), LABELS).batches(0, 200, batch_size)]
    for label, share in [(0, 0.6), (1, 0.3), (3, 0.1)]:
        assert np.abs((batches == label).sum(axis=1) - share * batch_size).max() <= slack


@pytest.mark.parametrize("classes", [2, 10])
def test_neighbouring_rows_share_a_class_as_often_as_any_two(classes):
    """The linear-time MMD takes neighbours for independent draws."""
    labels = np.arange(1000) % classes
    batches = labels[Order(1000, (0,), labels).batches(0, 100, 100)]
    chance = (100 / classes - 1) / 99
    assert np.mean(batches[:, ::2] == batches[:, 1::2]) == pytest.approx(chance, abs=0.02)
