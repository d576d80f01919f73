"""The accuracy on the target, without its labels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from jaxda.assess.choice import Blend
from jaxda.assess.evidence import Evidence
from jaxda.assess.rule import Rule, Terms, weigh
from jaxda.problem.calibration import Calibration


class Estimate(NamedTuple):
    """An accuracy, with its 90% range."""

    value: float
    low: float
    high: float


def signals(evidence: Evidence, base: Blend, final: Blend, tolerance: float) -> dict[str, float]:
    """How sure the models are of the labels that `final` gives, and how far they agree on them."""
    calibrated = final.on_target(evidence.target)
    labels = calibrated.argmax(axis=1)
    given = np.arange(len(labels)), labels
    candidates = evidence.target.values()
    votes = np.mean([each.argmax(axis=1) == labels for each in candidates], axis=0)
    return {
        "calibrated": float(calibrated.max(axis=1).mean()),
        "confidence": _logit(final.mean(evidence.target).max(axis=1).mean()),
        "baseline_belief": _logit(final.target(base.mean(evidence.target))[given].mean()),
        "common_belief": _logit(np.mean([each[given].mean() for each in candidates])),
        "consensus": float(np.mean(votes > 0.8)),
        "moved": evidence.geometry.moved(tolerance),
        "dissent": float(np.log(1.01 - votes.mean())),
    }


def estimate(found: Terms, rule: Rule) -> Estimate:
    value = float(expected_accuracy(weigh(rule.accuracy, found), found))
    margin = float(np.exp(weigh(rule.spread, found)))
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))


def expected_accuracy(logit: Any, found: Mapping[str, Any]) -> Any:
    """Where nothing has moved but the class shares, calibrated confidence is right as it is."""
    return found["moved"] * special.expit(logit) + (1 - found["moved"]) * found["calibrated"]


def measure(right: int, rows: int) -> Estimate:
    """The accuracy on labelled rows, with Wilson's interval."""
    from scipy.stats import binomtest

    low, high = binomtest(right, rows).proportion_ci(0.9, method="wilson")
    return Estimate(right / rows, float(low), float(high))


def for_decisions(likeliest: Estimate, probabilities: np.ndarray, decided: np.ndarray) -> Estimate:
    """Giving a class that is not the likeliest costs some accuracy."""
    given = probabilities[np.arange(len(decided)), decided]
    cost = float(np.mean(probabilities.max(axis=1) - given))
    return Estimate(*(max(x - cost, 0.0) for x in likeliest))


def as_sure_as(calibration: Calibration, probabilities: np.ndarray, expected: float) -> Calibration:
    """Tempered, so that the mean confidence on these rows is the `expected` accuracy."""

    def gap(log_temperature: float) -> float:
        tempered = calibration.tempered(np.exp(log_temperature))
        return abs(tempered(probabilities).max(axis=1).mean() - expected)

    return calibration.tempered(float(np.exp(optimize.minimize_scalar(gap, bounds=(-1, 2)).x)))


def _logit(share: float) -> float:
    return float(special.logit(np.clip(share, 0.02, 0.98)))
