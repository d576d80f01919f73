"""What there is to say where accuracy is not the point: of a rare class, costs or a threshold."""

from collections.abc import Iterator

import numpy as np

from jaxda.report.wording import metric_name
from jaxda.result import Decision, Notice, Result, Scores, notice

_REASONS = {
    "threshold": "as_told",
    "cost": "for_the_cost",
    "f1": "for_f1",
    "rare_class": "for_f1",
    "class_weight": "as_trained",
}
_WITH_A_METRIC = ("auto", "linear", "boosted_trees", "extra_trees")
_NAMED_CLASSES = 3


def leading(result: Result) -> tuple[str, ...]:
    """The metrics to tell first."""
    return result.decision.leading if result.decision else (result.main,)


def title(metric: str) -> str:
    name = metric_name(metric)
    return name[0].upper() + name[1:]


def measured(result: Result, scores: Scores, metric: str) -> float | None:
    """One of the scores. Of those by class, it is the positive class's or else their mean."""
    found = getattr(scores, metric)
    if not isinstance(found, dict):
        return found
    if result.decision and result.decision.positive is not None:
        return found.get(result.decision.positive)
    return float(np.mean([*found.values()])) if found else None


def estimated(result: Result, where: str) -> Iterator[Notice]:
    """The leading metrics' estimates."""
    known = [metric for metric in leading(result) if metric in result.estimates]
    for metric in known[:1]:
        yield notice(
            "first_estimate", metric=metric, where=where, **result.estimates[metric]._asdict()
        )
    for metric in known[1:]:
        yield notice("estimated_metric", metric=metric, **result.estimates[metric]._asdict())


def compared(result: Result) -> Iterator[Notice]:
    """The leading metrics beside the baseline's, but for the first, which was tested."""
    target = result.target
    if not (target and target.baseline):
        return
    for metric in leading(result)[1:]:
        own, other = (measured(result, x, metric) for x in (target.scores, target.baseline))
        if own is not None and other is not None:
            yield notice("also_measured", metric=metric, own=own, other=other)


def explained(result: Result) -> Iterator[Notice]:
    """Which classes matter, and how a row gets its label."""
    decision = result.decision
    if decision is None:
        return
    yield from _of_rare_classes(result, decision)
    if decision.rule == "accuracy":
        if decision.rare:
            has_metric = result.training.method in _WITH_A_METRIC
            setting = 'method.metric = "auto"' if has_metric else 'train.class_weight = "balanced"'
            yield notice("find_rare_class", setting=setting)
        return

    reason = _REASONS.get(decision.rule, "for_balance")
    if decision.positive is None:
        if len(result.predicted_shares or ()) > 2:
            yield notice("of_every_class")
        if decision.rule != "class_weight":
            yield notice("weighted", reason=reason)
        return
    label = decision.positive
    if not decision.rare:
        yield notice("of_the_positive", label=label)
    yield notice("threshold", label=label, threshold=decision.threshold, reason=reason)
    if decision.rule == "rare_class" and result.training.method in _WITH_A_METRIC:
        yield notice("own_threshold")


def _of_rare_classes(result: Result, decision: Decision) -> Iterator[Notice]:
    shares = result.source_shares or {}
    if len(decision.rare) == 1 and decision.rare[0] in shares:
        yield notice("one_rare_class", label=decision.rare[0], share=shares[decision.rare[0]])
    elif len(decision.rare) > 1:
        yield notice("rare_classes", labels=list(decision.rare))
    if decision.positive is not None and decision.rule != "accuracy":
        return  # its recall is among the leading metrics

    if result.target:
        rows, scores = "the target", result.target.scores
    elif result.source and result.source.scored_on != "training rows":
        rows, scores = "unseen source rows", result.source.scores
    else:
        return
    recalls = getattr(scores, "recall", {})
    for label in [label for label in decision.rare if label in recalls][:_NAMED_CLASSES]:
        yield notice("rare_class_found", rows=rows, recall=recalls[label], label=label)
