"""What `check` states of later rows, which have no labels."""

import numpy as np
import pytest

from tests.uncertainty.simulation import (
    Classes,
    Regression,
    assert_ranges_hold,
    classifier,
    estimate_of,
    mean_width,
    regressor,
    repeat,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SUM, SLOPE = Classes((3, 3)), Regression((3,))


def with_an_estimate(model, law, random):
    x, xt = random.normal(size=(2, 600, 2))
    model.fit(x, law.labels(x, random), X_target=xt)
    asked = xt[model.to_label_]
    return model.refine(asked, law.labels(asked, random))


def checked(model, rows, score):
    report = model.check(rows)
    return estimate_of(report, score) | {
        "before": report[f"run_estimated_{score}"],
        "adapt_again": report["adapt_again"],
        "kinds": {shift["kind"] for shift in report["shifts"]},
    }


def checked_classifiers(*, correlation, times):
    """Each column stays standard normal. Opposed, they cancel, and rows crowd the boundary."""

    def draw(random):
        model = with_an_estimate(classifier("linear"), SUM, random)
        later = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 2000)
        return checked(model, later, "accuracy") | {"truth": SUM.accuracy(model, later)}

    return repeat(draw, times)


def checked_regressors(*, offset, times):
    """The instrument reads too high by `offset`, and the labels are as they were."""

    def draw(random):
        model = with_an_estimate(regressor("linear"), SLOPE, random)
        later = random.normal(size=(2000, 2))
        readings = later + offset
        errors = np.abs(model.predict(readings) - SLOPE.labels(later, random))
        return checked(model, readings, "mae") | {"truth": errors.mean()}

    return repeat(draw, times)


@pytest.fixture(scope="module")
def crowded():
    """The best accuracy falls from 0.88 to 0.72."""
    return checked_classifiers(correlation=-0.9, times=12)


def test_rows_like_the_targets_keep_their_estimate():
    draws = checked_classifiers(correlation=0, times=12)
    assert draws.adapt_again.sum() <= 1
    assert draws.estimate.mean() == pytest.approx(draws.before.mean(), abs=0.02)
    assert_ranges_hold(draws)
    assert mean_width(draws) < 0.2


def test_lost_confidence_is_a_reason_to_adapt_though_no_column_has_moved(crowded):
    assert (crowded.kinds != {"relation"}).sum() <= 1
    assert crowded.adapt_again.all()


def test_the_estimate_falls_as_the_accuracy_does(crowded):
    assert crowded.before.mean() - crowded.truth.mean() > 0.15
    assert crowded.estimate.mean() == pytest.approx(crowded.truth.mean(), abs=0.08)
    assert_ranges_hold(crowded)
    assert mean_width(crowded) < 0.25


@pytest.mark.xfail(reason="it is 22 points wide")
def test_the_range_is_narrow_where_the_rows_crowd_the_boundary(crowded):
    assert mean_width(crowded) < 0.2


def test_a_small_offset_passes_for_a_season_and_widens_the_range():
    draws = checked_regressors(offset=0.4, times=12)
    assert not draws.adapt_again.any()
    assert_ranges_hold(draws)
    assert mean_width(draws) < draws.truth.mean()


def test_a_large_offset_is_an_alarm_and_raises_the_estimated_error():
    draws = checked_regressors(offset=2, times=4)
    assert draws.adapt_again.all()
    assert (draws.estimate > 1.05 * draws.before).all()
    assert_ranges_hold(draws)
