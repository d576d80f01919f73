"""What changed between two files, and which rows of the later one are unlike any class."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.assess import shifts, unfamiliar
from jaxda.assess.shifts import Shift
from jaxda.assess.unfamiliar import Unfamiliar
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain
from jaxda.data.tables.encoder import TableEncoder
from jaxda.predictor.member import Ensemble
from jaxda.predictor.outside import limits_of
from jaxda.predictor.predictor import Predictor
from jaxda.problem.atlas import Atlas
from jaxda.problem.reference import Reference, Standing
from jaxda.problem.refinement import Layer
from jaxda.problem.summary import SUMMARISED, Summary, are_timelike
from jaxda.problem.task import Task

_RANKED, _LISTED = 50_000, 100
_FEWEST = 40
_SHUFFLED_COLUMNS, _SHUFFLED_ROWS = 200, 8192


class Seen(NamedTuple):
    """Some of a file's rows at random, by their numbers, and where the model places them."""

    numbers: np.ndarray
    place: np.ndarray

    @classmethod
    def of(cls, model: Ensemble, rows: Rows, layer: Layer, domain: Domain, most: int) -> "Seen":
        numbers = split.affordable(rows, most)
        return cls(numbers, model.place(split.select(rows, numbers), layer, domain))


class Survey(NamedTuple):
    """`unfamiliar` is of the rows whose numbers are `ranked`."""

    shifts: list[Shift]
    unfamiliar: Unfamiliar | None
    ranked: np.ndarray

    def as_json(self) -> dict[str, Any]:
        return {
            "shifts": [shift._asdict() for shift in self.shifts[:_LISTED]],
            "unfamiliar_share": self.unfamiliar and self.unfamiliar.share,
        }

    def standing(self, confidence: float) -> Standing:
        if not self.unfamiliar:
            return Standing(confidence)
        return Standing(confidence, self.unfamiliar.share, self.unfamiliar.overlooked)

    def warnings(self) -> list[str]:
        # A change of unit has been named as the file was read.
        faults = [x for x in self.shifts if x.is_fault and x.kind != "unit"]
        found = [f"column {shift.column!r}: {shift.advice}" for shift in faults[:5]]
        if self.unfamiliar and self.unfamiliar.share > unfamiliar.NOTICED:
            found.append(
                f"unfamiliar rows: about {self.unfamiliar.share:.0%} of the target is unlike any "
                "source class. Those rows may be of new classes, which the model always gets "
                "wrong, or of known ones that have moved far; only labels can tell"
            )
        return found


def of_run(predictor: Predictor, task: Task, probabilities: np.ndarray) -> tuple[Survey, Reference]:
    """Compares the target with the source. The reference's standing has no accuracy yet."""
    model, source, target = predictor.model, task.problem.source, task.problem.target
    layer = predictor.layer_for(target)
    seen = Seen.of(model, target, layer, "target", _RANKED)
    after = task.summaries.get("target") or summarise(predictor, target, seen)
    before, atlas = None, None
    if source:
        own = Seen.of(model, source.rows, layer, "source", SUMMARISED)
        before = task.summaries.get("source") or summarise(predictor, source.rows, own, after)
        if len(own.numbers) >= _FEWEST and predictor.labels:
            atlas = unfamiliar.chart(own.place, source.labels[own.numbers])
    importance = _importance(
        predictor, *((source.rows, "source") if source else (target, "target"))
    )
    limits = limits_of([x for x in (before, after) if x], predictor.inputs.encoder)
    found = rank(atlas, seen, probabilities)
    if before:
        names = "the source", "the target"
        found = compare(found, predictor, (before, after), importance, names, task.target_ids)
    standing = found.standing(confidence(predictor, probabilities))
    return found, Reference(before, after, importance, limits, layer, atlas, standing)


def of_rows(predictor: Predictor, rows: Rows, probabilities: np.ndarray) -> tuple[Survey, Seen]:
    """Ranks any rows by a model's reference, and compares no columns."""
    assert predictor.reference is not None
    seen = Seen.of(predictor.model, rows, predictor.reference.layer, "target", _RANKED)
    return rank(predictor.reference.atlas, seen, probabilities), seen


