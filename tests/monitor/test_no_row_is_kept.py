"""What a model remembers of its data gives no row back."""

import numpy as np
import pytest

import jaxda
from jaxda.monitor.novelty import Prototypes


def in_features(prototypes, points):
    """Undoes the whitening, as anyone with the model's files could."""
    axes, shrinkage = prototypes.axes.astype(float), prototypes.shrinkage
    whitening = np.eye(axes.shape[1]) - axes.T * shrinkage @ axes
    return points @ np.linalg.inv(whitening) * prototypes.scale + prototypes.mean


def least_distance(found, rows):
    return np.linalg.norm(found[:, None] - rows, axis=2).min()


@pytest.mark.parametrize("case", ["one", "two", "copies", "far", "all rare", "small classes"])
def test_no_centre_or_mean_is_a_row(case):
    x = np.random.default_rng(0).normal(size=(300, 20))
    y = np.arange(300) % 2
    if case == "far":
        x[0] *= 50
    elif case == "all rare":
        y = np.arange(300) // 2
    elif case == "small classes":
        y = np.r_[0, np.arange(295) // 5 + 1]
        x = x[: len(y)]
    else:
        rare = {"one": 1, "two": 2, "copies": 30}[case]
        y[:rare] = 2
        x[2:rare] = x[0]
    prototypes = Prototypes.fit(x, y)
    means = in_features(prototypes, prototypes.class_means)
    shares = prototypes.class_shares
    rest = prototypes.mean - np.delete(shares, y[0]) @ np.delete(means, y[0], axis=0)
    found = np.r_[in_features(prototypes, prototypes.centres), means, [rest / shares[y[0]]]]
    assert least_distance(found, x) > 1.5  # a mean of five is about 4 from each of them


@pytest.mark.parametrize("far", [1, 20])
def test_no_axis_leads_to_a_row(far):
    x = np.random.default_rng(0).normal(size=(50, 200))
    x[0] *= far
    y = np.arange(50) % 2
    prototypes = Prototypes.fit(x, y)
    within = (x - [x[y == label].mean(axis=0) for label in y]) / prototypes.scale
    spanned = np.linalg.norm(within @ prototypes.axes.T, axis=1) / np.linalg.norm(within, axis=1)
    assert spanned.max() < 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("target_rows", [1, 60])
def test_a_small_files_quantiles_are_not_its_values(tmp_path, target_rows):
    random = np.random.default_rng(0)
    x, xt = random.normal(size=(60, 3)), random.normal(size=(target_rows, 3))
    model = jaxda.DomainAdaptiveClassifier("linear").fit(x, x[:, 0] > 0, X_target=xt)
    model.save(tmp_path / "model")
    loaded = jaxda.load(tmp_path / "model")
    source, target = loaded.reference.source, loaded.reference.target
    stored = np.c_[source.quantiles, target.quantiles].astype(np.float32)
    assert not loaded.holds_training_rows
    assert not np.isin(np.r_[x, xt].astype(np.float32), stored).any()
    np.testing.assert_allclose(np.median(source.quantiles, axis=1), np.median(x, axis=0), atol=0.1)
    assert not model.check(xt)["shifts"]
