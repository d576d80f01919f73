"""Lets the user's labelled target rows choose the model, and measure it."""

from typing import NamedTuple

import numpy as np

from jaxda.assess import verdict
from jaxda.assess.choice import Blend
from jaxda.assess.decisions import Aim
from jaxda.assess.estimate import Estimate, measure
from jaxda.assess.evidence import Evidence
from jaxda.assess.judgement import Judgement
from jaxda.assess.selection import Verdict
from jaxda.errors import InputError
from jaxda.predictor.member import Member
from jaxda.problem.outputs import Classes
from jaxda.problem.problem import Labelled


class Consulted(NamedTuple):
    """The winner, and each option's score."""

    blend: Blend
    accuracy: Estimate
    verdict: Verdict
    scores: dict[str, float]


def consult(
    data: Labelled, members: dict[str, Member], evidence: Evidence, judged: Judgement, aim: Aim
) -> Consulted:
    """Tries the label-free blend, the baseline and each candidate. The earlier wins a tie."""
    options = {"label-free": judged.final, "baseline": judged.baseline}
    options |= {name: judged.baseline._replace(weights={name: 1.0}) for name in members}
    found = {name: member.probabilities(data.rows, "target") for name, member in members.items()}
    outputs = {name: aim.output_for(x.on_target(evidence.target)) for name, x in options.items()}
    scores = {n: _score(aim, outputs[n], x.on_target(found), data) for n, x in options.items()}

    winner = max(scores, key=scores.__getitem__)
    right = outputs[winner].decide(options[winner].on_target(found)) == data.labels
    accuracy = measure(int(right.sum()), len(right))
    checked = verdict.Checked(len(right), scores[winner], scores["baseline"])
    adapts = winner in ("label-free", *evidence.adapted)
    words = verdict.validated(checked, adapts, accuracy, aim.metric)
    return Consulted(options[winner], accuracy, words, scores)


def _score(aim: Aim, output: Classes, probabilities: np.ndarray, data: Labelled) -> float:
    if aim.costs is not None and aim.metric == "accuracy":
        # Each row counts for its class's cost.
        costs = np.pad(aim.costs, (0, len(data.unseen)), constant_values=1)
        right = output.decide(probabilities) == data.labels
        return float(np.average(right, weights=costs[data.labels]))
    score = getattr(output.score(probabilities, data.labels, data.unseen), aim.metric)
    if score is None:
        raise InputError(f"data.validation needs rows of two classes to measure {aim.metric}")
    return score
