import numpy as np
import pytest

from jaxda.data.dataset import Dataset
from jaxda.data.labels import MISSING, balancing_weights, class_numbers, find_classes
from jaxda.errors import InputError


def source(labels):
    return Dataset("mine.npz", np.zeros((1, 1)), labels)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([7, 1, 2, 7], (1, 2, 7)),
        ([1, -1, 1], (-1, 1)),
        (["dog", "cat", "dog"], ("cat", "dog")),
        ([True, False], (False, True)),
        ([1.5, 0.5, 10.0], (0.5, 1.5, 10.0)),
    ],
)
def test_class_numbers_lead_back_to_the_labels(labels, expected):
    classes = find_classes(source(np.array(labels)))
    assert repr(classes) == repr(expected)
    numbers, strangers = class_numbers(np.array(labels), classes)
    assert ([classes[number] for number in numbers], strangers) == (labels, [])


@pytest.mark.parametrize("labels", [[2, 1], [2.0, 1.0], ["2", "1"]])
@pytest.mark.parametrize("classes", [(1, 2), (1.0, 2.0), ("1", "2")])
def test_files_may_type_a_label_differently(labels, classes):
    assert class_numbers(np.array(labels), classes)[0].tolist() == [1, 0]


def test_one_array_may_type_a_label_differently():
    labels = np.array([1, "1", "other", 7, "7", 1.0], object)
    assert find_classes(source(labels)) == (1, 7, "other")
    numbers, strangers = class_numbers(labels, (1, "other"))
    assert (numbers.tolist(), strangers) == ([0, 0, 1, 2, 2, 0], [7])


def test_strangers_are_numbered_after_the_classes_and_gaps_are_marked():
    labels = np.array(["emu", None, "dog", "ant", np.nan, "emu"], object)
    numbers, strangers = class_numbers(labels, ("cat", "dog"))
    assert (numbers.tolist(), strangers) == ([2, MISSING, 1, 3, MISSING, 2], ["emu", "ant"])
    assert class_numbers(np.array([None, None]), (0, 1))[0].tolist() == [MISSING, MISSING]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "mine.npz has no labels"),
        (np.array([0, 1, None, None]), "mine.npz: 2 rows have no label, the first being row 2"),
        (np.array(["cat", "cat"]), "mine.npz has one class, 'cat'"),
        (np.linspace(0, 1, 50), "50 different labels in 50 rows, which look like measurements"),
        (np.arange(10_001), "10,001 different labels"),
    ],
)
def test_a_source_that_cannot_train_a_classifier_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        find_classes(source(labels))


def test_balancing_weights_give_each_class_present_the_same_total():
    np.testing.assert_allclose(balancing_weights(np.array([0, 2, 0, 0])), [2 / 3, 2, 2 / 3, 2 / 3])
