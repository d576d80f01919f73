"""Leave one domain out: what several sources show, when each in turn stands in for the target."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxda.auto.candidates import Candidates
from jaxda.auto.evidence import HeldOutDomain
from jaxda.auto.portfolio import Candidate
from jaxda.data import split
from jaxda.ensemble.blend import Blend, error_products, pruned, stack
from jaxda.problem.output import Output
from jaxda.result import HeldOutSource
from jaxda.runtime import progress

_RECORD = "candidates/pretend-{}.json"
_MOST_DOMAINS = 3
_FEWEST_ROWS = 30
_SOURCE_ROWS = 4000
_TARGET_ROWS = 1500
#: How far one held-out domain's mean Brier score moves the weights.
_INVERSE_TEMPERATURE = 10.0
#: The share of the weights that starts out even, so that a dropped candidate can come back.
_EVEN = 0.5


def leave_one_out(trained: Candidates, candidates: list[Candidate]) -> dict[str, HeldOutDomain]:
    """Trains again without each of up to three sources: those that are most like the target."""
    source = trained.problem.source
    if source is None or source.domains is None or source.weights is None:
        return {}
    found: dict[str, HeldOutDomain] = {}
    sizes = np.bincount(source.domains)
    likeness = np.bincount(source.domains, source.weights) / np.sqrt(np.maximum(sizes, 1))
    for domain in np.argsort(-likeness, kind="stable"):
        own = source.where(source.domains == domain)
        rest = source.where(source.domains != domain)
        if not (own and rest and len(np.unique(rest.labels)) > 1):
            continue
        if min(len(own.labels), len(rest.labels)) < _FEWEST_ROWS:
            continue
        name = trained.problem.source_names[domain]
        own = own.take(split.sample(len(own.labels), _TARGET_ROWS))
        rest = rest.take(split.sample(len(rest.labels), _SOURCE_ROWS))
        progress.doing(f"Trying {name} as the target")
        outputs = trained.trained_on(rest, own.rows, candidates, record=_RECORD.format(domain))
        found[name] = HeldOutDomain(own.labels, outputs)
        if len(found) == _MOST_DOMAINS:
            break
    return found


def reweighted(blend: Blend, domains: Mapping[str, HeldOutDomain]) -> Blend:
    """Moved towards the weights that do best on the held-out domains."""
    if not domains:
        return blend
    every = [*domains.values()]
    names = [name for name in every[0].outputs if all(name in x.outputs for x in every)]
    products = sum(_mean_error_products(domain, names) for domain in every)
    prior = [(1 - _EVEN) * blend.weights.get(name, 0) + _EVEN / len(names) for name in names]
    weights = stack(_INVERSE_TEMPERATURE * np.asarray(products), np.array(prior))
    return blend._replace(weights=pruned(dict(zip(names, weights, strict=True))))


def scores(
    blend: Blend, baseline: Blend, domains: Mapping[str, HeldOutDomain], output: Output
) -> tuple[HeldOutSource, ...]:
    """On each domain, of `blend` as the other domains reweight it, and of the baseline."""

    def score(weights: Mapping[str, float], domain: HeldOutDomain) -> float:
        present = {name: weight for name, weight in weights.items() if name in domain.outputs}
        return output.metric(output.main, Blend(present).mean(domain.outputs), domain.labels) or 0.0

    found = []
    for name, domain in domains.items():
        others = {other: each for other, each in domains.items() if other != name}
        adapted = score(reweighted(blend, others).weights, domain)
        found.append(HeldOutSource(name, adapted, score(baseline.weights, domain)))
    return tuple(found)


def mean_scores(sources: Sequence[HeldOutSource]) -> dict[str, Any]:
    """What a notice says of them."""
    return {
        "sources": len(sources),
        "adapted": np.mean([each.adapted for each in sources]),
        "unadapted": np.mean([each.baseline for each in sources]),
    }


def _mean_error_products(domain: HeldOutDomain, names: Sequence[str]) -> np.ndarray:
    outputs = np.stack([domain.outputs[name] for name in names], axis=1)
    if outputs.shape[2] > 1:
        return error_products(outputs, np.eye(outputs.shape[2])[domain.labels]).mean(axis=0)
    # Squared errors have no scale of their own, so they get that of a usual Brier score.
    products = error_products(outputs, domain.labels[:, None]).mean(axis=0)
    return 0.3 * products / (np.diag(products).min() + 1e-12)
