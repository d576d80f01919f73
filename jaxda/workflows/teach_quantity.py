"""`teach`, for a quantity."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from jaxda.assess import amounts, residuals
from jaxda.assess.estimate import Estimate
from jaxda.data.dataset import Rows
from jaxda.predictor.member import Member
from jaxda.problem.problem import Labelled
from jaxda.problem.quantity import Quantity
from jaxda.workflows import scoring
from jaxda.workflows.deliver import Product
from jaxda.workflows.lesson import Lesson, Setting

#: A little over 90%, since the rows that set the intervals also chose the correction's settings.
_COVERAGE = 0.915
#: Fewer rows can raise the estimate, but neither lower it nor narrow its range.
_FEW = 10


def teach_quantity(
    product: Product,
    lesson: Lesson,
    candidates: Mapping[str, Member],
    target: Rows,
    scored: Labelled | None,
) -> Product:
    setting, truth = Setting.of(product, lesson, candidates, target), lesson.data.labels
    frozen, results = setting.frozen, setting.results
    output = frozen.output
    assert isinstance(output, Quantity)
    if output.floor is not None and truth.min() < output.floor - 1e-4:
        output = dataclasses.replace(output, floor=None)
    refinement, unseen = residuals.fit(setting.own, truth, setting.seen, output, setting.layer)
    model = dataclasses.replace(setting.model, refinement=refinement)
    found = model.probabilities(target, "target")

    # The errors' sizes went by the frozen predictions, so the knots move with the correction.
    before = setting.seen.blended[:, 0]
    after = refinement(setting.seen.in_float64())[:, 0]
    ranks = np.searchsorted(np.sort(before), output.knots) / len(before)
    moved = dataclasses.replace(output, knots=tuple(np.quantile(after, ranks).tolist()))
    output = moved.holding(unseen, truth, _COVERAGE)
    others = np.delete(found, lesson.numbers[lesson.numbers >= 0], axis=0)
    margins = output.margin(unseen), output.margin(others if len(others) else found)
    error = residuals.measure(output.errors(unseen, truth), *margins)
    if len(truth) < _FEW:
        value, low, high = results["label_free_estimate"] or (error.value, 0.0, 10 * error.high)
        error = Estimate(max(value, error.value), min(low, error.low), max(high, error.high))

    predictor = dataclasses.replace(frozen, output=output, model=model)
    on_own = {name: x.probabilities(lesson.data.rows, "target") for name, x in candidates.items()}
    compared = {
        "delivered": unseen,
        "before": setting.own.blended,
        "baseline": scoring.baseline(results, model, on_own, setting.own.blended),
    }
    errors = {
        name: float(output.errors(x, truth).mean()) for name, x in (compared | on_own).items()
    }
    words = amounts.labelled(errors, len(truth), error, bool(lesson.asked.all()))
    results |= {"verdict": words._asdict(), "validation_mae": errors["delivered"]}
    results |= scoring.estimates({"mae": error}, results, output, candidates, target, found)
    return setting.concluded(predictor, found, errors, scored)
