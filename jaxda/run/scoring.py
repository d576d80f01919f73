"""Scores a trained model. Every choice has been made by now, so target labels may be looked at."""

import dataclasses
import importlib.metadata
import platform
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import jax
import numpy as np

import jaxda
from jaxda.config.methods import aim_of, decides
from jaxda.config.schema import Config
from jaxda.data import keys, split
from jaxda.data.dataset import Rows
from jaxda.ensemble.blend import widened
from jaxda.ensemble.member import Member
from jaxda.learners.base import on_source, source_scores
from jaxda.monitor.drift import unseen_classes
from jaxda.monitor.novelty import Novelty
from jaxda.predictor.predictor import Predictor
from jaxda.problem.classes import Classes
from jaxda.problem.decisions import Aim, Model
from jaxda.problem.output import Output
from jaxda.problem.problem import Labelled, Problem
from jaxda.result import (
    NOTICED_NOVELTY,
    OWN_MODEL,
    SOURCE_ONLY,
    Estimate,
    Notice,
    Notices,
    Result,
    Scores,
    Selection,
    Shares,
    SourceScores,
    TargetScores,
    Training,
    notice,
)
from jaxda.run.task import Task
from jaxda.runtime import hosts

if TYPE_CHECKING:
    from jaxda.learners.base import Fitted

_ROWS = 5000
#: An estimate that unfamiliar rows lower this far is put in doubt.
_NOTICED_DISCOUNT = 0.05


