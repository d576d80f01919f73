"""What `refine` states must hold on the rows that it did not learn from.

A correction can memorise 50 rows of many columns, so in-sample figures would be far too good.
A tolerance is three standard errors of the mean over the draws, plus the optimism of the estimates:
about 2 points of accuracy. An error's estimate is up to 4% too high, since folds have fewer rows.
"""

import numpy as np
import pytest

from tests.uncertainty.simulation import (
    STATED,
    Classes,
    Regression,
    Z,
    assert_ranges_hold,
    classifier,
    estimate_of,
    mean_width,
    regressor,
    repeat,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LABELS = 50


def refine(model, source, target, columns, random):
    """Labels the rows that the model asks for, and returns the target's others."""
    x, xt = random.normal(size=(2, 400, columns))
    model.fit(x, source.labels(x, random), X_target=xt)
    asked = model.to_label_
    assert len(asked) == LABELS
    model.refine(xt[asked], target.labels(xt[asked], random))
    return np.delete(xt, asked, axis=0)


def refined_classifiers(target, *, times):
    def draw(random):
        model = classifier("linear")
        others = refine(model, Classes((3,)), target, 20, random)
        report = model.report()
        return estimate_of(report, "accuracy") | {
            "truth": target.accuracy(model, others),
            "validation": report["validation_accuracy"],
        }

    return repeat(draw, times)


def refined_regressors(*, columns, times):
    target = Regression((2, 1, 1))

    def draw(random):
        model = regressor("linear")
        others = refine(model, Regression((3,)), target, columns, random)
        report = model.report()
        return estimate_of(report, "mae") | {
            "truth": target.mae(model, others),
            "validation": report["validation_mae"],
            "coverage": target.coverage(model, others),
            "interval_width": np.diff(model.predict_interval(others)).mean(),
        }

    return repeat(draw, times)


@pytest.fixture(scope="module")
def turned():
    """The target's boundary is at 45° to the source's."""
    return refined_classifiers(Classes((2, 2)), times=30)


@pytest.fixture(scope="module")
def tilted():
    return refined_regressors(columns=5, times=60)


def test_coin_flips_are_not_found_to_be_predictable():
    draws = refined_classifiers(Classes((0,)), times=20)
    assert draws.validation.mean() == pytest.approx(0.5, abs=0.08)
    # The estimate starts from the model's own confidence, which 50 labels don't quite undo.
    assert draws.estimate.mean() == pytest.approx(0.5, abs=0.12)


def test_the_estimated_accuracy_is_that_of_the_other_rows(turned):
    assert turned.estimate.mean() == pytest.approx(turned.truth.mean(), abs=0.06)


def test_the_accuracys_range_holds_and_is_about_as_narrow_as_a_binomial_one(turned):
    assert_ranges_hold(turned)
    accuracy = turned.truth.mean()
    binomial = 2 * Z * np.sqrt(accuracy * (1 - accuracy) / LABELS)
    assert mean_width(turned) < 1.25 * binomial


def test_the_estimated_error_is_that_of_the_other_rows(tilted):
    assert tilted.estimate.mean() == pytest.approx(tilted.truth.mean(), rel=0.1)
    assert tilted.validation.mean() == pytest.approx(tilted.truth.mean(), rel=0.1)


def test_the_errors_range_holds_and_is_about_as_narrow_as_a_normal_one(tilted):
    assert_ranges_hold(tilted)
    variation = np.sqrt(np.pi / 2 - 1)  # of a half-normal error
    normal = 2 * Z * variation * tilted.truth.mean() / np.sqrt(LABELS)
    assert mean_width(tilted) < 1.5 * normal


def test_the_intervals_hold_and_are_little_wider_than_the_noise(tilted):
    assert STATED - 0.015 < tilted.coverage.mean() < STATED + 0.05
    assert tilted.interval_width.mean() < 1.3 * 2 * Z


@pytest.mark.slow
def test_the_estimated_error_is_not_optimistic_with_many_columns():
    draws = refined_regressors(columns=20, times=100)
    assert draws.estimate.mean() == pytest.approx(draws.truth.mean(), rel=0.04)
    assert_ranges_hold(draws)
