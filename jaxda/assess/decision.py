"""From the candidates' predictions to a choice. No target label can reach this file."""

from typing import NamedTuple

import numpy as np
from scipy import special

from jaxda.assess.probe import matching_bias
from jaxda.assess.signals import Evidence, Predictions, average, diversity, total_variation
from jaxda.problem import outputs as scores

CONTROL = "source_only"
MIN_SOURCE_SKILL = 0.35
MIN_CONSISTENCY_GAIN = 0.02
MIN_DIVERSITY = 0.5
MAX_REVERSE_LOSS = 0.125
MIN_SAME_ORDER = 0.78
GAIN_PER_SHARE_MOVED = 1.25
CLEAR_CLUSTERS = 0.6
SUSPECTED_SHIFT = 0.1


class Shift(NamedTuple):
    """An estimate of the target's class shares, and a bias on the logits that allows for them."""

    shares: np.ndarray
    size: float
    bias: np.ndarray | None


class Decision(NamedTuple):
    """The candidates to average, or just the control, with the reason for each one left out."""

    chosen: list[str]
    vetoes: dict[str, str]
    shift: Shift
    reason: str


def decide(models: dict[str, Predictions], evidence: Evidence, reference: str) -> Decision:
    """Averages the candidates that are safe and convincingly better, or else keeps `reference`.

    That is the control, unless the target lies where the control can only extrapolate.
    """
    control = models[reference]
    adapted = {name: model for name, model in models.items() if name not in (CONTROL, reference)}
    reason, vetoes = "no adapted model was convincingly better", {}
    if reference != CONTROL:
        reason = vetoes[CONTROL] = "the target's features are offset or rescaled from the source's"
    if source_skill(control, evidence) < MIN_SOURCE_SKILL:
        overlap = "the classes overlap too much, even in the source, to check an adaptation by"
        vetoes |= dict.fromkeys(adapted, overlap)
        unknown = Shift(control.shares, 0.0, None)
        return Decision([reference], vetoes, unknown, overlap if reference == CONTROL else reason)

    vetoes |= {n: why for n, model in adapted.items() if (why := _danger(model, control, evidence))}
    base = evidence.consistency(control.labels)
    gains = {name: evidence.consistency(model.labels) - base for name, model in adapted.items()}
    best = max((gain for name, gain in gains.items() if name not in vetoes), default=0.0)
    for name, gain in gains.items():
        if gain < MIN_CONSISTENCY_GAIN:
            vetoes.setdefault(name, f"it fits the target's structure no better than {reference}")
        elif gain < best / 3:
            vetoes.setdefault(name, "others fit the target's structure much better")
    chosen = [name for name in adapted if name not in vetoes]
    if chosen and (why := _forced(average([models[name] for name in chosen]), control, evidence)):
        vetoes |= dict.fromkeys(chosen, why)
        chosen = []
    shift = estimate_shift(control, average([models[name] for name in chosen or models]), evidence)
    if not chosen:
        return Decision([reference], vetoes, shift._replace(bias=None), reason)
    return Decision(chosen, vetoes, shift, "it gives similar target rows one label more often")


def source_skill(control: Predictions, evidence: Evidence) -> float:
    labels = evidence.held_out_labels
    right = control.source.argmax(axis=1) == labels
    recall = [right[labels == c].mean() for c in np.unique(labels)]
    return scores.skill(float(np.mean(recall)), max(len(recall), 2))


def _danger(model: Predictions, control: Predictions, evidence: Evidence) -> str | None:
    prior = evidence.probe.prior
    if diversity(model.shares, prior) < MIN_DIVERSITY * min(diversity(control.shares, prior), 1):
        return "it collapsed onto a few classes"
    # Fitting the target costs accuracy on the source, but only as far as the domains differ.
    apart = control.source.max(axis=1).mean() - control.target.max(axis=1).mean()
    noise = 0.5 / np.sqrt(len(control.source))
    lost = evidence.source_accuracy(control) - evidence.source_accuracy(model)
    if lost > 0.02 + noise + 3 * max(apart, 0):
        return "it lost too much accuracy on the source"
    before, after = (evidence.probe.reverse_accuracy(each.labels) for each in (control, model))
    if before - after > MAX_REVERSE_LOSS:
        return "its labels for the target explain the source's much worse"
    return None


def _forced(adapted: Predictions, control: Predictions, evidence: Evidence) -> str | None:
    """Signs that the source's class shares were forced on a target that has others.

    Where the target has clear clusters, they resist that, and `estimate_shift` undoes the rest.
    """
    from scipy.stats import spearmanr

    consistency = evidence.consistency(adapted.labels)
    if consistency >= CLEAR_CLUSTERS:
        return None
    if evidence.classes == 2:
        # Made to halve a target that is mostly one class, a model splits it by something else.
        drifted = spearmanr(adapted.target[:, 0], control.target[:, 0]).statistic < MIN_SAME_ORDER
        return "it reorders the target, with no clusters to bear it out" if drifted else None
    before, after = (total_variation(x.shares, evidence.probe.prior) for x in (control, adapted))
    if consistency - evidence.consistency(control.labels) < GAIN_PER_SHARE_MOVED * (before - after):
        return "it evens out the class shares, with no clusters to bear it out"
    return None


def estimate_shift(control: Predictions, adapted: Predictions, evidence: Evidence) -> Shift:
    """Adaptation pulls predictions towards the source's class shares; this lets them go back."""
    prior, logits = evidence.probe.prior, np.log(adapted.target + 1e-12)
    if len(prior) == 2:
        # The probe sees about 0.4 of a real shift, and up to 0.04 where there is none.
        seen = evidence.probe.shift()
        size = 2.5 * max(abs(float(seen[0])) - 0.04, 0)
        shares = np.clip(prior + size * np.sign(seen), prior / 6, 1 - prior[::-1] / 6)
        bias = matching_bias(logits, shares) if size else None
    else:
        # With more classes the probe is swamped by other shifts. But the control's shares can
        # be off by no more than its errors, for which its quarrels with the adapted model stand.
        errors = np.mean(control.labels != adapted.labels)
        size = max(total_variation(control.shares, prior) - float(errors), 0)
        ratio = (control.shares + 0.01 * prior) / prior
        bias = min(size / 0.15, 1.5) * np.log(ratio) if size else None
        shares = scores.shares(
            (logits if bias is None else logits + bias).argmax(axis=1), len(prior)
        )
    return Shift(shares, total_variation(shares, prior) if size > 0.05 else size, bias)


def estimate_accuracy(
    models: dict[str, Predictions], decision: Decision, evidence: Evidence
) -> float:
    """How often the median candidate agrees with the delivered model, discounted.

    Candidates share mistakes, and more so where the model is unsure or cuts through the target's
    clusters. The exponents were fitted on benchmark tasks.
    """
    bias = 0 if decision.shift.bias is None else decision.shift.bias
    shifted = {
        name: model._replace(target=special.softmax(np.log(model.target + 1e-30) + bias, axis=1))
        for name, model in models.items()
    }
    final = average([shifted[name] for name in decision.chosen])
    # The control was never pulled towards the source's shares, so it has nothing to undo.
    witnesses = (shifted | {CONTROL: models[CONTROL]}).values()
    agreement = np.median([np.mean(model.labels == final.labels) for model in witnesses])
    confidence = final.target.max(axis=1).mean()
    chance = 1 / evidence.classes
    smoothness = chance + (1 - chance) * max(evidence.consistency(final.labels), 0)
    return float(agreement * confidence**0.5 * smoothness**0.25)
