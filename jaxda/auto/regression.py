"""`auto`'s judge for regression."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxda.auto import domains, geometry, own, regression_portfolio, regression_weights
from jaxda.auto.evidence import Evidence, Ruling
from jaxda.auto.portfolio import Candidate
from jaxda.auto.rule import Rule
from jaxda.config.schema import Config
from jaxda.ensemble.blend import Blend, Calibration, pruned
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.problem.error_model import ErrorModel
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.regression import Regression
from jaxda.result import OWN_MODEL, Estimate, HeldOutSource, Notice, Verdict, notice

#: In units of its noise, the distance at which the rows have moved as likely as not.
_TOLERANCE = 2.8
#: Where the rows have moved, the error is expected to grow by the first share, and may by the last.
_GROWTH = 0.5
_MOST_GROWTH = 2.5
#: The log of the factor that the MAE may be off by: on like rows, and when measured on one row.
_LIKE_ROWS = 0.15
_ONE_ROW = 1.6
#: The log likelihood ratio, for each column, from which an offset is believed.
_OFFSET_EVIDENCE = 2.0
_OWN_ALONE = Blend({OWN_MODEL: 1.0})


class CovariateShift(NamedTuple):
    """How the target's rows differ from the source's.

    Attributes:
        moved: how sure it is, from 0 to 1, that they do.
        is_offset: they differ in a way that no choice of source rows could.
    """

    moved: float
    is_offset: bool


class RegressionJudge:
    """A `Judge` that adapts only where other sources, or an instrument's offset, call for it."""

    is_halved = False

    def __init__(self, config: Config, problem: Problem, rule: Rule) -> None:
        if config.data.prevalence:
            raise InputError("data.prevalence is for classes")
        self._config = config
        self._problem = problem

    def portfolio(self, first: Member, geometry: Any) -> list[Candidate]:
        return regression_portfolio.plain(self._config, self._problem)

    def rehearsed(self, candidates: list[Candidate], geometry: Any) -> list[Candidate]:
        return []

    def further(self, first: Member, evidence: Evidence) -> list[Candidate]:
        config, problem = self._config, self._problem
        if regression_portfolio.continues_first(config, problem):
            return regression_portfolio.continuations(first)
        found = regression_portfolio.longer(config, problem, evidence)
        assert problem.source is not None
        if evidence.geometry.is_offset or problem.source.domains is not None:
            found += regression_portfolio.adapted(problem)
        return found

    def measure(self, source: Labelled, target: Any) -> CovariateShift:
        rows = source.rows
        # A network's features, or words, have no instrument behind them.
        are_readings = self._problem.kind in ("table", "vectors") and isinstance(rows, np.ndarray)
        return CovariateShift(
            moved=geometry.differ(rows, target, _TOLERANCE, groups=source.groups),
            is_offset=are_readings and is_offset(np.asarray(rows, float), target.astype(float)),
        )

    def rule(self, evidence: Evidence) -> Ruling:
        output = self._problem.output
        assert isinstance(output, Regression)
        base = _baseline(evidence)
        held_out, truth = base.mean(evidence.held_out), evidence.held_out_labels
        output = output.with_intervals(held_out, truth)
        sources = domains.scores(base, base, evidence.domains, output)
        blend = _choose(evidence, base, sources)
        on_target = blend.on_target(evidence.target)

        assert evidence.rows is not None
        unseen, target = evidence.rows
        error_model = ErrorModel.fit(
            unseen.rows, held_out, truth, groups=unseen.groups, seed=self._config.seed
        )
        if error_model:
            held_out = error_model.appended(unseen.rows, held_out)
            on_target = error_model.appended(target, on_target)
        source = output.score(held_out, truth)
        stretch, factors = _growth(output, held_out, on_target, moved=evidence.geometry.moved)
        return Ruling(
            blend=blend,
            output=output.stretched(stretch),
            error_model=error_model,
            baseline=_OWN_ALONE if OWN_MODEL in evidence.held_out else base,
            source=source,
            estimates={"mae": Estimate(*(source.mae * factor for factor in factors))},
            verdict=_verdict(evidence, blend, sources, output),
            signals=_signals(evidence, output),
            held_out_sources=sources,
            veto=notice("label_may_have_moved"),
            data_warnings=tuple(_of_sources(evidence)),
        )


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
    by_population = np.geomspace(1e-3, 10, 20)[:, None, None] * variances[kept]
    by_instrument = variances.mean() * np.r_[0, np.geomspace(1e-6, 10, 30)][:, None]
    spread = by_population + by_instrument
    log_likelihoods = -np.sum(np.log(spread) + gaps**2 / spread, axis=2) / 2
    log_ratio = log_likelihoods.max() - log_likelihoods[:, 0].max()
    return bool(kept.any() and log_ratio > _OFFSET_EVIDENCE * kept.sum())


