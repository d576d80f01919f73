"""From the candidates' probabilities to their weights."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize, special

from jaxda.auto.evidence import Evidence, Family
from jaxda.auto.geometry import consistency
from jaxda.ensemble.blend import Blend, Calibration, pruned
from jaxda.problem.classes import class_priors, total_variation
from jaxda.result import OWN_MODEL


def baseline(evidence: Evidence, sharpness: float) -> Blend:
    """A blend of the controls, by how cross-validation on the source ranks them."""
    labels = evidence.held_out_labels
    errors = np.array([brier(found, labels) for found in evidence.held_out.values()])
    weights = pruned(
        dict(zip(evidence.held_out, special.softmax(-sharpness * errors), strict=True))
    )
    if OWN_MODEL in weights and len(weights) > 1:
        weights = _favouring_own(weights, evidence)
    calibration = _temperature(Blend(weights).mean(evidence.held_out), labels)
    return Blend(weights, calibration, calibration)


def signals(evidence: Evidence, base: Blend, tolerance: float) -> dict[str, dict[str, float]]:
    """What speaks for and against each adapted candidate."""
    geometry, classes = evidence.geometry, evidence.classes
    before = base.mean(evidence.target).argmax(axis=1)
    labels = {name: evidence.target[name].argmax(axis=1) for name in evidence.adapted}
    at_home = accuracy(base.mean(evidence.held_out), evidence.held_out_labels)
    # Clusters bear labels out only if classes form them. Two could as well be swapped.
    separation = max(geometry.source_consistency, 0.0)
    telling = separation * (1 - 2 / classes)
    # Where classes overlap, quantiles can hide a change of their priors.
    rescaled = separation * geometry.only_rescaled(tolerance)

    def roughness(found: np.ndarray) -> float:
        return np.log(1.03 - consistency(found, geometry.neighbours))

    found = {}
    for name, after in labels.items():
        changed = after != before
        seconded = [other[changed] == after[changed] for n, other in labels.items() if n != name]
        moved = total_variation(class_priors(before, classes), class_priors(after, classes))
        rescaling = rescaled * (name in evidence.per_domain)
        found[name] = {
            "clustering": telling * float(np.clip(roughness(before) - roughness(after), -1.5, 1.5)),
            "support": float(np.mean(seconded)) if seconded and changed.any() else 0.0,
            "rescaling": rescaling,
            "forgetting": max(at_home - accuracy(evidence.source[name], evidence.labels), 0.0),
            "shares_moved": float((1 - rescaled) * moved / np.log(classes)),
        }
    return found


def blend(
    base: Blend,
    log_odds: Mapping[str, float],
    *,
    inverse_temperature: float,
    log_prior: float,
    moved: float,
) -> Blend:
    """Adapted candidates with even odds, and no prior either way, would share half of the weight.

    `moved`, from 0 to 1, is how sure it is that there is anything for them to adapt to.
    """
    start = log_prior + np.log(max(moved, 1e-9) / max(len(log_odds), 1))
    logits = [start + inverse_temperature * odds for odds in log_odds.values()]
    kept, *adapted = special.softmax([0.0, *logits])
    weights = {name: kept * weight for name, weight in base.weights.items()}
    return base._replace(weights=pruned(weights | dict(zip(log_odds, adapted, strict=True))))


def confidence_lost(evidence: Evidence) -> float:
    """By the controls' mean, from unseen source rows to the target."""
    controls = Blend(dict.fromkeys(evidence.held_out, 1 / len(evidence.held_out)))
    before, after = (controls.mean(x).max(axis=1) for x in (evidence.held_out, evidence.target))
    return float(before.mean() - after.mean())


def rehearsed_accuracy(evidence: Evidence, family: Family) -> float:
    """Of the family's best candidate, or 0 if none was rehearsed."""
    labels, outputs = evidence.rehearsal or (None, {})
    names = [name for name in evidence.named(family) if name in outputs]
    return max((accuracy(outputs[name], labels) for name in names), default=0.0)


def accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == labels))


def brier(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean squared distance from the truth. A label past the last column has probability 0."""
    right = probabilities * (labels[:, None] == np.arange(probabilities.shape[1]))
    return float(np.mean(1 + np.sum(probabilities**2 - 2 * right, axis=1)))


def _favouring_own(weights: dict[str, float], evidence: Evidence) -> dict[str, float]:
    """The user's model may know more than the columns do, and then gets the share that is best."""
    others = {
        name: x / (1 - weights[OWN_MODEL]) for name, x in weights.items() if name != OWN_MODEL
    }
    own = evidence.held_out[OWN_MODEL]
    rest = Blend(others).mean(evidence.held_out)
    shares_tried = np.linspace(weights[OWN_MODEL], 1, 20)
    errors = [brier(x * own + (1 - x) * rest, evidence.held_out_labels) for x in shares_tried]
    share = shares_tried[np.argmin(errors)]
    return pruned({OWN_MODEL: share} | {name: (1 - share) * x for name, x in others.items()})


def _temperature(probabilities: np.ndarray, labels: np.ndarray) -> Calibration:
    """The one under which the labels are likeliest (Guo et al., 2017)."""

    def loss(temperature: float) -> float:
        right = Calibration(temperature)(probabilities)[np.arange(len(labels)), labels]
        return -np.mean(np.log(right + 1e-12))

    return Calibration(float(optimize.minimize_scalar(loss, bounds=(0.5, 10)).x))
