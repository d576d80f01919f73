"""Grows trees with LightGBM or scikit-learn, and lays them out as `models.shallow` takes them."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.config.methods import BoostedTrees, ExtraTrees
from jaxda.errors import InputError
from jaxda.models.architectures import Forest
from jaxda.models.layers import Variables
from jaxda.problem.problem import Labelled

MAX_LEAF_VALUES = 200_000_000
#: Past this many rows, each extra tree draws its own sample of this size.
_TREE_ROWS = 50_000
#: Below this many cells, threads that wait for each other cost more than they save.
_THREADED_CELLS = 2_000_000


class Tree(NamedTuple):
    """One tree's nodes, the root first. A leaf has children of −1, and only leaves have values."""

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    values: np.ndarray
    depth: int


class Boosting:
    architecture = Forest(votes=False)

    def __init__(self, settings: BoostedTrees, data: Labelled, classes: int, seed: int) -> None:
        _check_size(settings.rounds * settings.leaves * classes, "method.rounds")
        lightgbm = _import_lightgbm()
        self.classes, self.threads = classes, _threads(data.rows)
        objective: dict[str, Any] = {"objective": "binary"}
        if classes > 2:
            objective = {"objective": "multiclass", "num_class": classes}
        elif classes == 1:  # a quantity
            objective = {"objective": "huber", "alpha": 0.5}
        parameters = objective | {
            "num_leaves": settings.leaves,
            "learning_rate": settings.learning_rate,
            "min_data_in_leaf": settings.leaf_rows,
            "lambda_l2": 1.0,  # or a leaf of a rare class, whose curvature is near 0, runs away
            "use_missing": False,  # the encoder has given missing values a feature of their own
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": self.threads,
            "seed": seed % 2**31,
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(_as_library_takes(data.rows), data.labels, weight=data.weights)
        self.model = lightgbm.train(parameters, rows, settings.rounds)

    def probabilities(self, rows: Any) -> np.ndarray:
        found = self.model.predict(_as_library_takes(rows), num_threads=self.threads)
        return np.c_[1 - found, found] if self.classes == 2 else found.reshape(len(found), -1)

    def variables(self) -> Variables:
        trees = [_from_text(block) for block in self.model.model_to_string().split("\nTree=")[1:]]
        if self.classes == 2:  # the trees give the second class's logit, and the first's is 0
            return _lay_out([[t._replace(values=t.values * [0, 1]) for t in trees]])
        return _lay_out([trees[c :: self.classes] for c in range(self.classes)])


class Voting:
    def __init__(self, settings: ExtraTrees, data: Labelled, classes: int, seed: int) -> None:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        count = len(data.labels)
        _check_size(settings.trees * min(settings.leaves, count) * classes, "method.leaves")
        self.classes, self.architecture = classes, Forest(votes=classes > 1)
        self.model = (ExtraTreesClassifier if classes > 1 else ExtraTreesRegressor)(
            settings.trees,
            min_samples_leaf=settings.leaf_rows,
            max_leaf_nodes=settings.leaves,
            random_state=seed,
            n_jobs=_threads(data.rows),
        )
        if count > _TREE_ROWS:
            self.model.set_params(bootstrap=True, max_samples=_TREE_ROWS)
        self.model.fit(_as_library_takes(data.rows), data.labels, sample_weight=data.weights)
        self.model.set_params(n_jobs=1)  # threads would sum the votes in any order

    def probabilities(self, rows: Any) -> np.ndarray:
        if self.classes == 1:
            return self.model.predict(_as_library_takes(rows))[:, None]
        return self._widen(self.model.predict_proba(_as_library_takes(rows)))

    def variables(self) -> Variables:
        trees = []
        for tree in (each.tree_ for each in self.model.estimators_):
            children = np.c_[tree.children_left, tree.children_right]
            votes = self._widen(tree.value[children[:, 0] < 0, 0]) / len(self.model.estimators_)
            trees.append(Tree(tree.feature, tree.threshold, children, votes, tree.max_depth))
        return _lay_out([trees])

    def _widen(self, columns: np.ndarray) -> np.ndarray:
        """With a column of zeros for each class that no row had."""
        if self.classes == 1:
            return columns
        wide = np.zeros((len(columns), self.classes))
        wide[:, self.model.classes_] = columns
        return wide


def _from_text(block: str) -> Tree:
    """A tree of LightGBM's model file, which it writes ten times as fast as its JSON.

    Splits are numbered in the order that they were made, and a leaf is −1 less its number.
    """
    lines = dict(line.split("=") for line in block.partition("\n\n")[0].splitlines()[1:])

    def numbers(name: str, kind: type) -> np.ndarray:
        return np.array(lines[name].split(), kind)

    values = numbers("leaf_value", float)
    leaves, splits = len(values), len(values) - 1
    children = np.c_[numbers("left_child", int), numbers("right_child", int)]
    children = np.where(children < 0, splits + ~children, children)
    depths = [0] * (splits + leaves)
    for split, (left, right) in enumerate(children.tolist()):
        depths[left] = depths[right] = depths[split] + 1
    return Tree(
        feature=np.append(numbers("split_feature", int), np.zeros(leaves, int)),
        threshold=np.append(numbers("threshold", float), np.zeros(leaves)),
        children=np.concatenate([children, np.full((leaves, 2), -1)]),
        values=values[:, None],
        depth=max(depths),
    )


def _lay_out(groups: Sequence[Sequence[Tree]]) -> Variables:
    trees = [tree for group in groups for tree in group]
    starts = np.cumsum([0, *(len(tree.children) for tree in trees)])[:-1]
    is_split = np.concatenate([tree.children[:, 0] >= 0 for tree in trees])
    names = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
    children = np.concatenate([t.children + start for t, start in zip(trees, starts, strict=True)])
    # The first node is kept even if it is a leaf, so that no array is empty.
    kept = np.flatnonzero(is_split) if is_split.any() else [0]
    features = np.concatenate([tree.feature for tree in trees])[kept]
    columns, feature = np.unique(np.maximum(features, 0), return_inverse=True)
    numbers = {
        "columns": columns,
        "roots": names[starts].reshape(len(groups), -1),
        "feature": feature,
        "children": names[children[kept]],
        "depth": max(tree.depth for tree in trees),
    }
    arrays = {name: np.asarray(x, np.int32) for name, x in numbers.items()} | {
        "threshold": _round_down(np.concatenate([tree.threshold for tree in trees])[kept]),
        "values": np.concatenate([tree.values for tree in trees], dtype=np.float32),
    }
    return {"params": {"logits": arrays}}


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """A float32 exceeds the result just when it exceeds the float64."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _as_library_takes(rows: Any) -> Any:
    if not sparse.issparse(rows):
        return np.asarray(rows, np.float32)
    # Built from its parts, it gets the narrowest indices that fit.
    return sparse.csr_matrix((rows.data, rows.indices, rows.indptr), rows.shape, np.float32)


def _threads(rows: Any) -> int:
    return 1 if rows.size < _THREADED_CELLS else min(os.cpu_count() or 1, 8)


def _check_size(values: int, key: str) -> None:
    if values > MAX_LEAF_VALUES:
        raise InputError(
            f"these trees would hold up to {values:,} values, and the limit is "
            f"{MAX_LEAF_VALUES:,}; lower {key}"
        )


def _import_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"boosted trees need LightGBM, which can't find its OpenMP library ({error}); "
            "install libgomp1 on Debian, or libomp with Homebrew"
        ) from error
    return lightgbm
