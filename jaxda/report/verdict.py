"""The answer, in plain words."""

from typing import Any, NamedTuple

import numpy as np

from jaxda.assess import amounts
from jaxda.assess.estimate import Estimate
from jaxda.assess.verdict import measured_outcome


class Effect(NamedTuple):
    """What LDC's corrections did to some target rows.

    Attributes:
        changed: the share of predictions that they changed.
        before, after: whether each row was predicted rightly, if the rows have labels.
    """

    changed: float
    before: np.ndarray | None = None
    after: np.ndarray | None = None


class Verdict(NamedTuple):
    """`measured` says that the outcome rests on the target's labels."""

    outcome: str
    details: tuple[str, ...]
    measured: bool = False


_AUTO = (
    'A run with method.name = "auto" can tell: it also trains a model that does not adapt, '
    "compares the two without target labels, and estimates the accuracy."
)


def of_check(results: dict[str, Any]) -> Verdict:
    details = [*results["reasons"]]
    if results["task"] == "regression":
        if (measured := results["target_mae"]) is not None:
            rows = results["labelled_rows"]
            details.append(f"The mean absolute error on {rows:,} labelled rows is {measured:.3g}.")
        elif (value := results["estimated_target_mae"]) is not None:
            details.append(amounts.in_words(Estimate(value, *results["estimated_range"]), "here"))
    elif (measured := results["target_accuracy"]) is not None:
        details.append(f"Accuracy on {results['labelled_rows']:,} labelled rows is {measured:.1%}.")
    elif (value := results["estimated_target_accuracy"]) is not None:
        low, high = results["estimated_range"]
        details.append(f"Accuracy is probably about {value:.0%} ({low:.0%} to {high:.0%}).")
    else:
        details.append("Only a model that auto made, or that was refined, has an estimate.")
    if measured is None:
        details.append("Without labels, a change in what the label means can't be seen.")
    outcome = "Adapt again." if results["adapt_again"] else "There is no cause to adapt again."
    return Verdict(outcome, tuple(details), measured is not None)


def of_run(results: dict[str, Any], effect: Effect | None) -> Verdict:
    if own := results.get("verdict"):
        if measured := results.get("measured_outcome"):
            outcome, _, figures = measured.partition(". ")
            guess = f"Before the scored labels were looked at, the verdict was: {own['outcome']}"
            return Verdict(f"{outcome}.", (figures, guess, own["accuracy"], own["trust"]), True)
        return Verdict(own["outcome"], (own["accuracy"], own["trust"]))
    if effect and effect.before is not None and effect.after is not None:
        return _measured(effect.before, effect.after)
    outcome = "This run can’t tell whether adapting helped."
    if effect:
        why = (
            f"The corrections changed {effect.changed:.0%} of the sampled target predictions, "
            "but the target has no labels to show whether for the better."
        )
    elif results["method"] in ("source_only", "linear", "boosted_trees", "extra_trees"):
        outcome = "This run did not adapt, so it can’t tell whether adapting would help."
        why = "The model learned from the source alone."
    else:
        why = "There is no unadapted model here to compare with, and adapting can also do harm."
    return Verdict(outcome, (why, _AUTO))


def _measured(before: np.ndarray, after: np.ndarray) -> Verdict:
    mended, broken = int(np.sum(after & ~before)), int(np.sum(before & ~after))
    figures = (
        f"On {len(after):,} labelled target examples, the network is {before.mean():.1%} right "
        f"without its corrections and {after.mean():.1%} right with them. "
        f"They put {mended:,} right and {broken:,} wrong."
    )
    return Verdict(measured_outcome(mended, broken), (figures,), measured=True)
