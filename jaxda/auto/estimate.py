"""What speaks of a classifier's scores on the target, without its labels."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import optimize, special

from jaxda.auto.choice import accuracy
from jaxda.auto.evidence import RANDOM_HALVES, Evidence
from jaxda.auto.signals import Signals, chance_moved, rehearsed_accuracy
from jaxda.ensemble.blend import Blend, Calibration
from jaxda.problem.classes import Classes, class_priors, total_variation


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
        "fragility": fragility(evidence, accuracy),
    }


def of_ranking(evidence: Evidence, base: Blend, believed: np.ndarray, *, moved: float) -> Signals:
    """For two classes. `believed` are the model's probabilities for the target, calibrated."""
    held_out = base.source(base.mean(evidence.held_out))
    before, after = (_logit(x[:, 1].mean(), least=1e-3) for x in (held_out, believed))
    rare_rows = [x.sum(axis=0).min() + 1 for x in (held_out, believed)]
    expected = expected_auroc(believed[:, 1], believed[:, 1])
    return {
        "expected_auroc": expected,
        "fragility": fragility(evidence, _auroc),
        "noise": float(np.log(np.sum(1 / np.array(rare_rows))) / 2),
        "log_odds": after,
        # Where only the priors have changed, that has been allowed for.
        "log_odds_moved": moved * (after - before),
        **of_priors(held_out, believed, moved=moved),
    }


def of_priors(held_out: np.ndarray, believed: np.ndarray, *, moved: float) -> Signals:
    """Priors that seem to have moved far are the less sure."""
    log_ratios = np.log((believed.mean(axis=0) + 1e-3) / (held_out.mean(axis=0) + 1e-3))
    return {"moved": moved, "priors_moved": float(np.log(0.1 + 2 * log_ratios.std()))}


def fragility(evidence: Evidence, score: Callable[[np.ndarray, np.ndarray], float]) -> float:
    """What a model loses between the source's own parts, beside what it has between random ones."""
    scores = {
        name: score(np.mean([*outputs.values()], axis=0), labels)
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


def _auroc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return Classes((0, 1)).metric("auroc", probabilities, labels) or 0.5


def _logit(share: float, least: float = 0.02) -> float:
    return float(special.logit(np.clip(share, least, 1 - least / 2)))
