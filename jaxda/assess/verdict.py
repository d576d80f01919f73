"""`auto`'s judgement, in plain words. Its constants choose words, and never a model."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from jaxda.assess.choice import total_variation
from jaxda.assess.estimate import Estimate
from jaxda.assess.evidence import Evidence
from jaxda.assess.judgement import Judgement
from jaxda.assess.selection import LabelShift, Verdict
from jaxda.problem.outputs import Classes, Scores, shares, skill

_NOTICED_CHANGE = 0.02
_NOTICED_SHIFT = 0.1
_NARROW, _WIDE = 0.12, 0.25
_RARE = 0.3  # of an equal share
_FEW_ROWS = 200
_BASELINE = "the best model that does not adapt"
_LABEL_SOME = "label some target rows, and give them as data.validation"


class Checked(NamedTuple):
    """The metric on the user's labelled rows, of the delivered model and of the baseline."""

    rows: int
    delivered: float
    baseline: float


def name_of(metric: str) -> str:
    return {"auroc": "AUROC", "f1": "F1"}.get(metric, metric.replace("_", " "))


def label_shift(target_shares: np.ndarray, evidence: Evidence, output: Classes) -> LabelShift:
    size = total_variation(target_shares, evidence.prior)
    return LabelShift(size, size > _NOTICED_SHIFT, output.by_label(target_shares))


def shift_warning(shift: LabelShift, source_shares: Mapping[str, float]) -> str:
    label = max(source_shares, key=lambda c: abs(shift.target_shares[c] - source_shares[c]))
    return (
        f"label shift: the target's class shares seem to differ from the source's; {label!r} is "
        f"estimated at {shift.target_shares[label]:.0%} instead of {source_shares[label]:.0%}. "
        "If you know the shares, set data.prevalence"
    )


def label_free(
    judged: Judgement, evidence: Evidence, output: Classes, source: Scores, metric: str
) -> Verdict:
    before = judged.baseline.mean(evidence.target).argmax(axis=1)
    after = judged.final.on_target(evidence.target)
    changed = float(np.mean(after.argmax(axis=1) != before))
    rivalry = _rivalry(judged, evidence, before)
    kind: Literal["helped", "unclear", "unadapted"]
    if judged.helped:
        kind = "helped"
        outcome = (
            f"Adapting probably helped. It changed {changed:.0%} of the predictions of "
            f"{_BASELINE}, because {_reason(judged, evidence)}."
        )
    elif changed >= _NOTICED_CHANGE or rivalry:
        kind = "unclear"
        outcome = (
            "Without labels, one can't tell whether adapting helps here. The model changes "
            f"{changed:.0%} of the predictions of {_BASELINE}."
        )
    else:
        kind = "unadapted"
        outcome = f"Adapting is not known to help, so the predictions are those of {_BASELINE}."
    sentences = [_estimated(judged.estimate, after.mean(axis=0))]
    sentences += _other_scores(evidence, output, source, metric)
    trust = [_trust(judged.estimate, len(before), source, bool(rivalry)), *rivalry]
    trust.append(f"It rests on no target label; to be sure, {_LABEL_SOME}.")
    return Verdict(judged.helped, kind, outcome, " ".join(sentences), " ".join(trust))


def validated(checked: Checked, adapts: bool, accuracy: Estimate, metric: str) -> Verdict:
    helped = adapts and checked.delivered > checked.baseline
    outcome = (
        f"{'Adapting helped' if helped else 'Adapting did not help'} on your labelled target rows, "
        f"which chose the model. On those {checked.rows:,} rows its {name_of(metric)} is "
        f"{checked.delivered:.1%}, against {checked.baseline:.1%} for {_BASELINE}."
    )
    trust = "The same rows chose the model and scored it, so the figure errs on the high side."
    return Verdict(helped, "helped" if helped else "unadapted", outcome, _range(accuracy), trust)


def measured(own: np.ndarray, baseline: np.ndarray) -> str:
    """What labels show, given whether the model and the baseline have each row right."""
    mended, broken = int(np.sum(own & ~baseline)), int(np.sum(baseline & ~own))
    return (
        f"{measured_outcome(mended, broken)} On {len(own):,} labelled target rows, the model is "
        f"{own.mean():.1%} right, and {_BASELINE} {baseline.mean():.1%}."
    )


def measured_outcome(mended: int, broken: int) -> str:
    """McNemar's test, at about the 5% level."""
    if abs(mended - broken) <= 2 * np.sqrt(mended + broken):
        return "Adapting made no clear difference."
    return "Adapting helped." if mended > broken else "Adapting did harm."


def _reason(judged: Judgement, evidence: Evidence) -> str:
    if sum(judged.final.weights.get(name, 0) for name in evidence.adapted) > 0.25:
        return "the adapted models give similar target rows one label more often"
    return "the target has other class shares"


def _rivalry(judged: Judgement, evidence: Evidence, before: np.ndarray) -> list[str]:
    """A skewed prediction may mean other class shares, or features that have moved."""
    skew = total_variation(shares(before, evidence.classes), evidence.prior)
    if skew <= _NOTICED_SHIFT or judged.moved < 0.5 or judged.helped or not evidence.adapted:
        return []
    adapted = np.mean([evidence.target[name] for name in evidence.adapted], axis=0)
    if (apart := np.mean(adapted.argmax(axis=1) != before)) <= _NOTICED_SHIFT:
        return []
    return [
        "Two readings fit: the class shares have changed, or the features have moved. They "
        f"differ on {apart:.0%} of the rows, and only labels or data.prevalence can decide."
    ]


def _range(accuracy: Estimate) -> str:
    value, low, high = accuracy
    return f"Accuracy on the target is probably about {value:.0%} ({low:.0%} to {high:.0%})."


def _estimated(accuracy: Estimate, target_shares: np.ndarray) -> str:
    if (commonest := float(target_shares.max())) < accuracy.value - 0.02:
        return _range(accuracy)
    return (
        f"{_range(accuracy)} That is no better than always giving the commonest class, "
        f"whose share is estimated at {commonest:.0%}."
    )


def _other_scores(evidence: Evidence, output: Classes, source: Scores, metric: str) -> list[str]:
    sentences, rarest = [], int(evidence.prior.argmin())
    label, share = str(output.labels[rarest]), evidence.prior[rarest]
    if share < _RARE / evidence.classes and label in source.recall and source.auroc is not None:
        sentences.append(
            f"The class {label!r} is rare ({share:.1%} of the source), so accuracy says little of "
            f"it. On unseen source rows, its recall is {source.recall[label]:.0%} and the AUROC "
            f"is {source.auroc:.2f}."
        )
        if output.weights is None:
            sentences.append('To find more of it, set method.metric = "f1", or method.costs.')
    if metric != "accuracy" and (score := getattr(source, metric)) is not None:
        sentences.append(
            f"Its {name_of(metric)} on the target can't be estimated without labels; "
            f"on unseen source rows it is {score:.1%}."
        )
    return sentences


def _trust(accuracy: Estimate, target_rows: int, source: Scores, ambiguous: bool) -> str:
    width = accuracy.high - accuracy.low
    doubts = {
        "the model tells the classes apart poorly even on the source": (
            skill(source.balanced_accuracy, len(source.recall)) < 0.2
        ),
        "the target is small": target_rows < _FEW_ROWS,
        "the shift is ambiguous": ambiguous,
        "the range is wide": width > _WIDE,
    }
    if found := [doubt for doubt, holds in doubts.items() if holds]:
        return f"Trust this little: {', and '.join(found)}."
    return "Trust this fairly well." if width < _NARROW else "Trust this moderately."
