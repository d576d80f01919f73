"""What `results.json` says of a model on the target. Every choice has been made by now."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxda.assess import amounts, estimate, verdict
from jaxda.assess.choice import Blend
from jaxda.assess.estimate import Estimate
from jaxda.assess.evidence import OWN
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.calibration import Calibration
from jaxda.problem.outputs import Classes, Scores, shares
from jaxda.problem.problem import Labelled
from jaxda.problem.quantity import Errors, Output, Quantity
from jaxda.problem.refinement import widened

Json = dict[str, Any]


def on_target(
    results: Json,
    predictor: Predictor,
    candidates: Mapping[str, Member],
    target: Rows,
    probabilities: np.ndarray,
    scored: Labelled | None,
) -> Json:
    """The predicted shares, the scores, and the warnings with any that they give cause for."""
    output, model = predictor.output, predictor.model
    found, doubts = prefixed("target", None, output), []
    if isinstance(output, Classes):
        predicted = output.by_label(shares(output.decide(probabilities), len(output)))
        doubts = verdict.of_predictions(predicted, results.get("source_shares"), len(probabilities))
        found["predicted_shares"] = predicted
    if scored:
        if scored.rows is not target:
            probabilities = model.probabilities(scored.rows, "target")
        found |= prefixed(
            "target", output.score(probabilities, scored.labels, scored.unseen), output
        )
        doubts += verdict.of_unseen(scored.unseen)
    if "candidates" in results:
        found |= _comparison(results, predictor, candidates, scored, probabilities)
    return found | {"warnings": [*results["warnings"], *doubts]}


def label_free(frozen: Predictor, scored: Labelled | None) -> Json:
    """The model's score before it was refined."""
    main = frozen.output.main
    if not scored:
        return {f"label_free_target_{main}": None}
    found = frozen.model.probabilities(scored.rows, "target")
    return {f"label_free_target_{main}": frozen.output.metric(main, found, scored.labels)}


def estimates(
    found: Mapping[str, Estimate],
    results: Json,
    output: Output,
    candidates: Mapping[str, Member],
    target: Rows,
    on_target: np.ndarray,
) -> Json:
    """`found` has the main score, and perhaps the metric. The user's model's follows from it."""
    written: Json = {}
    main = output.main
    for metric in dict.fromkeys([main, results.get("metric", main), *found]):
        value, *bounds = found.get(metric, [None])
        infix = "" if metric == main else f"_{metric}"
        written |= {f"estimated_target_{metric}": value, f"estimated{infix}_range": bounds or None}
    if OWN in candidates:
        rows = split.affordable(target, 5000)
        own, ours = candidates[OWN].probabilities(target[rows], "target"), on_target[rows]
        if isinstance(output, Quantity):  # its errors are ours, and then its distance from us
            value, *bounds = np.hypot(found[main], output.errors(own, ours[:, 0]).mean()).tolist()
        else:
            value, *bounds = estimate.for_decisions(found[main], ours, own.argmax(axis=1))
        written |= {f"baseline_estimated_{main}": value, "baseline_estimated_range": bounds}
    return written


def baseline(
    results: Json, model: Ensemble, votes: Mapping[str, np.ndarray], otherwise: np.ndarray
) -> np.ndarray:
    """The probabilities of the model that the verdict compares with, if the run has one."""
    weights = results.get("baseline") or {"source_only": 1.0}
    if not weights.keys() <= votes.keys():
        return otherwise
    calibration = model.calibration.get("source", Calibration())
    return Blend(weights, target=calibration).on_target(votes)


def prefixed(domain: str, scores: Scores | Errors | None, output: Output) -> Json:
    return {f"{domain}_{name}": getattr(scores, name, None) for name in output.score_names}


def _comparison(
    results: Json,
    predictor: Predictor,
    candidates: Mapping[str, Member],
    scored: Labelled | None,
    on_scored: np.ndarray,
) -> Json:
    """The candidates and the baseline on the target's labels, or None for each without them."""
    output, metric = predictor.output, results.get("metric", predictor.output.main)
    votes, outcome, base = {}, None, None
    if scored and candidates:
        votes = {name: x.probabilities(scored.rows, "target") for name, x in candidates.items()}
        others = widened(baseline(results, predictor.model, votes, on_scored), len(output))
        base = output.score(others, scored.labels, scored.unseen)
        name, both = verdict.baseline_name(results.get("baseline", ())), (on_scored, others)
        if isinstance(output, Quantity):
            ours, theirs = (output.errors(each, scored.labels) for each in both)
            outcome = amounts.measured(ours, theirs, name)
        else:
            ours, theirs = (output.decide(each) == scored.labels for each in both)
            outcome = verdict.measured(ours, theirs, name)

    def score(name: str, of: str = output.main) -> float | None:
        if scored is None or name not in votes:
            return None
        return output.metric(of, widened(votes[name], len(output)), scored.labels)

    return {
        "measured_outcome": outcome,
        **prefixed("baseline_target", base, output),
        f"source_only_target_{output.main}": score("source_only"),
        f"source_only_target_{metric}": score("source_only", metric),
        "candidates": [
            x | {f"target_{output.main}": score(x["name"])} for x in results["candidates"]
        ],
    }
