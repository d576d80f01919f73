"""The user's own model is kept, unless the source's folds show that a blend is better."""

from typing import NamedTuple

import numpy as np
from scipy import special

from jaxda.auto.evidence import Evidence
from jaxda.ensemble.blend import Blend, Calibration, logits_of, pruned
from jaxda.ensemble.recalibration import Recalibration
from jaxda.result import OWN_MODEL

#: The shares of the other models that are tried.
_SHARES = (0.25, 0.5, 0.75, 1.0)
#: In standard errors, the gain that is believed. By chance, one share has it one time in a hundred.
_BELIEVED = 2.33
#: A smaller gain in AUROC is not worth a change of model.
_WORTHWHILE = 0.002


class Comparison(NamedTuple):
    """The share that the other models have earned, and the AUROC without and with them."""

    share: float
    own: float
    blended: float


def kept_or_blended(others: Blend, evidence: Evidence) -> tuple[Blend, Comparison]:
    """Calibrated with a bias for each class, since that model may have weighted the classes."""
    labels = evidence.held_out_labels
    own, theirs = evidence.held_out[OWN_MODEL], others.mean(evidence.held_out)
    found = compare(own, theirs, labels)
    # What they know of the source's own months or weeks may not come again, so it is no evidence.
    if found.share and evidence.calendar is not None:
        lasting = compare(own, _without_effect_of(evidence.calendar, theirs, own), labels)
        found = found if lasting.share else lasting
    weights = {name: found.share * weight for name, weight in others.weights.items()}
    weights = pruned({OWN_MODEL: 1 - found.share} | weights)
    known = labels < evidence.classes
    vague = Recalibration.independent(
        evidence.classes, likeliest=(0, 1e-3), slope=(1, 1), bias=(0, 1)
    )
    held_out = Blend(weights).mean(evidence.held_out)
    _, slope, *bias = vague.updated(held_out[known], labels[known]).mean.tolist()
    calibration = Calibration(1 / max(slope, 0.02), tuple(bias))
    return Blend(weights, calibration, calibration), found


def compare(own: np.ndarray, others: np.ndarray, labels: np.ndarray) -> Comparison:
    """By DeLong's paired test, on probabilities for rows that neither model learned from."""
    if len(np.unique(labels)) < 2:
        return Comparison(0.0, 0.5, 0.5)
    alone, own_influence = _auroc(own, labels)
    best = Comparison(0.0, alone, alone)
    for share in _SHARES:
        blended, influence = _auroc((1 - share) * own + share * others, labels)
        error = np.linalg.norm(influence - own_influence)
        if blended > max(alone + _BELIEVED * error, best.blended + _WORTHWHILE):
            best = Comparison(share, alone, blended)
    return best


def errs_more(own: np.ndarray, blended: np.ndarray, truth: np.ndarray) -> bool:
    """For regression, by a paired test of the absolute errors."""
    gains = np.abs(own[:, 0] - truth) - np.abs(blended[:, 0] - truth)
    return bool(gains.mean() > _BELIEVED * gains.std() / np.sqrt(len(gains)))


def _without_effect_of(features: np.ndarray, theirs: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Their probabilities, less whatever those features explain of their lead over `own`."""
    centred = features - features.mean(axis=0)
    logits = logits_of(theirs)
    effects = np.linalg.lstsq(centred, logits - logits_of(own))[0]
    return special.softmax(logits - centred @ effects, axis=1)


def _auroc(probabilities: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over the classes, and each row's part in its error (DeLong et al., 1988)."""
    areas, influences = [], []
    for own in np.unique(labels[labels < probabilities.shape[1]]):
        inside = labels == own
        positive, negative = probabilities[inside, own], probabilities[~inside, own]
        placements = np.empty(len(labels))
        placements[inside] = _share_below(negative, positive)
        placements[~inside] = 1 - _share_below(positive, negative)
        areas.append(placements[inside].mean())
        influences.append((placements - areas[-1]) / np.where(inside, len(positive), len(negative)))
    return float(np.mean(areas)), np.mean(influences, axis=0)


def _share_below(sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A tie counts as half."""
    ordered = np.sort(sample)
    below = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return below / (2 * len(sample))
