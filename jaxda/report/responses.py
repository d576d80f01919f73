"""A sample of each domain, and what every layer of a network makes of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain
from jaxda.data.split import stacked
from jaxda.ensemble.member import Member
from jaxda.models.layers import RESERVED, Layers
from jaxda.problem.problem import Problem
from jaxda.training.inference import pad_rows

_ROWS, _LARGE_IMAGES = 256, 32
_UNITS = 2048  # of a wider inner layer, a random choice of this many stands for the rest


class Sample(NamedTuple):
    """Rows in random order. The source's first `held_out` were never trained on."""

    rows: dict[Domain, Any]
    labels: np.ndarray
    held_out: int


class Responses(NamedTuple):
    """A network's activations, flattened, with the source's rows above the target's.

    Attributes:
        layers: `input`, the inner layers, `features` and `logits`.
        deltas: each correction's Δh, for the target's rows alone.
    """

    layers: dict[str, Any]
    deltas: dict[str, np.ndarray]


def is_costly(rows: Rows) -> bool:
    """Whether these are photographs, each of which takes a whole backbone."""
    return len(rows.shape) > 2 and math.prod(rows.shape[1:]) > 10_000


def sample(problem: Problem) -> Sample:
    random = np.random.default_rng(0)
    size = _LARGE_IMAGES if is_costly(problem.target) else _ROWS

    def choose(rows: Rows, count: int) -> np.ndarray:
        return random.choice(rows.shape[0], min(count, rows.shape[0]), replace=False)

    rows: dict[Domain, Any] = {}
    parts, labels = [], np.zeros(0, int)
    for data in filter(None, (problem.holdout, problem.source)):
        if (chosen := choose(data.rows, size - len(labels))).size:
            parts.append(data.rows[chosen])
            labels = np.r_[labels, data.labels[chosen]]
    if parts:
        rows["source"] = stacked(parts)
    rows["target"] = problem.target[choose(problem.target, size)]
    return Sample(rows, labels, parts[0].shape[0] if problem.holdout else 0)


def respond(member: Member, sample: Sample) -> Responses:
    batches, deltas = [], []
    for domain, rows in sample.rows.items():
        scaled = member.scaler.apply(rows, domain)
        size = 16 if is_costly(rows) else _ROWS  # one shape, so one compilation
        for start in range(0, rows.shape[0], size):
            batch = scaled[start : start + size]
            outputs = member.layers(pad_rows(batch, size), domain)
            layers, delta = (_flatten(each, batch.shape[0]) for each in outputs)
            flat = batch.reshape(batch.shape[0], -1)
            # A linear model on sparse rows has no features but its input.
            last = {"features": layers.get("features", flat), "logits": layers["logits"]}
            inner = {
                name: h for name, h in layers.items() if name not in (*RESERVED, "pixels", "window")
            }
            batches.append({"input": flat, **inner, **last})
            deltas += [delta] if delta else []
    return Responses(_join(batches), _join(deltas))


def _flatten(layers: Layers, count: int) -> dict[str, np.ndarray]:
    flat = {}
    for name, value in layers.items():
        if value.ndim == 0 or len(value) < count:  # a custom submodule's output may have no rows
            continue
        h = np.asarray(value, np.float32)[:count].reshape(count, -1)
        if name not in RESERVED and h.shape[1] > _UNITS:
            h = h[:, np.random.default_rng(0).choice(h.shape[1], _UNITS, replace=False)]
        flat[name] = h
    return flat


def _join(batches: list[dict[str, Any]]) -> dict[str, Any]:
    names = batches[0] if batches else ()
    return {name: stacked([batch[name] for batch in batches]) for name in names}