def of_training(
    config: Config, task: Task, fitted: "Fitted", predictor: Predictor, *, group_size: int | None
) -> Result:
    """The learner's findings and the source's scores, which need no look at the target."""
    problem, output = task.problem, predictor.output
    versions = {"jaxda": jaxda.__version__, "python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
    training = Training(
        method=config.method["name"],
        model=config.model.name,
        steps=int(fitted.steps),
        seconds=fitted.seconds,
        group_size=group_size,
        versions=versions,
        device=jax.devices()[0].device_kind,
        devices=len(hosts.devices()),
    )
    source = _on_source(problem, predictor, fitted.result.source)
    warnings = task.warnings + fitted.result.data_warnings
    if source and not output.has_skill(source.scores):
        warnings += (_no_skill(config, output),)
    validation_score = None
    if data := problem.validation:
        outputs = predictor.model.probabilities(data.rows, "target")
        validation_score = output.metric(output.main, outputs, data.labels)
    return dataclasses.replace(
        fitted.result,
        task=output.task,
        training=training,
        selected_by=fitted.selected_by,
        findings=task.findings,
        overlap=task.overlap,
        source=source,
        source_shares=output.priors(problem.source.labels) if problem.source else None,
        source_weights=_source_weights(problem),
        validation_score=validation_score,
        data_warnings=warnings,
    )


def on_target(
    result: Result,
    predictor: Predictor,
    candidates: Mapping[str, Member],
    *,
    aim: Aim,
    target: Rows,
    outputs: np.ndarray,
    scored: Labelled | None,
    scored_on: Literal["target", "test"],
) -> Result:
    """With the predicted priors, and the scores if there are labels. `outputs` are the target's."""
    output = predictor.output
    predicted = output.priors(output.decide(outputs))
    result = dataclasses.replace(
        result.with_warnings(model=_of_predictions(predicted, result.source_shares, len(outputs))),
        decision=aim.decision(output) if isinstance(output, Classes) else None,
        predicted_shares=predicted,
        own_estimate=_own_estimate(result, output, candidates, target, outputs),
        target=None,
    )
    if scored is None:
        return result
    if scored.rows is not target:
        outputs = predictor.model.probabilities(scored.rows, "target")
    scores = TargetScores(scored_on, output.score(outputs, scored.labels, scored.unseen))
    selection = result.selection
    if selection:
        votes = {name: x.probabilities(scored.rows, "target") for name, x in candidates.items()}
        scores = _with_baseline(scores, selection, predictor, votes, outputs, scored, aim)
        selection = _with_candidates_scores(selection, output, votes, scored)
    result = result.with_warnings(model=unseen_classes(scored.unseen))
    return dataclasses.replace(result, target=scores, selection=selection)


def with_novelty(result: Result, novelty: Novelty) -> Result:
    """Rows that stand apart from every source class lower the estimate, and the trust in it."""
    result = dataclasses.replace(result, unfamiliar_share=novelty.share)
    if result.estimate:
        estimates = {**result.estimates, result.main: novelty.discounted(result.estimate)}
        result = dataclasses.replace(result, estimates=estimates)
    stand_apart = novelty.overlooked >= _NOTICED_DISCOUNT
    if stand_apart and result.verdict:
        first, *rest = result.verdict.trust
        doubts = [*first.arguments.get("doubts", ()), "rows_apart"]
        trust = notice("trust_little", doubts=doubts), *rest
        # They swell the class that they are taken for, which data.prevalence would not mend.
        others = tuple(each for each in result.model_warnings if each.code != "label_shift")
        verdict = dataclasses.replace(result.verdict, trust=trust)
        result = dataclasses.replace(result, verdict=verdict, model_warnings=others)
    if stand_apart or novelty.share > NOTICED_NOVELTY:
        return result.with_warnings(model=(notice("unfamiliar_rows", share=novelty.share),))
    return result


def with_label_free(result: Result, frozen: Predictor, scored: Labelled | None) -> Result:
    """With the main score of a refined model as it was before, on the same rows."""
    if not (scored and result.target):
        return result
    outputs = frozen.model.probabilities(scored.rows, "target")
    score = frozen.output.metric(result.main, outputs, scored.labels)
    return dataclasses.replace(result, target=dataclasses.replace(result.target, label_free=score))


def not_learned_from(scored: Labelled | None, learned: Rows) -> tuple[Labelled | None, Notices]:
    """The scored rows that are not among these. If none is left, a notice says so."""
    if scored is None:
        return None, ()
    found = keys.locate(keys.row_keys(learned), keys.row_keys(scored.rows))
    if rest := scored.where(~np.isin(np.arange(len(scored.labels)), found)):
        return rest, ()
    return None, (notice("all_learned_from"),)


def _on_source(
    problem: Problem, predictor: Predictor, cross_validated: SourceScores | None
) -> SourceScores | None:
    """On the best evidence that there is."""
    if problem.source is None:
        return None
    if problem.holdout:
        scores = _source_score(predictor, problem.holdout)
        return source_scores("held-out rows", scores, len(problem.holdout.labels))
    if cross_validated:
        return cross_validated
    trained_on = problem.source.at_most(split.MAX_HELD_OUT)
    return SourceScores("training rows", _source_score(predictor, trained_on))


def _source_score(predictor: Predictor, data: Labelled) -> Scores:
    if data.domains is not None and len(predictor.members) == 1:
        outputs = on_source(predictor.members[0], data)
    else:
        outputs = predictor.model.probabilities(data.rows, "source")
    return predictor.output.score(outputs, data.labels, data.unseen)


def _source_weights(problem: Problem) -> Shares | None:
    if problem.source is None or problem.source.domains is None:
        return None
    names = problem.source_names
    totals = np.bincount(problem.source.domains, problem.source.weights, len(names))
    return dict(zip(names, (totals / totals.sum()).tolist(), strict=True))


def _no_skill(config: Config, output: Output) -> Notice:
    if config.data.task == "regression":
        return notice("no_better_than_mean")
    if aim_of(config, output).rule != "accuracy":
        return notice("no_better_than_chance")
    if decides(config.method["name"]):
        return notice("no_better_than_one_class", setting='method.metric = "balanced_accuracy"')
    return notice("no_better_than_one_class", setting='train.class_weight = "balanced"')


def _of_predictions(predicted: Shares | None, source: Shares | None, rows: int) -> Notices:
    """A warning, if the predicted priors give cause for one."""
    if not predicted:
        return ()
    commonest = max(predicted, key=predicted.__getitem__)
    if predicted[commonest] == 1 and rows >= 20:
        return (notice("one_prediction", label=commonest),)
    # A rare class is seldom the likeliest, wherever the rows come from.
    common = {c: x for c, x in (source or {}).items() if x * len(predicted) > 0.5 and x * rows > 20}
    if absent := [c for c, expected in common.items() if predicted[c] < expected / 10]:
        return (notice("absent_classes", labels=absent),)
    return ()


def _own_estimate(
    result: Result,
    output: Output,
    candidates: Mapping[str, Member],
    target: Rows,
    outputs: np.ndarray,
) -> Estimate | None:
    """The main score of the user's own model, which follows from the delivered one's."""
    if OWN_MODEL not in candidates or result.estimate is None:
        return result.own_estimate
    rows = split.affordable(target, _ROWS)
    own = candidates[OWN_MODEL].probabilities(target[rows], "target")
    return output.estimate_for(own, outputs[rows], result.estimate)


def _with_baseline(
    scores: TargetScores,
    selection: Selection,
    predictor: Predictor,
    votes: Mapping[str, np.ndarray],
    outputs: np.ndarray,
    scored: Labelled,
    aim: Aim,
) -> TargetScores:
    """`votes` are the candidates' outputs for the scored rows, and `outputs` the model's."""
    output, truth = predictor.output, scored.labels
    if SOURCE_ONLY in votes:
        network = widened(votes[SOURCE_ONLY], len(output))
        by_metric = {x: output.metric(x, network, truth) for x in (output.main, aim.metric)}
        scores = dataclasses.replace(scores, source_only=by_metric)
    others = predictor.model.baseline(selection.baseline, votes)
    if others is None:
        return scores
    model, baseline = Model(output, outputs), Model(output, widened(others, len(output)))
    if isinstance(output, Classes) and not np.allclose(baseline.outputs, outputs, atol=1e-5):
        # A threshold that suits one model's probabilities would be unfair to another's.
        baseline = baseline._replace(output=aim.with_decisions(output, baseline.outputs))
    scores = dataclasses.replace(
        scores, baseline=baseline.output.score(baseline.outputs, truth, scored.unseen)
    )
    own, other = (aim.score(*each, truth) for each in (model, baseline))
    if own is None or other is None:  # as AUROC is, where the rows are of one class
        return scores
    outcome = Notice(f"measured_{aim.compare(model, baseline, truth)}")
    figures = notice("measured_scores", rows=len(truth), metric=aim.metric, own=own, other=other)
    return dataclasses.replace(scores, comparison=(outcome, figures))


def _with_candidates_scores(
    selection: Selection, output: Output, votes: Mapping[str, np.ndarray], scored: Labelled
) -> Selection:
    scores = {
        name: output.metric(output.main, widened(outputs, len(output)), scored.labels)
        for name, outputs in votes.items()
    }
    candidates = [
        dataclasses.replace(x, target_score=scores.get(x.name)) for x in selection.candidates
    ]
    return dataclasses.replace(selection, candidates=tuple(candidates))
