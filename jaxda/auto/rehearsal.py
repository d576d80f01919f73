"""Rehearses on the source: one part of it takes a shift like the target's, and stands in for that.

How a candidate does there is evidence about this data, where a fitted constant is evidence about
other data.
"""

from typing import Any

import numpy as np

from jaxda.auto.candidates import Candidates
from jaxda.auto.evidence import RANDOM_HALVES, HeldOutDomain
from jaxda.auto.portfolio import Candidate
from jaxda.data import split
from jaxda.data.scaling import ordered_columns
from jaxda.problem.classes import class_priors
from jaxda.problem.problem import Labelled

_RECORD = "candidates/rehearsal.json"
_HALVES = "candidates/halves-{}.json"
_FOREST = Candidate("extra_trees", {"name": "extra_trees", "trees": 25})
_ROWS = 1500
_FEWEST_ROWS = 20
#: The classes that have grown most keep all their rows, up to this share of the rows.
_KEPT_WHOLE = 0.15


def rehearse(
    trained: Candidates, candidates: list[Candidate], target: Any, believed: dict[str, np.ndarray]
) -> HeldOutDomain | None:
    """`believed` are probabilities for the `target`, which suggest its priors."""
    source = trained.problem.source
    assert source is not None
    folds = split.folds(source.labels, source.groups, trained.config.seed)
    if not (believed and folds):
        return None
    priors = np.mean([*believed.values()], axis=(0, 1))
    rest = source.take(np.setdiff1d(np.arange(len(source.labels)), folds[0]))
    stand_in = planted(source.take(folds[0][split.sample(len(folds[0]), _ROWS)]), target, priors)
    if len(stand_in.labels) < _FEWEST_ROWS:
        return None
    rest = rest.take(split.sample(len(rest.labels), _ROWS))
    outputs = trained.trained_on(rest, stand_in.rows, candidates, record=_RECORD)
    return HeldOutDomain(stand_in.labels, outputs)


def between_halves(trained: Candidates, target: Any) -> dict[str, HeldOutDomain]:
    """One half of the source from the other: at random, in order, and by likeness to the target.

    A model that loses little between parts of the source is likelier to hold on the target.
    """
    source = trained.problem.source
    assert source is not None
    source = source.take(split.sample(len(source.labels), 2 * _ROWS))
    count = len(source.labels)
    if count < 2 * _FEWEST_ROWS or np.sum(np.bincount(source.labels) > 1) < 2:
        return {}
    rows = np.asarray(source.rows)
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    rows, towards = (np.clip((x - mean) / scale, -3, 3) for x in (rows, target.mean(axis=0)))
    orders = {
        RANDOM_HALVES: np.random.default_rng(0).random(count),
        "order": np.arange(count),
        "likeness": rows @ towards,
    }
    found = {}
    for name, order in orders.items():
        is_later = _upper_half_of_each_class(order, source.labels)
        earlier, later = (source.take(np.flatnonzero(x)) for x in (~is_later, is_later))
        outputs = trained.trained_on(earlier, later.rows, [_FOREST], record=_HALVES.format(name))
        if outputs:
            found[name] = HeldOutDomain(later.labels, outputs)
    return found


def planted(data: Labelled, target: np.ndarray, priors: np.ndarray) -> Labelled:
    """The rows, thinned towards those priors, and with the target's mean and spread in each column.

    Flags are left as they are, since a flag that has moved is no flag.
    """
    ratios = (priors / np.maximum(class_priors(data.labels, len(priors)), 1e-9))[data.labels]
    chances = ratios / (np.quantile(ratios, 1 - _KEPT_WHOLE) + 1e-12)
    data = data.take(np.flatnonzero(np.random.default_rng(0).random(len(ratios)) < chances))
    rows = np.array(data.rows, np.float32)
    columns = ordered_columns(rows)
    own, wanted = rows[:, columns], target[:, columns]
    standardised = (own - own.mean(axis=0)) / own.std(axis=0)
    rows[:, columns] = standardised * wanted.std(axis=0) + wanted.mean(axis=0)
    return Labelled(rows, data.labels)


def _upper_half_of_each_class(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A mask. Both halves have the same priors, even in a file that is sorted by its label."""
    upper = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        upper[rows[np.argsort(values[rows], kind="stable")[(len(rows) + 1) // 2 :]]] = True
    return upper
