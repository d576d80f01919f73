"""What speaks of a classifier's scores on the target, without its labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize, special

from jaxda.auto.choice import accuracy
from jaxda.auto.evidence import RANDOM_HALVES, Evidence
from jaxda.auto.signals import Signals, chance_moved, rehearsed_accuracy
from jaxda.ensemble.blend import Blend, Calibration
from jaxda.problem.classes import class_priors, total_variation


def signals(evidence: Evidence, base: Blend, final: Blend, tolerance: float) -> Signals:
    """How sure the models are of the labels that `final` gives, and what there is to doubt."""
    calibrated = final.on_target(evidence.target)
    labels = calibrated.argmax(axis=1)
    confidence = float(calibrated.max(axis=1).mean())
    baseline = final.target(base.mean(evidence.target))
    baseline_belief = baseline[np.arange(len(labels)), labels].mean()
    held_out = base.source(base.mean(evidence.held_out))
    shares = {
        family: sum(final.weights.get(name, 0.0) for name in evidence.named(family))
        for family in ("clusters", "adapted")
    }
    # The closed form is always sure, so its word counts as far as its rehearsal bore it out.
    doubt = 1 - rehearsed_accuracy(evidence, "clusters") ** 2
    doubt *= min(4 * shares["clusters"], 1)
    votes = np.mean([each.argmax(axis=1) == labels for each in evidence.target.values()], axis=0)
    chance = 1 / evidence.classes

    def above_chance(share: float) -> float:
        return _logit((share - chance) / (1 - chance))

    return {
        "chance": chance,
        "calibrated": confidence,
        "moved": chance_moved(evidence, tolerance),
        "confidence": above_chance((1 - doubt) * confidence + doubt * baseline_belief),
        "source_accuracy": above_chance(accuracy(held_out, evidence.held_out_labels)),
        "skew": total_variation(
            *(class_priors(x.argmax(axis=1), evidence.classes) for x in (calibrated, held_out))
        ),
        "clusters": shares["clusters"],
        "networks": shares["adapted"],
        "dissent": shares["adapted"] * float(1 - votes.mean()),
        "distance": float(np.sqrt(max(evidence.geometry.residual, 0))),
    }


def of_priors(evidence: Evidence, base: Blend, believed: np.ndarray, tolerance: float) -> Signals:
    """`believed` are the model's probabilities for the target, calibrated."""
    before = base.source(base.mean(evidence.held_out)).mean(axis=0)
    log_ratios = np.log((believed.mean(axis=0) + 1e-3) / (before + 1e-3))
    moved = chance_moved(evidence, tolerance)
    return {
        "moved": moved,
        "differ": max(evidence.geometry.differ(tolerance), moved),
        "priors_moved": float(np.log(0.1 + 2 * log_ratios.std())),
        # Where only the priors have changed, that has been allowed for.
        "log_odds_moved": moved * float(log_ratios[1] - log_ratios[0]),
    }


def of_two_classes(evidence: Evidence, base: Blend, believed: np.ndarray) -> Signals:
    """The AUROC that the probabilities expect is corrected as it would have been on the source."""
    held_out = base.source(base.mean(evidence.held_out))[:, 1]
    measured = expected_auroc(held_out, 1.0 * (evidence.held_out_labels == 1))
    correction = measured - expected_auroc(held_out, held_out)
    rare_rows = [len(evidence.held_out_labels) * evidence.prior.min(), believed.sum(axis=0).min()]
    return {
        "expected_auroc": expected_auroc(believed[:, 1], believed[:, 1]) + correction,
        "log_odds": _logit(believed[:, 1].mean(), least=1e-3),
        "fragility": _fragility(evidence),
        "noise": float(np.log(np.sum(1 / (np.array(rare_rows) + 1))) / 2),
    }


def _fragility(evidence: Evidence) -> float:
    """The AUROC that is lost between the source's own parts, beside that between random ones."""
    scores = {
        name: expected_auroc(np.mean([*outputs.values()], axis=0)[:, 1], 1.0 * (labels == 1))
        for name, (labels, outputs) in evidence.halves.items()
    }
    at_random = scores.pop(RANDOM_HALVES, 0.0)
    return float(np.mean([max(at_random - each, 0.0) for each in scores.values()] or 0.0))


def expected_accuracy(logit: Any, found: Mapping[str, Any]) -> Any:
    """Where nothing has moved but the class priors, calibrated confidence is right as it is."""
    if_moved = found["chance"] + (1 - found["chance"]) * special.expit(logit)
    return found["moved"] * if_moved + (1 - found["moved"]) * found["calibrated"]


def expected_auroc(scores: np.ndarray, chances: np.ndarray) -> float:
    """Of these scores, for rows that are positive with these chances."""
    _, levels = np.unique(-scores, return_inverse=True)
    hits, misses = np.bincount(levels, chances), np.bincount(levels, 1 - chances)
    pairs = hits.sum() * misses.sum()
    return float(misses @ (hits.cumsum() - hits / 2) / pairs) if pairs > 0 else 0.5


def as_sure_as(calibration: Calibration, probabilities: np.ndarray, expected: float) -> Calibration:
    """Tempered, so that the mean confidence on these rows is the `expected` accuracy."""

    def gap(log_temperature: float) -> float:
        tempered = calibration.tempered(np.exp(log_temperature))
        return abs(tempered(probabilities).max(axis=1).mean() - expected)

    return calibration.tempered(float(np.exp(optimize.minimize_scalar(gap, bounds=(-1, 2)).x)))


def _logit(share: float, least: float = 0.02) -> float:
    return float(special.logit(np.clip(share, least, 1 - least / 2)))
