"""What speaks of a classifier's accuracy on the target, without its labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize, special

from jaxda.auto.evidence import Evidence
from jaxda.ensemble.blend import Blend, Calibration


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


def expected_accuracy(logit: Any, found: Mapping[str, Any]) -> Any:
    """Where nothing has moved but the class priors, calibrated confidence is right as it is."""
    return found["moved"] * special.expit(logit) + (1 - found["moved"]) * found["calibrated"]


def as_sure_as(calibration: Calibration, probabilities: np.ndarray, expected: float) -> Calibration:
    """Tempered, so that the mean confidence on these rows is the `expected` accuracy."""

    def gap(log_temperature: float) -> float:
        tempered = calibration.tempered(np.exp(log_temperature))
        return abs(tempered(probabilities).max(axis=1).mean() - expected)

    return calibration.tempered(float(np.exp(optimize.minimize_scalar(gap, bounds=(-1, 2)).x)))


def _logit(share: float) -> float:
    return float(special.logit(np.clip(share, 0.02, 0.98)))
