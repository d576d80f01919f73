"""What speaks for and against each candidate that adapts, without any target label."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from jaxda.auto.choice import accuracy
from jaxda.auto.evidence import Evidence, Family
from jaxda.auto.geometry import consistency, significance
from jaxda.ensemble.blend import Blend
from jaxda.problem.classes import class_priors, total_variation

Signals = dict[str, float]

#: The loss of confidence that shows a shift as surely as not, whatever the kernel distance says.
_TELLING_LOSS = 0.15
#: A candidate has collapsed if it keeps less than this of the effective number of classes.
_KEPT_CLASSES = 0.6
#: Added to a share of mistakes before its logarithm is taken, since none is exactly 0.
_FEWEST_MISTAKES = 0.03


def chance_moved(evidence: Evidence, tolerance: float) -> float:
    """How sure it is, from 0 to 1, that more has changed than the class priors."""
    unsettled = significance(confidence_lost(evidence), _TELLING_LOSS)
    return max(evidence.geometry.moved(tolerance), unsettled)


def confidence_lost(evidence: Evidence) -> float:
    """By the controls' mean, from unseen source rows to the target."""
    before, after = (_mean(evidence, x, "control") for x in (evidence.held_out, evidence.target))
    return _confidence(before) - _confidence(after)


def rehearsed_accuracy(evidence: Evidence, family: Family) -> float:
    """Of the family's best candidate, or 0 if none was rehearsed."""
    if evidence.rehearsal is None:
        return 0.0
    labels, outputs = evidence.rehearsal
    names = [name for name in evidence.named(family) if name in outputs]
    return max((accuracy(outputs[name], labels) for name in names), default=0.0)


def collapsed(evidence: Evidence) -> tuple[str, ...]:
    """The candidates that have merged or swapped classes. They may look sure and well clustered."""

    def effective_classes(labels: np.ndarray) -> float:
        return np.exp(special.entr(class_priors(labels, 0)).sum())

    before = _mean(evidence, evidence.target, "control").argmax(axis=1)
    fewest = _KEPT_CLASSES * min(effective_classes(before), effective_classes(evidence.labels))

    def has_collapsed(name: str) -> bool:
        # A network that is below chance on the source has given its classes other names.
        on_source = accuracy(evidence.source[name], evidence.labels)
        is_swapped = evidence.families[name] == "adapted" and on_source < 1 / evidence.classes
        return is_swapped or effective_classes(evidence.target[name].argmax(axis=1)) < fewest

    return tuple(filter(has_collapsed, evidence.adapted))


def of_candidates(evidence: Evidence, base: Blend, tolerance: float) -> dict[str, Signals]:
    """Of each one that adapts. The rescaled ones are judged together."""
    rescaled = {name: of_rescaling(evidence, tolerance) for name in evidence.named("rescaled")}
    return rescaled | of_clusters(evidence) | of_networks(evidence, base, tolerance)


def of_rescaling(evidence: Evidence, tolerance: float) -> Signals:
    """Of the rescaled candidates together, against the controls."""
    families: tuple[Family, ...] = "control", "rescaled"
    controls, rescaled = (_mean(evidence, evidence.target, x) for x in families)
    rehearsed = 0.0
    labels, outputs = evidence.rehearsal or (np.zeros(0), {})
    if outputs.keys() & evidence.named("rescaled"):
        before, after = (accuracy(_mean(evidence, outputs, x), labels) for x in families)
        rehearsed = float(np.tanh(10 * (after - before)))
    return {
        "rehearsed_gain": rehearsed,
        "confidence_lost": confidence_lost(evidence),
        "confidence_regained": _confidence(rescaled) - _confidence(controls),
        "rescaling": _rescaling(evidence, tolerance),
    }


def of_clusters(evidence: Evidence) -> dict[str, Signals]:
    """Of each closed form, against the controls and the rescaled candidates that taught it."""
    found = {}
    for name in evidence.named("clusters"):
        teachers = even_mix(evidence, evidence.target)
        before, after = (_roughness(evidence, x) for x in (teachers, evidence.target[name]))
        mistakes = 1 - rehearsed_accuracy(evidence, "clusters")
        found[name] = {
            "rehearsed_error": float(np.log(_FEWEST_MISTAKES + mistakes)),
            "confidence_lost": confidence_lost(evidence),
            "roughness": after,
            "clustering": float(np.clip(before - after, -1.5, 1.5)),
            "free_priors": float(name.endswith("-free")),
        }
    return found


def of_networks(evidence: Evidence, base: Blend, tolerance: float) -> dict[str, Signals]:
    """Of each adapted network, against the baseline."""
    classes = evidence.classes
    baseline = base.mean(evidence.target)
    before = baseline.argmax(axis=1)
    labels = {name: evidence.target[name].argmax(axis=1) for name in evidence.adapted}
    # Clusters bear labels out only if classes form them. Two could as well be swapped.
    telling = max(evidence.geometry.source_consistency, 0.0) * (1 - 2 / classes)
    rescaled = _rescaling(evidence, tolerance)
    found = {}
    for name in evidence.named("adapted"):
        after = labels[name]
        changed = after != before
        seconded = [other[changed] == after[changed] for n, other in labels.items() if n != name]
        smoother = _roughness(evidence, baseline) - _roughness(evidence, evidence.target[name])
        shifted = total_variation(class_priors(before, classes), class_priors(after, classes))
        found[name] = {
            "clustering": telling * float(np.clip(smoother, -1.5, 1.5)),
            "support": float(np.mean(seconded)) if seconded and changed.any() else 0.0,
            "rescaling": rescaled * (name in evidence.per_domain),
            # A small move mends a bias. With many classes, a wrong one would cut through clusters.
            "shares_moved": (1 - rescaled) * (shifted * (2 / classes) ** 2) ** 2,
        }
    return found


def even_mix(evidence: Evidence, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """Half the controls', and half those of any rescaled candidates."""
    families: list[Family] = ["control", "rescaled"] if evidence.named("rescaled") else ["control"]
    return np.mean([_mean(evidence, outputs, family) for family in families], axis=0)


def _rescaling(evidence: Evidence, tolerance: float) -> float:
    """Where classes overlap, quantiles can hide a change of their priors, so that counts less."""
    geometry = evidence.geometry
    return max(geometry.source_consistency, 0.0) * geometry.only_rescaled(tolerance)


def _roughness(evidence: Evidence, probabilities: np.ndarray) -> float:
    """The log of how often neighbouring target rows get different labels."""
    agreement = consistency(probabilities.argmax(axis=1), evidence.geometry.neighbours)
    return float(np.log(_FEWEST_MISTAKES + 1 - agreement))


def _mean(evidence: Evidence, outputs: Mapping[str, np.ndarray], family: Family) -> np.ndarray:
    return np.mean([outputs[name] for name in evidence.named(family) if name in outputs], axis=0)


def _confidence(probabilities: np.ndarray) -> float:
    return float(probabilities.max(axis=1).mean())
