"""The answer to "how good is it?", in plain words."""

from typing import NamedTuple

import numpy as np

from jaxda.problem.classes import mcnemar
from jaxda.report import decisions
from jaxda.report.sentences import SENTENCES
from jaxda.report.wording import Wording
from jaxda.result import Result

_UNADAPTED_METHODS = ("source_only", "linear", "boosted_trees", "extra_trees")
_TRY_AUTO = (
    'A run with method.name = "auto" can tell: it also trains a model that does not adapt, '
    "compares the two without target labels, and estimates the accuracy."
)
EARLIER_VERDICT = "Before the scored labels were looked at, the verdict was:"


class Effect(NamedTuple):
    """What LDC's corrections did to some target rows.

    Attributes:
        changed: the share of predictions that they changed.
        before, after: whether each row was predicted rightly, if the rows have labels.
    """

    changed: float
    before: np.ndarray | None = None
    after: np.ndarray | None = None


class Sentences(NamedTuple):
    """A `Verdict`, under the names that `results.json` gives its parts."""

    outcome: str
    accuracy: str
    trust: str


class Headline(NamedTuple):
    """What the page leads with. `measured` says that the outcome rests on the target's labels."""

    outcome: str
    details: tuple[str, ...]
    measured: bool = False


def sentences(result: Result) -> Sentences | None:
    verdict = result.verdict
    if verdict is None:
        return None
    wording = Wording.for_result(result)
    where = "on the other rows" if result.labelled_rows else "on the target"
    if decisions.leading(result) == (result.main,):
        accuracy = [*map(wording.say, verdict.remarks)]
        if estimate := result.estimate:
            accuracy.insert(0, f"{wording.terms.subject} {where} is {wording.about(estimate)}.")
    else:
        # A rule that finds a rare class gives accuracy up on purpose.
        remarks = [x for x in verdict.remarks if x.code != "no_better_than_commonest"]
        accuracy = [*map(wording.say, (*decisions.estimated(result, where), *remarks))]
    accuracy += map(wording.say, decisions.explained(result))
    trust = wording.paragraph(verdict.trust)
    return Sentences(wording.paragraph(verdict.outcome), " ".join(accuracy), trust)


def measured_outcome(result: Result) -> str | None:
    if not (result.target and result.target.comparison):
        return None
    return Wording.for_result(result).paragraph(
        (*result.target.comparison, *decisions.compared(result))
    )


def headline(found: Result, effect: Effect | None = None) -> Headline:
    if said := sentences(found):
        if not (found.target and found.target.comparison):
            return Headline(said.outcome, (said.accuracy, said.trust, *findings(found)))
        wording, (tested, first) = Wording.for_result(found), found.target.comparison
        outcome = wording.say(tested)
        figures = wording.paragraph((first, *decisions.compared(found)))
        details = figures, f"{EARLIER_VERDICT} {said.outcome}", said.accuracy, said.trust
        return Headline(outcome, (*details, *findings(found)), measured=True)
    if effect and effect.before is not None and effect.after is not None:
        answer = _of_corrections(effect.before, effect.after)
    else:
        answer = _without_verdict(found, effect)
    return answer._replace(details=(*decision(found), *answer.details, *findings(found)))


def decision(result: Result) -> list[str]:
    """How the labels are chosen, where that needs saying. A verdict has it among its sentences."""
    return [*map(Wording.for_result(result).say, decisions.explained(result))]


def findings(result: Result) -> list[str]:
    return [*map(Wording.for_result(result).say, result.findings)]


def _without_verdict(result: Result, effect: Effect | None) -> Headline:
    outcome = "This run can’t tell whether adapting helped."
    if effect:
        why = (
            f"The corrections changed {effect.changed:.0%} of the sampled target predictions, "
            "but the target has no labels to show whether for the better."
        )
    elif result.training.method in _UNADAPTED_METHODS:
        outcome = "This run did not adapt, so it can’t tell whether adapting would help."
        why = "The model learned from the source alone."
    else:
        why = "There is no unadapted model here to compare with, and adapting can also do harm."
    return Headline(outcome, (why, _TRY_AUTO))


def _of_corrections(before: np.ndarray, after: np.ndarray) -> Headline:
    figures = (
        f"On {len(after):,} labelled target examples, the network is {before.mean():.1%} right "
        f"without its corrections and {after.mean():.1%} right with them. "
        f"They put {np.sum(after & ~before):,} right and {np.sum(before & ~after):,} wrong."
    )
    return Headline(SENTENCES[f"measured_{mcnemar(after, before)}"], (figures,), measured=True)
