"""The refinement of a classifier: corrections that labels fit, stacked with the frozen model."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.data.keys import row_keys
from jaxda.ensemble.blend import error_products, logits_of, stack, widened
from jaxda.ensemble.ensemble import Layer, Outputs
from jaxda.problem.classes import Classes, softmax
from jaxda.refine.anchors import MOST_ANCHORS, Anchors
from jaxda.refine.graph import Graph
from jaxda.refine.mixture import Mixture
from jaxda.refine.solvers import Solution, kernel_logistic, kernel_ridge

_FOLDS = 10
_KERNEL_VALUES = 20_000_000
#: How fast labels move the stacking weights from their prior, and the members' share of that.
_INVERSE_TEMPERATURE = 1.5
_MEMBERS_SHARE = 0.1
_TRUSTED_LABELS = 40
#: The same, where a rare class matters. Its few labels would otherwise spoil a good ranking.
_RARE_INVERSE_TEMPERATURE = 0.5
_TRUSTED_RARE_LABELS = 20
_STAND_INS = 2  # for each row of a lopsided sample


class _Kernel(NamedTuple):
    """The variances of a kernel's terms, each of which allows for one kind of mistake.

    Attributes:
        constant: other class priors.
        votes: members that are better or worse than was thought.
        linear: a tilted boundary.
        local, length: mistakes in one region, and how far that reaches.
        graph: mistakes in one cluster, of whatever shape.
    """

    constant: float
    votes: float
    linear: float = 0.0
    local: float = 0.0
    length: float = 1.0
    graph: float = 0.0


_GENTLE = _Kernel(constant=1, votes=2, linear=2, local=1)
_BOLD = _Kernel(constant=10, votes=4, linear=100)
_LOCAL = _Kernel(constant=0.2, votes=0.3, local=1, length=1.5)
_SPREAD = _LOCAL._replace(graph=0.5)


class _Rows(NamedTuple):
    """What the corrections need of some rows, whatever the labels are.

    Attributes:
        kernels: each row's likeness to each anchor, as each correction measures it.
        points: the rows in the graph's space, if there is a graph.
    """

    frozen: Outputs
    kernels: list[Any]
    points: Any

    def take(self, rows: np.ndarray) -> "_Rows":
        points = None if self.points is None else self.points[rows]
        return _Rows(self.frozen.take(rows), [x[rows] for x in self.kernels], points)


class KernelRefinement(NamedTuple):
    """A weighted mean of the frozen model, corrections of it, and its members.

    Attributes:
        coefficients: (kernels, anchors, classes) what each anchor adds, by its kernel. Classes that
            the members lack come last.
        weights: in the order of `_opinions`.
        graph, mixture: the target's unlabelled rows give a fourth kernel, and a fifth correction.
        priors: what the corrections soften the frozen model towards. By default they are equal.
    """

    layer: Layer
    anchors: Anchors
    coefficients: np.ndarray
    weights: np.ndarray
    graph: Graph | None = None
    mixture: Mixture | None = None
    priors: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        labelled: Outputs,
        labels: np.ndarray,
        target: Outputs,
        *,
        classes: int,
        layer: Layer,
        lopsided: bool = False,
        rare: Sequence[int] = (),
    ) -> tuple["KernelRefinement", np.ndarray]:
        """The refinement, and the labelled rows' cross-fitted probabilities.

        Args:
            classes: it counts those that the frozen model lacks too.
            lopsided: the rows speak for a part of the target alone. Other rows then join them,
                under the frozen model's own probabilities, so that it stays where they say nothing.
            rare: the classes that matter most, of which there will be few labels.
        """
        labelled, target = labelled.in_float64(), target.in_float64()
        random = np.random.default_rng(0)
        count = len(labels)
        truth = np.eye(classes)[labels]
        if lopsided:
            others = target.take(random.permutation(len(target.blended))[: _STAND_INS * count])
            labelled = Outputs.concatenate([labelled, others])
            truth = np.r_[truth, widened(others.blended, classes)]
            labels = np.r_[labels, np.full(len(others.blended), classes)]
        folds = _folds(labelled, labels, random)
        most = min(MOST_ANCHORS, max(_KERNEL_VALUES // len(labels), 100))
        kept = np.sort(random.permutation(len(labels))[:most])

        anchors = Anchors.fit(labelled.take(kept), target)
        graph = None if lopsided else Graph.fit(anchors.coordinates(target)[0], anchors.place)
        priors = _priors(target, labels[:count], classes) if rare else None
        blank = cls(layer, anchors, np.zeros(0), np.zeros(0), graph, None, priors)
        own, unlabelled = blank._rows(labelled), blank._rows(target)
        solutions = blank._solve(own, kept, truth, folds)

        def fitted(coefficients: Sequence[np.ndarray], known: np.ndarray) -> "KernelRefinement":
            found = blank._replace(coefficients=np.array(coefficients, np.float32))
            if graph is None:
                return found
            guess = _guess(found._corrected(unlabelled))
            mixture = Mixture.fit(unlabelled.points, guess, own.points[known], truth[known])
            return found._replace(mixture=Mixture(*(x.astype(np.float32) for x in mixture)))

        whole = fitted([each.whole for each in solutions], folds >= 0)
        held_out = whole._opinions(own)
        for at, fold in enumerate(np.unique(folds)):
            without = fitted([each.without[at] for each in solutions], folds != fold)
            held_out[folds == fold] = without._opinions(own.take(folds == fold))

        stacked = functools.partial(
            _stacked,
            labels=labels[:count],
            members=labelled.votes.shape[1],
            rare=rare if classes == 2 else (),  # among more, the other labels have much to teach
        )
        products = error_products(held_out, truth)
        cross_fitted = np.empty_like(truth)
        for fold in np.unique(folds):
            weights = stacked(products[folds != fold].sum(axis=0))
            cross_fitted[folds == fold] = weights @ held_out[folds == fold]
        weights = stacked(products.sum(axis=0))
        return whole._replace(weights=weights.astype(np.float32)), cross_fitted[:count]

    def __call__(self, frozen: Outputs) -> Any:
        return (self._opinions(self._rows(frozen)) * self.weights[None, :, None]).sum(axis=1)

    @property
    def classes(self) -> int:
        return self.coefficients.shape[2]

    def without_effect(self) -> Self:
        """With all the weight on the frozen model."""
        return self._replace(weights=np.eye(len(self.weights), dtype=np.float32)[0])

    def original(self, output: Classes, members_classes: int) -> Classes:
        return output.with_labels(output.labels[:members_classes])

    def state(self) -> dict[str, Any]:
        parts = {name: x for name, x in self._asdict().items() if name != "layer" and x is not None}
        return {name: x._asdict() if hasattr(x, "_asdict") else x for name, x in parts.items()}

    @classmethod
    def from_state(cls, layer: Layer, arrays: dict[str, Any]) -> Self:
        kinds = {"anchors": Anchors, "graph": Graph, "mixture": Mixture}
        parts = {name: kinds[name](**x) if name in kinds else x for name, x in arrays.items()}
        return cls(layer, **parts)

    def _rows(self, frozen: Outputs) -> _Rows:
        xp = frozen.features.__array_namespace__()
        place, votes = self.anchors.coordinates(frozen)
        linear, distances = self.anchors.compare(place)
        by_votes = votes @ self.anchors.votes.T

        def kernel(variances: _Kernel, distances: Any) -> Any:
            found = variances.constant + variances.votes * by_votes + variances.linear * linear
            if variances.local:
                found = found + variances.local * xp.exp(-distances / variances.length)
            return found

        kernels = [kernel(variances, distances) for variances in (_GENTLE, _BOLD, _LOCAL)]
        if self.graph is None:
            return _Rows(frozen, kernels, None)
        along, across = self.graph.compare(place)
        spread = kernel(_SPREAD, across) + _SPREAD.graph * along
        return _Rows(frozen, [*kernels, spread], place @ self.graph.projection)

    def _starting_points(self, blended: Any, classes: int) -> tuple[Any, Any, Any]:
        """What the corrections are added to: logits, weaker ones, and softened probabilities."""
        priors = np.full(classes, 1 / classes, np.float32) if self.priors is None else self.priors
        wide = widened(blended, classes)
        logits, flat = logits_of(wide), logits_of(priors[None])
        return 0.8 * logits + 0.2 * flat, 0.15 * logits + 0.85 * flat, (wide + priors[None]) / 2

    def _solve(
        self, rows: _Rows, kept: np.ndarray, truth: np.ndarray, folds: np.ndarray
    ) -> list[Solution]:
        gentle, bold, softened = self._starting_points(rows.frozen.blended, truth.shape[1])
        return [
            kernel_logistic(rows.kernels[0], kept, gentle, truth, folds),
            kernel_logistic(rows.kernels[1], kept, bold, truth, folds),
            *(kernel_ridge(kernel, kept, truth - softened, folds) for kernel in rows.kernels[2:]),
        ]

    def _corrected(self, rows: _Rows) -> list[Any]:
        """The probabilities under each kernel's correction."""
        gentle, bold, softened = self._starting_points(rows.frozen.blended, self.classes)
        added = [kernel @ x for kernel, x in zip(rows.kernels, self.coefficients, strict=True)]
        found = [softmax(gentle + added[0]), softmax(bold + added[1])]
        for correction in added[2:]:
            positive = correction.__array_namespace__().maximum(softened + correction, 0) + 1e-4
            found.append(positive / positive.sum(axis=1, keepdims=True))
        return found

    def _opinions(self, rows: _Rows) -> Any:
        """(rows, opinions, classes): the frozen model, with each correction, and each member."""
        xp = rows.frozen.blended.__array_namespace__()
        corrected = self._corrected(rows)
        if self.mixture is not None:
            corrected.append(self.mixture(rows.points, _guess(corrected)))
        own = xp.stack([widened(rows.frozen.blended, self.classes), *corrected], axis=1)
        return xp.concat([own, widened(rows.frozen.votes, self.classes)], axis=1)


