"""The columns of `data.scores` find their classes by name, or by the source's labels."""

import numpy as np
import pytest

from jaxda.errors import InputError
from jaxda.learners.own import class_order

RANDOM = np.random.default_rng(0)
CLASSES = "high", "low", "medium"
LABELS = RANDOM.integers(3, size=200)
NOISE = RANDOM.normal(size=(200, 3))
#: Of low, medium and high, in that order.
SCORES = (1.5 * np.eye(3)[LABELS] + NOISE)[:, [1, 2, 0]]


@pytest.mark.parametrize("form", ["{}_prob", "P({})", "risk {} pct", "prob{}Risk", "p_{}"])
def test_a_class_may_be_anywhere_in_the_name(form):
    names = [form.format(word) for word in ("Low", "Medium", "High")]
    assert class_order(names, NOISE, LABELS, CLASSES) == [1, 2, 0]


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (("not spam", "spam"), ["spam_score", "not_spam_score"]),
        ((-1, 1), ["p_1", "p_-1"]),
        ((1, 10), ["class10_prob", "class1_prob"]),
        (("<=50K", ">50K"), ["p(>50K)", "p(<=50K)"]),
    ],
)
def test_one_class_within_the_name_of_another(classes, names):
    assert class_order(names, NOISE[:, :2], LABELS % 2, classes) == [1, 0]


@pytest.mark.parametrize("names", [["lo", "mid", "hi"], ["p0", "p1", "p2"], [""] * 3])
def test_the_labels_match_columns_whose_names_do_not(names):
    assert class_order(names, SCORES, LABELS, CLASSES) == [1, 2, 0]


def test_where_nothing_tells_numbered_columns_are_in_order_and_others_are_refused():
    assert class_order(["p2", "p0", "p1"], NOISE, LABELS, CLASSES) == [2, 0, 1]
    with pytest.raises(InputError, match=r"'a', 'b', 'c'.*as in 'p_high'"):
        class_order(["a", "b", "c"], NOISE, LABELS, CLASSES)
