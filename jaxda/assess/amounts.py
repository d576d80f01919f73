"""For a quantity: the blend, the estimate and the verdict, without target labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxda.assess import rehearsal
from jaxda.assess.choice import Blend, pruned
from jaxda.assess.estimate import Estimate
from jaxda.assess.evidence import OWN, Rehearsal
from jaxda.assess.selection import Verdict
from jaxda.problem.calibration import Calibration
from jaxda.problem.quantity import Errors

#: A control's weight falls with this power of its cross-validated error.
_SHARPNESS = 4.0
#: Where the rows have moved, the error is expected to grow by the first share, and may by the last.
_GROWTH, _MOST_GROWTH = 0.5, 2.5
#: The log likelihood ratio, for each column, from which an offset is believed.
_OFFSET_EVIDENCE = 2.0


class Findings(NamedTuple):
    """Standardised predictions, by candidate, as in `Evidence`.

    Attributes:
        moved: how sure it is, from 0 to 1, that the target's rows differ from the source's.
        is_offset: they differ in a way that no choice of source rows could.
    """

    target: dict[str, np.ndarray]
    held_out_labels: np.ndarray
    held_out: dict[str, np.ndarray]
    rehearsals: dict[str, Rehearsal]
    moved: float
    is_offset: bool


def is_offset(source: np.ndarray, target: np.ndarray) -> bool:
    """Whether the means differ along directions in which the source hardly varies.

    Another population moves the mean as the rows themselves vary, by N(0, t Σ). Another instrument
    adds N(0, s I). Only where the columns are nearly collinear can the two be told apart.
    """
    if not 1 < source.shape[1] < len(source):
        return False
    variances, axes = np.linalg.eigh(np.cov(source.T))
    # Exact dependence, as among one column's categories, is no evidence.
    kept = variances > 1e-9 * variances[-1]
    gaps = ((target.mean(axis=0) - source.mean(axis=0)) @ axes)[kept]
    own = np.geomspace(1e-3, 10, 20)[:, None, None] * variances[kept]
    spread = own + variances.mean() * np.r_[0, np.geomspace(1e-6, 10, 30)][:, None]
    fits = -np.sum(np.log(spread) + gaps**2 / spread, axis=2) / 2
    return bool(kept.any() and fits.max() - fits[:, 0].max() > _OFFSET_EVIDENCE * kept.sum())


def baseline(findings: Findings) -> Blend:
    truth = findings.held_out_labels
    errors = [np.abs(found[:, 0] - truth).mean() + 1e-9 for found in findings.held_out.values()]
    weights = special.softmax(-_SHARPNESS * np.log(errors))
    return Blend(pruned(dict(zip(findings.held_out, weights, strict=True))))


def choose(findings: Findings, base: Blend, pretended: Sequence[rehearsal.Outcome]) -> Blend:
    """Aligning the domains is left out unless other sources bear it out: the quantity moves too.

    Under an offset, each model's level is wrong in its own way, so it goes halfway to the mean
    of all of theirs and the source's. A linear model's differences between rows are unharmed.
    """
    blend = base
    if sum(each.baseline - each.adapted for each in pretended) > 0:
        blend = rehearsal.reweighted(base, findings.rehearsals)
    if not findings.is_offset:
        return blend
    if max(blend.weights, key=blend.weights.__getitem__) == "linear":
        blend = Blend({"linear": 1.0})
    others = np.mean([0, *(findings.target[name].mean() for name in findings.held_out)])
    shift = (others - blend.mean(findings.target).mean(axis=0)) / 2
    return blend._replace(target=Calibration().shifted(shift))


def of_sources(findings: Findings) -> list[str]:
    """Warnings of sources that the others predict far worse than their own mean would."""
    return [
        f"the other sources predict {source} far worse than its own mean does, so its labels may "
        "mean something else; consider leaving it out"
        for source, (labels, found) in findings.rehearsals.items()
        if min(np.abs(x[:, 0] - labels).mean() for x in found.values()) > 2 * labels.std()
    ]


def widening(moved: float) -> float:
    return 1 + _GROWTH * moved


def estimate(source: Errors, moved: float) -> Estimate:
    """Of the MAE. Nothing in the rows shows how far the quantity itself has moved."""
    factors = widening(moved), 0.85, 1.15 + _MOST_GROWTH * moved
    return Estimate(*(source.mae * factor for factor in factors))


def in_words(error: Estimate, where: str = "on the target") -> str:
    value, low, high = error
    return (
        f"The mean absolute error {where} is probably about {value:.3g} ({low:.3g} to {high:.3g})."
    )


def label_free(
    findings: Findings, error: Estimate, pretended: Sequence[rehearsal.Outcome], name: str
) -> Verdict:
    """`name` is the baseline's."""
    outcome = f"Adapting is not known to help, so the predictions are those of {name}."
    if OWN in findings.held_out:
        outcome = f"The predictions blend {name} with others, by their errors on the source."
    if findings.is_offset:
        outcome = (
            "The target's readings are offset, as by another instrument, so the predictions' "
            "level has been corrected. Without labels, one can't tell by how much that helps."
        )
    if pretended:
        adapted, unadapted = np.mean([each[1:] for each in pretended], axis=0)
        outcome = (
            f"With {len(pretended)} of your sources as the target in turn, adapting erred by "
            f"{adapted:.3g}, against {unadapted:.3g} for {name}"
            f"{', which is therefore kept' * bool(adapted >= unadapted)}."
        )
    trust = "Trust this fairly well: the target's rows are like the source's."
    if findings.moved > 0.5:
        trust = (
            "Trust this and the intervals little: taken as a whole the rows differ, and the "
            "quantity may too. To be sure, label the rows that it asks for, and refine it."
        )
    helped = bool(pretended) and adapted < 0.95 * unadapted
    is_changed = findings.is_offset or pretended or OWN in findings.held_out
    kind = "helped" if helped else "unclear" if is_changed else "unadapted"
    return Verdict(bool(helped), kind, outcome, in_words(error), trust)  # type: ignore[arg-type]


def labelled(errors: Mapping[str, float], rows: int, error: Estimate, is_fair: bool) -> Verdict:
    """`errors` are on the labelled rows: `delivered`, `before` and `baseline`."""
    outcome = (
        f"The model has learned from your {rows:,} labelled row{'s' * (rows > 1)}. Its error on "
        f"them is {errors['delivered']:.3g}, each predicted without its own label, against "
        f"{errors['before']:.3g} before the labels."
    )
    trust = "This and the intervals rest on your labels"
    trust += "." if is_fair else ", and hold if the rows are a fair sample of the target."
    helped = errors["delivered"] < errors["baseline"]
    words = in_words(error, "on the other rows")
    return Verdict(helped, "helped" if helped else "unclear", outcome, words, trust)


def measured(own: np.ndarray, baseline: np.ndarray, name: str) -> str:
    """What labels show, given each row's error. It is a paired test, at about the 5% level."""
    gains = baseline - own
    outcome = "Adapting helped." if gains.mean() > 0 else "Adapting did harm."
    if abs(gains.mean()) <= max(2 * gains.std() / np.sqrt(len(gains)), 0.01 * baseline.mean()):
        outcome = "Adapting made no clear difference."
    return (
        f"{outcome} On {len(own):,} labelled target rows, the mean absolute error is "
        f"{own.mean():.3g}, and that of {name} {baseline.mean():.3g}."
    )