def _growth(
    output: Regression, held_out: np.ndarray, on_target: np.ndarray, *, moved: float
) -> tuple[float, Estimate]:
    """What multiplies the source's intervals, and its MAE, on the target.

    Nothing in the rows shows how far the label itself has moved, so a share is added for that. The
    rows may show that they are harder ones, which counts towards the share.
    """
    harder = max(output.margin(on_target).mean() / output.margin(held_out).mean(), 1)
    stretch = max((1 + _GROWTH * moved) / harder, 1)
    # On a log scale, the errors of larger labels are larger too.
    wider = output.widths(on_target).mean() / output.widths(held_out).mean()
    doubt = np.exp(max(_LIKE_ROWS, _ONE_ROW / np.sqrt(len(held_out))))
    most = (doubt + _MOST_GROWTH * moved) * max(wider / min(harder, 1 + _GROWTH * moved), 1)
    return float(stretch), Estimate(
        float(stretch * wider), float(min(wider, 1) / doubt), float(most)
    )


def _baseline(evidence: Evidence) -> Blend:
    held_out = np.hstack([*evidence.held_out.values()])
    target = np.hstack([evidence.target[name] for name in evidence.held_out])
    weights = regression_weights.weights(held_out, evidence.held_out_labels, target)
    blend = Blend(pruned(dict(zip(evidence.held_out, weights, strict=True))))
    if OWN_MODEL not in evidence.held_out:
        return blend
    outputs = evidence.held_out[OWN_MODEL], blend.mean(evidence.held_out)
    return blend if own.errs_more(*outputs, evidence.held_out_labels) else _OWN_ALONE


def _choose(evidence: Evidence, base: Blend, sources: Sequence[HeldOutSource]) -> Blend:
    """Aligning the domains is left out unless other sources bear it out: the label moves too.

    Under an offset, each model's level is wrong in its own way, so it goes halfway to the mean
    of all of theirs and the source's.
    """
    blend = base
    if sum(each.baseline - each.adapted for each in sources) > 0:
        blend = domains.reweighted(base, evidence.domains)
    if not evidence.geometry.is_offset or blend == _OWN_ALONE:
        return blend
    levels = [0, *(evidence.target[name].mean() for name in evidence.held_out)]
    shift = (np.mean(levels) - blend.mean(evidence.target).mean(axis=0)) / 2
    return blend._replace(target=Calibration().shifted(shift))


def _verdict(
    evidence: Evidence, blend: Blend, sources: Sequence[HeldOutSource], output: Regression
) -> Verdict:
    kind: Literal["helped", "unclear", "unadapted"] = "unclear"
    outcome = []
    if blend == _OWN_ALONE:
        kind = "unadapted"
        outcome.append(notice("own_model_kept"))
    elif OWN_MODEL in evidence.held_out:
        outcome.append(_outdone(evidence, blend, output))
    elif sources:
        errors = domains.mean_scores(sources)
        is_better = errors["adapted"] < errors["unadapted"]
        if is_better:
            outcome.append(notice("sources_error", **errors))
        else:
            outcome.append(notice("sources_error_kept", **errors))
        if errors["adapted"] < 0.95 * errors["unadapted"]:
            kind = "helped"
    if blend.target != Calibration():
        outcome.append(notice("offset_corrected"))
    if not outcome:
        kind = "unadapted"
        outcome.append(notice("unadapted"))
    trust = (
        notice("trust_moved_rows") if evidence.geometry.moved > 0.5 else notice("trust_like_rows")
    )
    return Verdict(kind, tuple(outcome), (), (trust,))


def _outdone(evidence: Evidence, blend: Blend, output: Regression) -> Notice:
    """Other sources may have given weight to adapted candidates, which have no folds."""
    weight = blend.weights.get(OWN_MODEL, 0.0)
    if not blend.weights.keys() <= evidence.held_out.keys():
        return notice("own_model_weight", weight=weight)
    alone, blended = (
        output.metric("mae", each.mean(evidence.held_out), evidence.held_out_labels)
        for each in (_OWN_ALONE, blend)
    )
    return notice("own_model_outdone", weight=weight, metric="mae", own=alone, blended=blended)


def _signals(evidence: Evidence, output: Regression) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {name: {} for name in evidence.target}
    for name, held_out in evidence.held_out.items():
        errors = output.errors(held_out, evidence.held_out_labels)
        found[name]["source_error"] = float(errors.mean())
    for name, on_target in evidence.target.items():
        found[name]["mean_prediction"] = float(output.decide(on_target).mean())
    return found


def _of_sources(evidence: Evidence) -> Iterator[Notice]:
    """Warnings of sources that the others predict far worse than their own mean would."""
    for name, (labels, outputs) in evidence.domains.items():
        least = min(np.abs(found[:, 0] - labels).mean() for found in outputs.values())
        if least > 2 * labels.std():
            yield notice("source_below_mean", name=name)
