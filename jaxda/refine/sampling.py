"""Which target rows to ask labels for, and whether others would do as well."""

import numpy as np
from scipy import special

from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.ensemble.blend import widened
from jaxda.ensemble.ensemble import Ensemble, Layer, Outputs
from jaxda.problem.classes import Classes
from jaxda.problem.clusters import similar_groups
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.refine.anchors import Anchors

#: This much of the labels goes where a classifier is unsure or sees a rare class, and
#: the rest is spread evenly.
_BY_DOUBT = 0.7
_LOPSIDED = 0.002
_POOL = 4000


def worth_labelling(
    model: Ensemble,
    output: Output,
    target: Rows,
    *,
    on_target: np.ndarray,
    layer: Layer,
    labelled: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """The numbers of up to `count` target rows, other than those that are `labelled`."""
    free = np.setdiff1d(np.arange(target.shape[0]), labelled)
    if not (count and free.size):
        return free[:0]
    affordable = len(split.affordable(target, _POOL))
    size = max(affordable, 2 * count)
    seed += len(labelled)
    chances = _of_rare_classes(on_target[free], output)
    if chances is None:
        pool = free[split.sample(len(free), size)]
    else:  # an even pool of a large target would have few of them
        kept = np.minimum(size * chances / chances.sum(), 1) if size < len(free) else 1
        is_kept = np.random.default_rng(seed).random(len(free)) < kept
        pool, chances = free[is_kept], (chances / kept)[is_kept]
    outputs = model.outputs(split.select(target, pool), layer)._replace(blended=on_target[pool])
    return pool[stratified_draw(outputs, output, count, seed, chances)]


def stratified_draw(
    outputs: Outputs, output: Output, count: int, seed: int, chances: np.ndarray | None = None
) -> np.ndarray:
    """One row drawn from each of `count` groups of similar rows, in a random order.

    The groups cover the target, which serves learning. Every row has some chance, which depends
    only on the model's outputs for it, and so the estimate can allow for the choice. The first few
    are as fair a sample as all of them.

    Args:
        chances: the rows' relative ones. By default they follow the model's doubt.
    """
    random = np.random.default_rng(seed)
    if count >= len(outputs.blended) or not count:
        return random.permutation(len(outputs.blended))[:count]
    place, _ = Anchors.fit(outputs.take([0]), outputs).coordinates(outputs)
    doubts, opinions = _doubt(outputs, output)
    chances = doubts if chances is None else chances
    groups = similar_groups(np.c_[place, opinions], chances, count, random)
    drawn = [random.choice(rows, p=chances[rows] / chances[rows].sum()) for rows in groups]
    return random.permutation(drawn)


def is_lopsided(labelled: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows with these probabilities leave out a large part of the target.

    The parts are the surer rows, the less sure ones, and all but those given one class. Rows from
    `stratified_draw` pass, as random ones do.
    """
    sureness = labelled.max(axis=1), target.max(axis=1)
    given = labelled.argmax(axis=1), target.argmax(axis=1)
    cuts = np.quantile(sureness[1], [0.1, 0.25, 0.5, 0.75, 0.9])
    parts = [[x > cut for x in sureness] for cut in cuts]
    parts += [[x < cut for x in sureness] for cut in cuts]
    parts.append([x != np.bincount(given[0]).argmax() for x in given])
    least_shares = [(1 - _BY_DOUBT) * theirs.mean() for _, theirs in parts]
    chances = special.bdtr([ours.sum() for ours, _ in parts], len(labelled), least_shares)
    return bool(chances.min() < _LOPSIDED)


def _of_rare_classes(probabilities: np.ndarray, output: Output) -> np.ndarray | None:
    """Each row's relative chance, if the decisions seek a rare class.

    Rows that are likely to be of it measure its recall, and rows that are given it its precision.
    """
    if not (isinstance(output, Classes) and output.rare and output.weights):
        return None
    rare = np.array(output.rare)
    likely = probabilities[:, rare].astype(float) + 1e-6
    given = (output.decide(probabilities)[:, None] == rare) + 1e-6
    parts = [(part / part.mean(axis=0)).mean(axis=1) for part in (likely, given)]
    return _BY_DOUBT * np.mean(parts, axis=0) + 1 - _BY_DOUBT


def _doubt(outputs: Outputs, output: Output) -> tuple[np.ndarray, np.ndarray]:
    """Each row's relative chance, and the model's opinion of it on the features' scale."""
    blended = outputs.blended
    if isinstance(output, Regression):
        return output.widths(blended), blended[:, :1] / (blended[:, 0].std() + 1e-9)
    opinion = (blended + widened(outputs.votes.mean(axis=1), blended.shape[1])) / 2
    doubt = np.maximum(1 - opinion.max(axis=1), 1e-6).astype(float)
    return _BY_DOUBT * doubt / doubt.mean() + 1 - _BY_DOUBT, np.sqrt(opinion)
