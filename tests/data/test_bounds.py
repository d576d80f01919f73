"""What one odd column can do to the predictions is bounded."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxda
from jaxda.data.bounds import Guard
from jaxda.data.scaling import Scaler

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMS = pytest.mark.parametrize("form", [np.asarray, pd.DataFrame], ids=["array", "table"])


def normal(seed, rows=300):
    return np.random.default_rng(seed).normal(size=(rows, 2)).astype(np.float32)


def predicted(source, y, target, form=np.asarray, **config):
    model = jaxda.DomainAdaptiveRegressor("linear", config=config)
    return model.fit(form(source), y, X_target=form(target)).predict(form(target))


@FORMS
@pytest.mark.parametrize("flat", ["one cent", "rounding noise"])
def test_a_column_that_barely_varied_moves_no_prediction_far(form, flat):
    source, target = normal(0), normal(1)
    source[:, 1] *= 1e-4 * (flat == "rounding noise")
    source[0, 1] += 0.01 * (flat == "one cent")
    target[:, 1] = 250 * (np.arange(300) < 10)
    y = 100 + 5 * source[:, 0] + normal(2)[:, 0]
    y[0] += 2
    found = predicted(source, y, target, form)
    assert np.abs(found - (100 + 5 * target[:, 0])).max() < 4
    np.testing.assert_allclose(found[10:], predicted(source, y, target[10:], form), atol=1e-3)


@FORMS
@pytest.mark.parametrize("steps", ["standardize", "standardize_per_domain"])
def test_wild_values_in_either_domain_leave_the_other_rows_alone(form, steps):
    source, target = normal(0), normal(0)
    y = 100 + 5 * source[:, 0] + 3 * source[:, 1]
    source[:2, 0], target[-6:, 1] = 9999, -1e6
    found = predicted(source, y, target, form, **{"data.preprocess": steps})
    assert np.abs(found - y)[:-6].mean() < 0.6
    assert found.min() > y.min() - np.ptp(y)


def test_an_odd_column_does_not_decide_the_class():
    source, target = normal(0), 3 * np.sign(normal(1))
    source[:, 1] *= 1e-4
    target[:, 1] *= 250 * (np.arange(300) < 15)
    model = jaxda.DomainAdaptiveClassifier("linear").fit(source, source[:, 0] > 0, X_target=target)
    assert model.score(target, target[:, 0] > 0) == 1


def test_a_line_goes_on_to_where_the_target_lies():
    source = np.random.default_rng(0).uniform(0, 10, (300, 2))
    target = source + np.array([20, -8])
    found = predicted(source, source @ [2, 1], target)
    np.testing.assert_allclose(found, target @ [2, 1], atol=0.1)


def test_far_values_that_the_label_follows_are_real():
    source = normal(0)
    source[:5, 0] = 100, 120, 150, 170, 200
    scaler = Scaler.fit([], source, source, guard=Guard(source @ [2, 1]))
    np.testing.assert_array_equal(scaler.apply(source, "target"), source)
    scaler = Scaler.fit([], source, source, guard=Guard(source[:, 1]))
    assert scaler.apply(source, "target").max() < 5


@pytest.mark.parametrize("step", ["standardize_per_domain", "quantiles_per_domain"])
def test_a_changed_unit_is_undone_for_its_domain_and_time_is_not(step):
    source = normal(0)
    target = np.c_[1000 * source[:, 0] + 32, source[:, 1] / 10].astype(np.float32)
    guard = Guard(timelike=np.array([False, True]))
    afresh = Scaler.fit([step], source, target, guard=guard)
    for scaler in (afresh, Scaler.fit([step], source, source, guard=guard).retarget(target)):
        ours, theirs = scaler.apply(source, "source"), scaler.apply(target, "target")
        np.testing.assert_allclose(theirs[:, 0], ours[:, 0], atol=1e-3)
        assert theirs[:, 1].std() == pytest.approx(ours[:, 1].std() / 10, rel=1e-3)


def test_domains_are_compared_where_they_lie_but_for_odd_rows():
    source, target = normal(0), normal(1) + np.float32([100, 0])
    target[0, 1] = 1e6
    found = Scaler.fit([], source, target, guard=Guard()).for_comparing().apply(target, "target")
    np.testing.assert_allclose(found[1:], target[1:], atol=0.5)
    assert found[0, 1] < 10


def test_sparse_rows_stay_sparse_and_agree_with_an_export():
    rows = np.c_[2000 + normal(0), np.eye(30)[np.arange(300) % 30]].astype(np.float32)
    later = rows.copy()
    later[0, [0, 5]] = 1e6
    scaler = Scaler.fit(["standardize"], *map(sparse.csr_array, (rows, later)), guard=Guard())
    found = scaler.apply(sparse.csr_array(later), "target")
    assert found.nnz == 3 * 300 + 1 and found.max() < 10
    assert abs(found[:, [1]].mean()) < 1e-3
    compiled = jax.jit(scaler.apply, static_argnums=1)(later, "target")
    np.testing.assert_allclose(compiled, found.toarray(), atol=1e-4)


@pytest.mark.parametrize("lost", [np.nan, "elsewhere"])
def test_a_column_that_the_target_has_lost_leaves_the_work_to_the_others(lost):
    truth, noise = normal(0).T
    best = truth if lost is np.nan else [f"grade {x:.0f}" for x in truth]
    source = pd.DataFrame({"best": best, "second": truth + 0.5 * noise})
    target = source.assign(best=lost)
    found = predicted(source, truth, target, pd.DataFrame)
    line = np.polyval(np.polyfit(source["second"], truth, 1), target["second"])
    assert np.abs(found - line).mean() < 0.05