def rank(atlas: Atlas | None, seen: Seen, probabilities: np.ndarray) -> Survey:
    found = atlas and unfamiliar.find(atlas, seen.place, probabilities[seen.numbers])
    return Survey([], found, seen.numbers)


def compare(
    found: Survey,
    predictor: Predictor,
    summaries: tuple[Summary, Summary],
    importance: np.ndarray,
    names: shifts.Names,
    ids: np.ndarray | None,
) -> Survey:
    """`found`, with the shifts. `ids` are the later file's."""
    encoder = predictor.inputs.encoder
    if isinstance(encoder, TableEncoder):
        by_name = dict(zip(predictor.inputs.column_names, importance, strict=True))
        timelike = [column.name for column in encoder.columns if are_timelike(column)]
        return found._replace(shifts=shifts.compare(*summaries, by_name, names, timelike))
    if encoder.kind == "matrix":
        # The last columns may be the user's model's output, which only follows the others.
        own = len(importance) - predictor.inputs.score_features
        changed = shifts.compare(*summaries, importance, names)
        return found._replace(shifts=[shift for shift in changed if int(shift.column) < own])
    strangest = found.ranked[np.argsort(-found.unfamiliar.scores) if found.unfamiliar else ...][:5]
    examples = (strangest if ids is None else ids[strangest]).tolist()
    return found._replace(shifts=shifts.of_images(*summaries, examples))


def summarise(predictor: Predictor, rows: Rows, seen: Seen, like: Summary | None = None) -> Summary:
    """Of a matrix, or of images' features, and in the same way as `like`."""
    if predictor.inputs.encoder.kind != "matrix":
        return Summary.of_matrix(seen.place[split.sample(len(seen.place), SUMMARISED)], False)
    by_presence = like.by_presence if like else sparse.issparse(rows)
    some = rows[split.affordable(rows, SUMMARISED)]
    if window := getattr(predictor.inputs.encoder, "window", None):
        # Its columns are the channels. The steps of one window are no independent rows.
        channels = Summary.of_matrix(some.reshape(-1, window[1])[:: 1 + some.size // 10**6], False)
        return dataclasses.replace(channels, rows=len(some))
    return Summary.of_matrix(some, by_presence)


def confidence(predictor: Predictor, probabilities: np.ndarray) -> float:
    if not predictor.labels:  # a quantity has none
        return 1.0
    decided = predictor.output.decide(probabilities)
    return float(probabilities[np.arange(len(decided)), decided].mean())


def _importance(predictor: Predictor, rows: Rows, domain: Any) -> np.ndarray:
    """How far the probabilities move when each column is shuffled, as a share of the sum."""
    encoder, model = predictor.inputs.encoder, predictor.model
    if encoder.kind not in ("table", "matrix"):
        return np.ones(1)
    owners = predictor.inputs.owners
    if (count := owners.max() + 1) > _SHUFFLED_COLUMNS:
        sample = rows[split.affordable(rows, 1000)]
        found = np.bincount(owners, _association(sample, model.probabilities(sample, domain)))
    else:
        sample = rows[split.affordable(rows, min(_SHUFFLED_ROWS // count, 500))]
        change = sample[np.random.default_rng(0).permutation(sample.shape[0])] - sample
        trials = [sample + change * (owners == column) for column in range(-1, count)]
        each = np.split(model.probabilities(split.stacked(trials), domain), len(trials))
        found = np.abs(each[1:] - each[0]).mean(axis=(1, 2))
    return (found / (found.sum() or math.inf)).astype(np.float32)


def _association(rows: Any, probabilities: np.ndarray) -> np.ndarray:
    """Where columns are too many to shuffle: each one's squared correlation with the output."""
    centred = probabilities - probabilities.mean(axis=0)
    variances = (rows * rows).mean(axis=0, dtype=float) - rows.mean(axis=0, dtype=float) ** 2
    covariances = np.sum((rows.T @ centred) ** 2, axis=1)
    return covariances / np.where(variances > 1e-12 * variances.max(), variances, np.inf)
