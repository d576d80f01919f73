"""`auto`'s judgement, in plain words. Its constants choose words, and never a model."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxda.assess.choice import total_variation
from jaxda.assess.estimate import Estimate
from jaxda.assess.evidence import OWN, Evidence
from jaxda.assess.judgement import Judgement
from jaxda.assess.selection import LabelShift, Verdict
from jaxda.data.tables.cells import quoted
from jaxda.problem.outputs import Classes, Scores, shares, skill

_NOTICED_CHANGE = 0.02
_NOTICED_SHIFT = 0.1
_NARROW, _WIDE = 0.12, 0.25
_RARE = 0.3  # of an equal share
_FEW_ROWS = 200
_LABEL_SOME = "label the rows that it asks for, and refine it"
#: How the warnings begin that labels make obsolete, unlike those about the data.
OF_A_MODEL = (
    *("label shift:", "unfamiliar rows:", "absent classes:", "labels:"),
    *("every target row is", "the source has no class"),
)
ONE_CLASS = "they are all of one class (if a blank means another, write that in)"
LOPSIDED = "they leave out a large part of the target, such as the rows that the model is sure of"


class Checked(NamedTuple):
    """The metric on labelled rows, of the refined model, the frozen one and the baseline.

    Attributes:
        asked: how many of the rows jaxda chose.
        flaw: why they are no fair sample, if that is plain.
    """

    rows: int
    asked: int
    delivered: float | None
    before: float | None
    baseline: float | None
    flaw: str | None


def baseline_name(parts: Collection[str]) -> str:
    return "your own model" if OWN in parts else "the best model that does not adapt"


def name_of(metric: str) -> str:
    return {"auroc": "AUROC", "f1": "F1"}.get(metric, metric.replace("_", " "))


def label_shift(target_shares: np.ndarray, prior: np.ndarray, output: Classes) -> LabelShift:
    size = total_variation(target_shares, prior)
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
    rivalry, baseline = _rivalry(judged, evidence, before), baseline_name(judged.baseline.weights)
    kind: Literal["helped", "unclear", "unadapted"]
    if judged.helped:
        kind = "helped"
        outcome = (
            f"Adapting probably helped. It changed {changed:.0%} of the predictions of "
            f"{baseline}, because {_reason(judged, evidence)}."
        )
    elif changed >= _NOTICED_CHANGE or rivalry:
        kind = "unclear"
        outcome = (
            "Without labels, one can't tell whether adapting helps here. The model changes "
            f"{changed:.0%} of the predictions of {baseline}."
        )
    else:
        kind = "unadapted"
        outcome = f"Adapting is not known to help, so the predictions are those of {baseline}."
    if pretended := judged.pretended:
        adapted, unadapted = np.mean([each[1:] for each in pretended], axis=0)
        outcome += (
            f" With {len(pretended)} of your sources as the target in turn, it was {adapted:.0%} "
            f"right, against {unadapted:.0%} without adapting."
        )
    sentences = [_estimated(judged.estimate, after.mean(axis=0))]
    sentences += _other_scores(evidence, output, source, metric)
    trust = [_trust(judged.estimate, len(before), source, bool(rivalry)), *rivalry]
    trust.append(f"It rests on no target label; to be sure, {_LABEL_SOME}.")
    return Verdict(judged.helped, kind, outcome, " ".join(sentences), " ".join(trust))


def restated(words: Verdict, accuracy: Estimate) -> Verdict:
    """With another estimate in the sentence that gives it."""
    _, end, rest = words.accuracy.partition(").")
    return words._replace(accuracy=_range(accuracy) + rest) if end else words


def labelled(
    checked: Checked, estimates: Mapping[str, Estimate], metric: str, results: Mapping[str, Any]
) -> Verdict:
    """`results` are the run's."""
    rows, asked, delivered, before, baseline, flaw = checked
    outcome = f"The model has learned from your {rows:,} labelled row{'s' * (rows > 1)}."
    helped = False
    if rows > 1 and delivered is not None and before is not None and baseline is not None:
        helped = delivered > baseline
        outcome += (
            f" On those {rows:,} rows its {name_of(metric)} is {delivered:.0%}, each predicted "
            f"without its own label, against {before:.0%} before the labels"
        )
        if "baseline" in results:
            outcome += f" and {baseline:.0%} for {baseline_name(results['baseline'])}"
        outcome += ". They were picked partly for being hard." if asked else "."
    sentences = [_range(estimates["accuracy"], "Accuracy on the other rows")]
    if metric != "accuracy" and metric in estimates:
        sentences.append(_range(estimates[metric], f"Its {name_of(metric)}"))
    if flaw:
        trust = "Trust this little: the rows are no fair sample, so they measure nothing."
    elif asked < rows:
        trust = "This rests on your labels, and holds if the rows are a fair sample of the target."
    else:
        trust = "This rests on your labels. The range holds about 9 times in 10."
    return Verdict(helped, "helped" if helped else "unclear", outcome, " ".join(sentences), trust)


def unfair(flaw: str) -> str:
    return (
        f"labels: the rows are no fair sample, since {flaw}. They change the model little and "
        "don't narrow the estimate; all the rows of to_label.csv would do both"
    )


def of_predictions(
    predicted: Mapping[str, float], source: Mapping[str, float] | None, rows: int
) -> list[str]:
    """Warnings that the predicted shares of the classes give cause for."""
    label, share = max(predicted.items(), key=lambda item: item[1])
    if share == 1 and rows >= 20:
        return [f"every target row is predicted as {label}"]
    # A rare class is seldom the likeliest, wherever the rows come from.
    common = {c: x for c, x in (source or {}).items() if x * len(predicted) > 0.5 and x * rows > 20}
    if absent := [c for c, expected in common.items() if predicted[c] < expected / 10]:
        return [
            f"absent classes: hardly any target row is predicted as {quoted(absent, 5)}. If the "
            "target has such rows, the model misses them"
        ]
    return []


def of_unseen(labels: Sequence[object]) -> list[str]:
    names = ", ".join(map(repr, labels[:5]))
    return [f"the source has no class {names}, so those rows are scored as wrong"] if labels else []


def measured(own: np.ndarray, baseline: np.ndarray, name: str) -> str:
    """What labels show, given whether the model and the baseline have each row right."""
    mended, broken = int(np.sum(own & ~baseline)), int(np.sum(baseline & ~own))
    return (
        f"{measured_outcome(mended, broken)} On {len(own):,} labelled target rows, the model is "
        f"{own.mean():.1%} right, and {name} {baseline.mean():.1%}."
    )


def measured_outcome(mended: int, broken: int) -> str:
    """McNemar's test, at about the 5% level."""
    if abs(mended - broken) <= 2 * np.sqrt(mended + broken):
        return "Adapting made no clear difference."
    return "Adapting helped." if mended > broken else "Adapting did harm."


def _reason(judged: Judgement, evidence: Evidence) -> str:
    if sum(judged.final.weights.get(name, 0) for name in evidence.adapted) > 0.25:
        return "the adapted models give similar target rows one label more often"
    if OWN in judged.baseline.weights and judged.final.weights.get(OWN, 0) < 0.75:
        return "models trained on your source agree on other answers"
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


def _range(accuracy: Estimate, what: str = "Accuracy on the target") -> str:
    value, low, high = accuracy
    return f"{what} is probably about {value:.0%} ({low:.0%} to {high:.0%})."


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
