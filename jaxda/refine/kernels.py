"""The refinement of a classifier: three kernel corrections, stacked with the frozen model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from jaxda.data.keys import row_keys
from jaxda.ensemble.blend import error_products, logits_of, stack, widened
from jaxda.ensemble.ensemble import Layer, Outputs
from jaxda.problem.classes import Classes, softmax
from jaxda.refine.anchors import MOST_ANCHORS, Anchors

#: The frozen model and its three corrections, which come before the members among the opinions.
_OWN_OPINIONS = 4
_FOLDS = 10
_KERNEL_VALUES = 20_000_000
_NOISE = 0.1  # the variance of a label about its probability
#: How fast labels move the stacking weights from their prior, and the members' share of that.
_INVERSE_TEMPERATURE = 1.5
_MEMBERS_SHARE = 0.1
_TRUSTED_LABELS = 40
_STAND_INS = 2  # for each row of a lopsided sample


class _Kernel(NamedTuple):
    """The variances of a kernel's terms, each of which allows for one kind of mistake.

    Attributes:
        constant: other class priors.
        votes: members that are better or worse than was thought.
        linear: a tilted boundary.
        local, length: mistakes in one region, and how far that reaches.
    """

    constant: float
    votes: float
    linear: float
    local: float
    length: float = 1.0


_GENTLE = _Kernel(constant=1, votes=2, linear=2, local=1)
_BOLD = _Kernel(constant=10, votes=4, linear=100, local=0)
_LOCAL = _Kernel(constant=0.2, votes=0.3, linear=0, local=1, length=1.5)


class KernelRefinement(NamedTuple):
    """A weighted mean of the frozen model, three corrections of it, and its members.

    Attributes:
        coefficients: (corrections, anchors, classes) what each anchor adds, by its kernel. Classes
            that the members lack come last.
        weights: in the order of `_opinions`.
    """

    layer: Layer
    anchors: Anchors
    coefficients: np.ndarray
    weights: np.ndarray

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
    ) -> tuple[Self, np.ndarray]:
        """The refinement, and the labelled rows' cross-fitted probabilities.

        Args:
            classes: it counts those that the frozen model lacks too.
            lopsided: the rows speak for a part of the target alone. Other rows then join them,
                under the frozen model's own probabilities, so that it stays where they say nothing.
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
        # Each class is dealt out evenly.
        folds = np.argsort(np.lexsort((random.random(len(labels)), labels))) % _FOLDS
        # Copies of a row are held out together, or each would be predicted from the others.
        keys = row_keys(np.c_[labelled.features, labelled.blended.round(5)])
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        folds = folds[firsts[groups]]
        most = min(MOST_ANCHORS, max(_KERNEL_VALUES // len(labels), 100))
        kept = np.sort(random.permutation(len(labels))[:most])

        anchors = Anchors.fit(labelled.take(kept), target)
        gentle, bold, local = _kernels(anchors, labelled)
        starts = _starting_points(labelled.blended, classes)
        coefficients, corrections = zip(
            _kernel_logistic(gentle, kept, starts[0], truth, folds),
            _kernel_logistic(bold, kept, starts[1], truth, folds),
            _kernel_ridge(local, kept, truth - starts[2], groups),
            strict=True,
        )

        held_out = _opinions(labelled, corrections)
        products = error_products(held_out, truth)
        cross_fitted = np.empty_like(truth)
        for fold in np.unique(folds):
            weights = _stacked(products[folds != fold].sum(axis=0), count)
            cross_fitted[folds == fold] = weights @ held_out[folds == fold]
        weights = _stacked(products.sum(axis=0), count)
        fitted = cls(layer, anchors, np.array(coefficients, np.float32), weights.astype(np.float32))
        return fitted, cross_fitted[:count]

    def __call__(self, frozen: Outputs) -> Any:
        pairs = zip(_kernels(self.anchors, frozen), self.coefficients, strict=True)
        opinions = _opinions(frozen, [kernel @ coefficients for kernel, coefficients in pairs])
        return (opinions * self.weights[None, :, None]).sum(axis=1)

    @property
    def classes(self) -> int:
        return self.coefficients.shape[2]

    def without_effect(self) -> Self:
        """With all the weight on the frozen model."""
        return self._replace(weights=np.eye(len(self.weights), dtype=np.float32)[0])

    def original(self, output: Classes, members_classes: int) -> Classes:
        weights = output.weights and output.weights[:members_classes]
        return Classes(output.labels[:members_classes], weights)

    def state(self) -> dict[str, Any]:
        return {
            "coefficients": self.coefficients,
            "weights": self.weights,
            "anchors": self.anchors._asdict(),
        }

    @classmethod
    def from_state(cls, layer: Layer, arrays: dict[str, Any]) -> Self:
        return cls(layer, Anchors(**arrays["anchors"]), arrays["coefficients"], arrays["weights"])


def _kernels(anchors: Anchors, outputs: Outputs) -> list[Any]:
    """Each row's likeness to each anchor, as each correction measures it."""
    xp = outputs.features.__array_namespace__()
    place, votes = anchors.coordinates(outputs)
    linear, distances = anchors.compare(place)
    by_votes = votes @ anchors.votes.T
    kernels = []
    for variances in (_GENTLE, _BOLD, _LOCAL):
        kernel = variances.constant + variances.votes * by_votes + variances.linear * linear
        if variances.local:
            kernel = kernel + variances.local * xp.exp(-distances / variances.length)
        kernels.append(kernel)
    return kernels


def _starting_points(blended: Any, classes: int) -> list[Any]:
    """What each correction is added to: logits, weaker ones, and softened probabilities."""
    wide = widened(blended, classes)
    return [0.8 * logits_of(wide), 0.15 * logits_of(wide), (wide + 1 / classes) / 2]


def _opinions(frozen: Outputs, corrections: Sequence[Any]) -> Any:
    """(rows, opinions, classes): the frozen model, with each correction, and each member."""
    xp = corrections[0].__array_namespace__()
    classes = corrections[0].shape[1]
    pairs = zip(_starting_points(frozen.blended, classes), corrections, strict=True)
    gentle, bold, local = (start + correction for start, correction in pairs)
    local = xp.maximum(local, 0) + 1e-4
    own = [
        widened(frozen.blended, classes),
        softmax(gentle),
        softmax(bold),
        local / local.sum(axis=1, keepdims=True),
    ]
    return xp.concat([xp.stack(own, axis=1), widened(frozen.votes, classes)], axis=1)


def _nystrom(kernel: np.ndarray) -> np.ndarray:
    """Turns likenesses to the anchors into features whose products are the kernel."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > 1e-6 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _kernel_logistic(
    kernel: np.ndarray, kept: np.ndarray, offset: np.ndarray, truth: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor's coefficients, and what the other folds would add to each row's logits."""
    whitening = _nystrom(kernel[kept])
    features = kernel @ whitening
    held_out = np.empty_like(truth)
    for fold in np.unique(folds):
        rest = folds != fold
        held_out[~rest] = features[~rest] @ _logistic(features[rest], offset[rest], truth[rest])
    return whitening @ _logistic(features, offset, truth), held_out


def _logistic(features: np.ndarray, offset: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The likeliest weights, under a standard normal prior."""
    from scipy import optimize

    shape = features.shape[1], truth.shape[1]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        found = special.log_softmax(offset + features @ flat.reshape(shape), axis=1)
        gradient = features.T @ (np.exp(found) - truth)
        return flat @ flat / 2 - np.sum(truth * found), flat + gradient.ravel()

    start = np.zeros(shape).ravel()
    solution = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return solution.x.reshape(shape)


def _kernel_ridge(
    kernel: np.ndarray, kept: np.ndarray, wanted: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor's coefficients, and each row's prediction from the rows of other groups.

    The rows of a group are alike, so they have one leverage.
    """
    whitening = _nystrom(kernel[kept])
    features = kernel @ whitening
    covariance = features.T @ features + _NOISE * np.eye(features.shape[1])
    solver = np.linalg.solve(covariance, features.T)
    weights = solver @ wanted
    leverage = np.sum(features * solver.T, axis=1, keepdims=True)
    totals = np.zeros_like(wanted)
    np.add.at(totals, groups, wanted)
    sizes = np.bincount(groups)[groups, None]
    held_out = (features @ weights - leverage * totals[groups]) / (1 - sizes * leverage)
    return whitening @ weights, held_out


def _stacked(products: np.ndarray, labels: int) -> np.ndarray:
    """A handful of labels can favour anything by chance, so they must first outweigh the model."""
    members = len(products) - _OWN_OPINIONS
    trust = min(labels / _TRUSTED_LABELS, 1)
    corrections = [(1 - _MEMBERS_SHARE) / _OWN_OPINIONS * trust**2] * (_OWN_OPINIONS - 1)
    frozen = 1 - _MEMBERS_SHARE - sum(corrections)
    prior = [frozen, *corrections, *[_MEMBERS_SHARE / members] * members]
    return stack(trust * _INVERSE_TEMPERATURE * products, np.array(prior))
