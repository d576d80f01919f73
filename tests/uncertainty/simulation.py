"""Data whose law is known, so that a model's true score needs no labels."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import special, stats

import jaxda

#: Every range and interval that jaxda states is for this share.
STATED = 0.9
Z = stats.norm.ppf((1 + STATED) / 2)
#: The chance that honest ranges fail `assert_ranges_hold`, whatever the seeds.
BAD_LUCK = 0.005


@dataclasses.dataclass(frozen=True)
class Classes:
    """Two classes, whose logit is linear in the first columns."""

    slopes: tuple[float, ...]

    def chance(self, x):
        return special.expit(x[:, : len(self.slopes)] @ self.slopes)

    def labels(self, x, random):
        return random.binomial(1, self.chance(x))

    def accuracy(self, model, x):
        chance = self.chance(x)
        return np.where(model.predict(x) == 1, chance, 1 - chance).mean()


@dataclasses.dataclass(frozen=True)
class Regression:
    """Linear in the first columns, with normal noise that may grow with the last column."""

    slopes: tuple[float, ...]
    noise_growth: float = 0.0

    def mean(self, x):
        return x[:, : len(self.slopes)] @ self.slopes

    def noise(self, x):
        return np.exp(self.noise_growth * x[:, -1])

    def labels(self, x, random):
        return random.normal(self.mean(x), self.noise(x))

    def mae(self, model, x):
        """The mean of a folded normal."""
        bias = np.abs(model.predict(x) - self.mean(x))
        return stats.foldnorm.mean(bias / self.noise(x), scale=self.noise(x)).mean()

    def coverage(self, model, x):
        low, high = model.predict_interval(x).T
        label = stats.norm(self.mean(x), self.noise(x))
        return np.mean(label.cdf(high) - label.cdf(low))


def repeat(draw, times):
    """A table with a row for each seed. `draw` takes a generator and returns a dict of figures."""
    return pd.DataFrame([draw(np.random.default_rng(seed)) for seed in range(times)])


def estimate_of(report, score):
    low, high = report["estimated_range"]
    return {"estimate": report[f"estimated_target_{score}"], "low": low, "high": high}


def assert_ranges_hold(draws):
    """A one-sided binomial test of how often `truth` lies from `low` to `high`."""
    held = draws.truth.between(draws.low, draws.high).sum()
    fewest = stats.binom.ppf(BAD_LUCK, len(draws), STATED)
    assert held >= fewest, f"{held} of {len(draws)} ranges hold"


def mean_width(draws):
    return (draws.high - draws.low).mean()


def classifier(method):
    return jaxda.DomainAdaptiveClassifier(method, **_quick(method))


def regressor(method):
    return jaxda.DomainAdaptiveRegressor(method, **_quick(method))


def _quick(method):
    if method == "linear":
        return {}
    return {"steps": 100, "learning_rate": 0.02, "config": {"model.hidden": [8]}}
