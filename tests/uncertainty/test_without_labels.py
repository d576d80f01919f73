"""What `auto` states of a target that has no labels."""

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


def adapt(model, law, shift, random):
    """Moves the last column by `shift` deviations, and returns the target's rows."""
    x, xt = random.normal(size=(2, 400, 3))
    xt[:, -1] += shift
    model.fit(x, law.labels(x, random), X_target=xt)
    return xt


def adapted_regressors(law, *, shift, times):
    def draw(random):
        model = regressor("auto")
        target = adapt(model, law, shift, random)
        report = model.report()
        return estimate_of(report, "mae") | {
            "truth": law.mae(model, target),
            "source": report["source_mae"],
            "coverage": law.coverage(model, target),
            "interval_width": np.diff(model.predict_interval(target)).mean(),
            "ideal_width": 2 * Z * law.noise(target).mean(),
        }

    return repeat(draw, times)


@pytest.fixture(scope="module")
def unmoved():
    return adapted_regressors(Regression((3,)), shift=0, times=4)


@pytest.fixture(scope="module")
def noisier():
    """The rows have moved to where the noise is exp(0.3 × 1.5) = 1.57 times the source's.

    No row shows that factor. It is near the growth that jaxda allows for, so its figures must hold.
    """
    return adapted_regressors(Regression((3,), noise_growth=0.3), shift=1.5, times=5)


def test_unmoved_rows_get_the_sources_error_and_a_narrow_range(unmoved):
    assert unmoved.estimate.mean() == pytest.approx(unmoved.truth.mean(), rel=0.12)
    assert_ranges_hold(unmoved)
    assert (unmoved.high / unmoved.low).median() < 1.75


def test_unmoved_rows_get_intervals_as_wide_as_the_noise(unmoved):
    assert unmoved.coverage.mean() == pytest.approx(STATED, abs=0.04)
    assert unmoved.interval_width.mean() < 1.2 * unmoved.ideal_width.mean()


def test_the_estimated_error_grows_where_the_rows_have_moved(noisier):
    assert noisier.truth.mean() > 1.4 * noisier.source.mean()
    assert noisier.estimate.mean() == pytest.approx(noisier.truth.mean(), rel=0.15)
    assert_ranges_hold(noisier)
    assert noisier.high.mean() < 3 * noisier.truth.mean()


def test_the_intervals_widen_where_the_rows_have_moved(noisier):
    # The source's own intervals would hold about 0.73.
    assert noisier.coverage.mean() == pytest.approx(STATED, abs=0.05)
    assert noisier.interval_width.mean() < 1.25 * noisier.ideal_width.mean()


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "widest"), [(0, 0.2), (1, 0.4)])
def test_the_accuracys_range_holds_and_rules_out_chance(shift, widest):
    law = Classes((2, 0, 2))

    def draw(random):
        model = classifier("auto")
        target = adapt(model, law, shift, random)
        return estimate_of(model.report(), "accuracy") | {"truth": law.accuracy(model, target)}

    draws = repeat(draw, 7)
    assert_ranges_hold(draws)
    assert mean_width(draws) < widest
    assert draws.low.mean() > 0.5
