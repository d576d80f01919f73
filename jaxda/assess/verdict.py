"""`auto`'s decision, in plain words."""

from collections.abc import Sequence

import numpy as np

from jaxda.assess.decision import (
    CONTROL,
    MIN_SOURCE_SKILL,
    SUSPECTED_SHIFT,
    Decision,
    Shift,
    source_skill,
)
from jaxda.assess.selection import Estimate, Verdict
from jaxda.assess.signals import Evidence, Predictions
from jaxda.data.labels import Label
from jaxda.problem.outputs import Classes

# About four in five of the benchmark's estimates fall within this of the truth.
_MARGIN = 0.1


def judge(
    decision: Decision,
    estimate: float,
    models: dict[str, Predictions],
    evidence: Evidence,
    metric: str,
    on_validation: dict[str, float],
    right: np.ndarray | None,
) -> tuple[Verdict, Estimate]:
    """The verdict, and the estimate of accuracy with its range."""
    low, high = max(estimate - _MARGIN, 0.0), min(estimate + _MARGIN, 1.0)
    outcome, trust = _outcome(decision), _trust(decision, models, evidence)
    name = metric.replace("_", " ").replace("auroc", "AUROC")
    if right is not None:
        estimate, low, high = _measure(right)
        outcome += (
            f" On those {len(right):,} rows its {name} is "
            f"{on_validation['delivered']:.1%}, against {on_validation[CONTROL]:.1%} unadapted."
        )
        trust = "The same rows chose the model and scored it, so the figure errs on the high side."
    elif metric != "accuracy":
        held_out = (
            Classes(tuple(range(evidence.classes)))
            .score(models[CONTROL].source, evidence.held_out_labels)
            ._asdict()
        )
        if held_out[metric] is not None:
            trust += (
                f" Its {name} on the target can't be estimated without labels; the unadapted "
                f"model's on the source is {held_out[metric]:.1%}."
            )
    accuracy = f"Accuracy on the target is probably about {estimate:.0%} ({low:.0%} to {high:.0%})."
    commonest = float(decision.shift.shares.max())
    if commonest >= estimate - 0.02:
        accuracy += f" That is no better than always giving the commonest class ({commonest:.0%})."
    elif right is None and estimate > (at_home := evidence.source_accuracy(models[CONTROL])):
        accuracy += (
            f" That may be too high: on the source, the unadapted model gets only {at_home:.0%}."
        )
    return Verdict(decision.chosen != [CONTROL], outcome, accuracy, trust), Estimate(
        estimate, low, high
    )


def shift_warnings(shift: Shift, prior: np.ndarray, classes: Sequence[Label]) -> list[str]:
    if shift.size <= SUSPECTED_SHIFT:
        return []
    most = int(np.abs(shift.shares - prior).argmax())
    return [
        f"label shift: the target's class shares seem to differ from the source's, such as "
        f"{classes[most]!r} at about {shift.shares[most]:.0%} instead of {prior[most]:.0%}; "
        "the predictions were not forced to the source's shares"
    ]


def _outcome(decision: Decision) -> str:
    if decision.chosen == [CONTROL]:
        return (
            f"Adapting is not known to help, so the source-only model was kept: {decision.reason}."
        )
    what = ", ".join(decision.chosen)
    what = f"the average of {what}" if len(decision.chosen) > 1 else what
    return f"Adapting probably helped. The model is {what}: {decision.reason}."


def _trust(decision: Decision, models: dict[str, Predictions], evidence: Evidence) -> str:
    control = models[CONTROL]
    changed = np.mean([models[name].labels != control.labels for name in decision.chosen])
    doubts = {
        "the model tells the classes apart poorly even on the source": (
            source_skill(control, evidence) < MIN_SOURCE_SKILL
        ),
        "the target is small": len(control.target) < 200,
        "the class shares seem to have changed": decision.shift.size > SUSPECTED_SHIFT,
        "adapting changed over a third of the predictions": changed > 1 / 3,
    }
    found = [doubt for doubt, holds in doubts.items() if holds]
    level = f"Trust this little: {', and '.join(found)}." if found else "Trust this moderately."
    return f"{level} It rests on no target label; to be sure, label some rows as data.validation."


def _measure(right: np.ndarray) -> tuple[float, float, float]:
    """The accuracy on the user's rows, with its 90% Wilson interval."""
    from scipy.stats import binomtest

    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(0.9, method="wilson")
    return float(right.mean()), float(low), float(high)