def _guess(corrected: Sequence[Any]) -> Any:
    """What the mixture starts from."""
    gentle, bold, _, spread = corrected
    return (gentle + bold + spread) / 3


def _priors(target: Outputs, labels: np.ndarray, classes: int) -> np.ndarray:
    """The frozen model's. A class that it lacks has its share of the labels."""
    priors = np.bincount(labels, minlength=classes) / len(labels)
    priors[: target.blended.shape[1]] = target.blended.mean(axis=0)
    return (priors / priors.sum()).astype(np.float32)


def _folds(labelled: Outputs, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    # Each class is dealt out evenly.
    folds = np.argsort(np.lexsort((random.random(len(labels)), labels))) % _FOLDS
    # Copies of a row are held out together, or each would be predicted from the others.
    keys = row_keys(np.c_[labelled.features, labelled.blended.round(5)])
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return folds[firsts[groups]]


def _stacked(
    products: np.ndarray, *, labels: np.ndarray, members: int, rare: Sequence[int]
) -> np.ndarray:
    """A handful of labels can favour anything by chance, so they must first outweigh the model."""
    trust = min(len(labels) / _TRUSTED_LABELS, 1)
    inverse_temperature = trust * _INVERSE_TEMPERATURE
    if rare:
        inverse_temperature = trust * _RARE_INVERSE_TEMPERATURE
        trust = min(trust, max(int(np.isin(labels, rare).sum()), 2) / _TRUSTED_RARE_LABELS)
    own = len(products) - members
    corrections = [(1 - _MEMBERS_SHARE) / own * trust**2] * (own - 1)
    frozen = 1 - _MEMBERS_SHARE - sum(corrections)
    prior = [frozen, *corrections, *[_MEMBERS_SHARE / members] * members]
    return stack(inverse_temperature * products, np.array(prior))
