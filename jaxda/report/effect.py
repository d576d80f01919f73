"""What LDC's corrections did to the target's predictions."""

import numpy as np

from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Labelled, Problem
from jaxda.report.responses import is_costly, sample
from jaxda.report.verdict import Effect
from jaxda.result import Result

_SCORED_ROWS, _SCORED_PHOTOS = 5000, 64


def effect_of_corrections(
    result: Result, predictor: Predictor, problem: Problem, scored: Labelled | None
) -> Effect | None:
    """None unless the model is a corrected classifier, of which nothing else gives a verdict."""
    corrected = predictor.members[0]
    if result.verdict or not (corrected.corrections and predictor.labels):
        return None
    if scored is None:
        rows, labels = sample(problem).rows["target"], None
    else:
        most = _SCORED_PHOTOS if is_costly(problem.target) else _SCORED_ROWS
        rows, labels, *_ = scored.at_most(most)
    was, now = (
        member.probabilities(rows, "target").argmax(axis=1)
        for member in (corrected.unadapted(), corrected)
    )
    changed = float(np.mean(was != now))
    return Effect(changed) if labels is None else Effect(changed, was == labels, now == labels)
