"""What `results.json` says of a model on the target. Every choice has been made by now."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxda.assess import estimate, verdict
from jaxda.assess.choice import Blend
from jaxda.assess.estimate import Estimate
from jaxda.assess.evidence import OWN
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.calibration import Calibration
from jaxda.problem.outputs import Scores, shares
from jaxda.problem.problem import Labelled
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
    predicted = output.by_label(shares(output.decide(probabilities), len(output)))
    doubts = verdict.of_predictions(predicted, results.get("source_shares"), len(probabilities))
    found: Json = {"predicted_shares": predicted, **prefixed("target", None)}
    if scored:
        if scored.rows is not target:
            probabilities = model.probabilities(scored.rows, "target")
        found |= prefixed("target", output.score(probabilities, scored.labels, scored.unseen))
        doubts += verdict.of_unseen(scored.unseen)
    if "candidates" in results:
        found |= _comparison(results, predictor, candidates, scored, probabilities)
    return found | {"warnings": [*results["warnings"], *doubts]}


def label_free(frozen: Predictor, scored: Labelled | None) -> Json:
    """The model's accuracy before it was refined."""
    if not scored:
        return {"label_free_target_accuracy": None}
    found = frozen.model.probabilities(scored.rows, "target")
    return {"label_free_target_accuracy": frozen.output.metric("accuracy", found, scored.labels)}


def estimates(
    found: Mapping[str, Estimate],
    results: Json,
    candidates: Mapping[str, Member],
    target: Rows,
    probabilities: np.ndarray,
) -> Json:
    """`found` has the accuracy, and perhaps the metric. The user's own model's follows from it."""
    written: Json = {}
    for metric in {"accuracy", results.get("metric", "accuracy"), *found}:
        value, *bounds = found.get(metric, [None])
        infix = "" if metric == "accuracy" else f"_{metric}"
        written |= {f"estimated_target_{metric}": value, f"estimated{infix}_range": bounds or None}
    if OWN in candidates:
        rows = split.affordable(target, 5000)
        given = candidates[OWN].probabilities(target[rows], "target").argmax(axis=1)
        value, *bounds = estimate.for_decisions(found["accuracy"], probabilities[rows], given)
        written |= {"baseline_estimated_accuracy": value, "baseline_estimated_range": bounds}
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


def prefixed(domain: str, scores: Scores | None) -> Json:
    return {f"{domain}_{name}": getattr(scores, name, None) for name in Scores._fields}


def _comparison(
    results: Json,
    predictor: Predictor,
    candidates: Mapping[str, Member],
    scored: Labelled | None,
    on_scored: np.ndarray,
) -> Json:
    """The candidates and the baseline on the target's labels, or None for each without them."""
    output, metric = predictor.output, results.get("metric", "accuracy")
    votes, outcome, base = {}, None, None
    if scored and candidates:
        votes = {name: x.probabilities(scored.rows, "target") for name, x in candidates.items()}
        others = widened(baseline(results, predictor.model, votes, on_scored), len(output))
        base = output.score(others, scored.labels, scored.unseen)
        ours, theirs = (output.decide(each) == scored.labels for each in (on_scored, others))
        outcome = verdict.measured(ours, theirs, verdict.baseline_name(results.get("baseline", ())))

    def score(name: str, of: str = "accuracy") -> float | None:
        if scored is None or name not in votes:
            return None
        return output.metric(of, widened(votes[name], len(output)), scored.labels)

    return {
        "measured_outcome": outcome,
        **prefixed("baseline_target", base),
        "source_only_target_accuracy": score("source_only"),
        f"source_only_target_{metric}": score("source_only", metric),
        "candidates": [x | {"target_accuracy": score(x["name"])} for x in results["candidates"]],
    }
