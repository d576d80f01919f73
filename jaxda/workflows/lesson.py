"""Labelled target rows, and what is done before and after any model learns from them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.assess import verdict
from jaxda.data import keys, numeric_labels, split, typos
from jaxda.data.dataset import Rows
from jaxda.data.labels import class_numbers
from jaxda.errors import InputError
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Labelled
from jaxda.problem.quantity import Output, Quantity
from jaxda.problem.refinement import Layer, Sight
from jaxda.store import tensors
from jaxda.workflows import scoring, survey
from jaxda.workflows.deliver import Product

_log = logging.getLogger(__name__)
_SEEN = 3000
#: Times the spread of the labels, or of the source's. A lost decimal mark does that.
_WILD = 30


class Lesson(NamedTuple):
    """Labelled rows, encoded for the frozen model's output.

    Attributes:
        numbers: their places in the target, and −1 for a row from elsewhere.
        asked: which of them jaxda chose.
        origin: what `selected_by` says of them.
        skipped: some rows that were asked for have no label.
    """

    data: Labelled
    numbers: np.ndarray
    asked: np.ndarray
    origin: str
    skipped: bool = False

    @classmethod
    def of(
        cls,
        output: Output,
        rows: Rows,
        typed: np.ndarray,
        places: Sequence[str],
        numbers: np.ndarray,
        asked: np.ndarray,
        skipped: bool,
    ) -> Self:
        """From labels as people typed them, and where they did."""
        unseen: list[Any] = []
        if isinstance(output, Quantity):
            labels = output.encode(
                numeric_labels.checked(numeric_labels.parse(typed), places[0], output.unit)
            )
            kept = _plausible(labels, typed, places)
        else:
            labels, unseen = class_numbers(
                typos.correct(typed, output.labels, places), output.labels
            )
            kept = np.flatnonzero(labels >= 0)
        if not kept.size:
            raise InputError(f"{places[0]}: no label can be used")
        data = Labelled(split.select(rows, kept), labels[kept], tuple(unseen))
        origin = f"{len(kept):,} labelled target row{'s' * (len(kept) > 1)}"
        return cls(data, numbers[kept], asked[kept], origin, skipped)

    def warnings(self, product: Product) -> list[str]:
        """Of rows that the user chose, unless the results have a graver one."""
        is_whole = np.sum(self.numbers >= 0) == len(product.probabilities)
        if is_whole or self.asked.all():
            return []
        if any("no fair sample" in warning for warning in product.results["warnings"]):
            return []
        own, every = np.sum(~self.asked), len(self.asked)
        return [
            f"labels: {own:,} of the {every:,} rows are not from this run's sheets, so they may "
            "not be a fair sample, and the estimate may be off by more than its range"
        ]


class Setting(NamedTuple):
    """The frozen model, with all the candidates, and what it makes of the rows.

    Attributes:
        own, seen: of the labelled rows, and of a sample of the target.
        results: the earlier ones, less the warnings that labels supersede.
    """

    lesson: Lesson
    candidates: Mapping[str, Member]
    target: Rows
    frozen: Predictor
    model: Ensemble
    layer: Layer
    own: Sight
    seen: Sight
    results: dict[str, Any]

    @classmethod
    def of(
        cls, product: Product, lesson: Lesson, candidates: Mapping[str, Member], target: Rows
    ) -> Self:
        frozen = product.predictor.unrefined()
        model, layer = _joined(frozen.model, candidates), frozen.layer_for(target)
        seen = model.sight(split.select(target, split.affordable(target, _SEEN)), layer)
        parts = [model.sight(batch, layer) for batch in split.batches_of(lesson.data.rows)]
        own = Sight(*map(np.concatenate, zip(*parts, strict=True)))
        results = product.results
        kept = [x for x in results["warnings"] if not x.startswith(verdict.OF_A_MODEL)]
        value = results.get(f"estimated_target_{frozen.output.main}")
        before = None if value is None else [value, *results["estimated_range"]]
        results = {"label_free_estimate": before} | results | {"warnings": kept}
        return cls(lesson, candidates, target, frozen, model, layer, own, seen, results)

    def concluded(
        self,
        predictor: Predictor,
        on_target: np.ndarray,
        on_labelled: Mapping[str, float | None],
        scored: Labelled | None,
    ) -> Product:
        """Scores the refined model. `on_labelled` has each candidate's score on the lesson."""
        lesson, results, frozen = self.lesson, self.results, self.frozen
        if scored:
            taught = keys.locate(keys.row_keys(lesson.data.rows), keys.row_keys(scored.rows))
            if not (rest := scored.where(~np.isin(np.arange(len(scored.labels)), taught))):
                results["warnings"].append("labels: every scored row was learned from")
            scored = rest or scored
        if scored and lesson.data.unseen:
            scored = scored.among(frozen.labels, predictor.labels)
        results["selected_by"] = f"{lesson.origin} ({results.get('metric', frozen.output.main)})"
        results["labelled_rows"] = len(lesson.numbers)
        if "candidates" in results:
            each = results["candidates"]
            results["candidates"] = [
                x | {"validation_score": on_labelled.get(x["name"])} for x in each
            ]
        results |= scoring.on_target(
            results, predictor, self.candidates, self.target, on_target, scored
        )
        results |= scoring.label_free(frozen, scored)
        found = (
            survey.of_rows(predictor, self.target, on_target)[0] if predictor.reference else None
        )
        return Product(predictor, results, on_target, found, lesson.numbers).with_standing()


def _plausible(amounts: np.ndarray, typed: np.ndarray, places: Sequence[str]) -> np.ndarray:
    """The rows whose standardised labels are numbers, and not wildly far from the others."""
    is_wild = ~np.isfinite(amounts)
    if not is_wild.all():
        low, middle, high = np.quantile(amounts[~is_wild], [0.1, 0.5, 0.9])
        is_wild |= np.abs(amounts - middle) > _WILD * max(high - low, 1)
    for at in np.flatnonzero(is_wild)[:5]:
        cause = "far from all the others" if np.isfinite(amounts[at]) else "no number"
        _log.warning("labels: %s: %r is %s, and is left out", places[at], typed[at], cause)
    if is_wild.sum() > 5:
        _log.warning("labels: so are %d more", is_wild.sum() - 5)
    if not is_wild.all() and abs(middle) > _WILD:
        message = "labels: %s: they are far from all the source's; see that they are in its unit"
        _log.warning(message, places[0])
    return np.flatnonzero(~is_wild)


def _joined(model: Ensemble, candidates: Mapping[str, Member]) -> Ensemble:
    """With the candidates that it left out, at no weight, since labels may speak for them."""

    def identity(member: Member) -> str:
        return tensors.digest({"own": member.variables, "scaler": member.scaler.statistics})

    known = {*map(identity, model.members)}
    others = [member for member in candidates.values() if identity(member) not in known]
    count = len(model.members)
    weights = (*(model.weights or [1 / count] * count), *[0.0] * len(others))
    members, networks = (*model.members, *others), model.networks or count
    return dataclasses.replace(model, members=members, weights=weights, networks=networks)
