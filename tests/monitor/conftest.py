"""A shop's customers, whose law is known, and a linear model of them."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import special

import jaxda

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def customers(seed, rows=1000, month=None):
    """`spend` goes with `income`, and `heating` with `cold`, since both follow the month."""
    random = np.random.default_rng(seed)
    months = random.integers(12, size=rows) if month is None else np.full(rows, month)
    income, noise, tenure, weather, use = random.normal(size=(5, rows))
    winter = np.cos(2 * np.pi * months / 12)
    return pd.DataFrame(
        {
            "income": 50 + 10 * income,
            "spend": 20 + 4 * (0.9 * income + 0.44 * noise),
            "tenure": tenure,
            "cold": winter + 0.3 * weather,
            "heating": winter + 0.3 * use,
            "snow": np.where(winter > 0.6, random.exponential(size=rows), 0),
            "plan": np.where(income + noise > 0, "plus", "basic"),
            "month": np.array(MONTHS)[months],
        }
    )


def logits(x):
    return (0.3 * (x["income"] - 50) + 2 * x["tenure"] + 0.5 * x["cold"]).to_numpy()


def outcomes(x, seed, *, bias=0.0, slope=1.0):
    return np.random.default_rng(seed).binomial(1, special.expit(slope * logits(x) + bias))


def amounts(x, seed, *, noise=1.0):
    return np.random.default_rng(seed).normal(logits(x), noise)


def refined(estimator, labels):
    """Refining gives it an estimate."""
    x, xt = customers(0, 2000), customers(1)
    estimator.fit(x, labels(x, 0), X_target=xt)
    asked = xt.iloc[estimator.to_label_]
    return estimator.refine(asked, labels(asked, 1))


@pytest.fixture(scope="package")
def classifier():
    return refined(jaxda.DomainAdaptiveClassifier("linear"), outcomes)


@pytest.fixture(scope="package")
def regressor():
    return refined(jaxda.DomainAdaptiveRegressor("linear"), amounts)


@pytest.fixture(scope="package")
def of_a_rare_class():
    """About 6% are positive. Missing one costs 10, and the decisions allow for that."""
    x = customers(0, 4000)
    model = jaxda.DomainAdaptiveClassifier("linear", class_weight=None)
    model = model.fit(x, outcomes(x, 0, bias=-6.5), X_target=customers(1)).predictor_
    output = dataclasses.replace(model.output, weights=(1, 10), positive=1, costs=(1, 10))
    return dataclasses.replace(model, output=output)
