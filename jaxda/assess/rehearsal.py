"""What several sources show, when each in turn stands in for the target."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxda.assess import stacking
from jaxda.assess.choice import Blend, accuracy, pruned
from jaxda.assess.evidence import Rehearsal
from jaxda.problem.quantity import Quantity

#: How far one pretend target's mean Brier score moves the weights, and the share of those that
#: starts out even, so that a candidate which the label-free signals dropped can come back.
_BOLDNESS, _EVEN = 10.0, 0.5


class Outcome(NamedTuple):
    """Accuracies or errors on one source, of models that were trained and weighted without it."""

    source: str
    adapted: float
    baseline: float


def reweighted(blend: Blend, rehearsals: Mapping[str, Rehearsal]) -> Blend:
    if not rehearsals:
        return blend
    each = [*rehearsals.values()]
    names = [name for name in each[0].found if all(name in other.found for other in each)]
    products = np.zeros((len(names), len(names)))
    for labels, found in each:
        opinions = np.stack([found[name] for name in names], axis=1)
        are_amounts = opinions.shape[2] == 1
        truth = labels[:, None] if are_amounts else np.eye(opinions.shape[2])[labels]
        own = stacking.error_products(opinions, truth).mean(axis=0)
        # Squared errors have no scale of their own, so they get that of a usual Brier score.
        products += 0.3 * own / (np.diag(own).min() + 1e-12) if are_amounts else own
    prior = [(1 - _EVEN) * blend.weights.get(name, 0) + _EVEN / len(names) for name in names]
    weights = stacking.stack(_BOLDNESS * products, np.array(prior))
    return blend._replace(weights=pruned(dict(zip(names, weights, strict=True))))


def outcomes(
    blend: Blend, base: Blend, rehearsals: Mapping[str, Rehearsal], quantity: Quantity | None = None
) -> list[Outcome]:
    """`blend` is as it was before any reweighting."""
    scores = []
    for source, (labels, found) in rehearsals.items():
        others = {name: each for name, each in rehearsals.items() if name != source}
        means = (
            np.sum([w * found[name] for name, w in each.weights.items() if name in found], axis=0)
            for each in (reweighted(blend, others), base)
        )
        score = functools.partial(quantity.metric, "mae") if quantity else accuracy
        scores.append(Outcome(source, *(float(score(mean, labels) or 0) for mean in means)))
    return scores
