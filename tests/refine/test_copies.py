import numpy as np
import pytest

import jaxda

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_each_different_row_is_asked_for_once_and_its_copies_count():
    """Seventy different rows, a few of them very common. A copy has its original's label."""
    random = np.random.default_rng(0)
    x, rows = random.normal(size=(200, 3)), random.normal(size=(70, 3))
    which = np.r_[np.arange(70), np.repeat(np.arange(5), 100)]
    xt, truth = rows[which], (rows[:, 0] + random.normal(size=70))[which]
    model = jaxda.DomainAdaptiveRegressor("linear")
    first = model.fit(x, x[:, 0] + random.normal(size=200), X_target=xt).to_label_
    assert len({*which[first]}) == 50 and {*which[first]} > {*range(5)}
    second = model.refine(xt[first], truth[first]).to_label_
    assert sorted(which[np.r_[first, second]]) == [*range(70)]

    assert not len(model.refine(xt[second], truth[second]).to_label_)
    low, high = model.report()["estimated_range"]
    error = np.delete(np.abs(model.predict(xt) - truth), np.r_[first, second]).mean()
    assert low - 1e-4 <= error <= high + 1e-4
