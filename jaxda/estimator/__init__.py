"""The scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import flax.linen as nn
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from jaxda.estimator.base import Adaptive
from jaxda.methods import Method
from jaxda.methods.clusters import Clusters
from jaxda.methods.subspace import Subspace
from jaxda.predictor.predictor import Predictor


class DomainAdaptiveClassifier(ClassifierMixin, Adaptive):
    """A classifier that learns from labelled source rows and adapts to unlabelled target rows.

    It takes arrays, sparse matrices, DataFrames, arrays of images and lists of image files.
    Whatever is left unset is chosen from the data, as `jaxda adapt` chooses it.

    Args:
        method: a name, an import path, or an object such as `jaxda.methods.WDGRL(weight=0.3)`.
        model: a name, an import path, a Flax module or its class, or a scikit-learn classifier
            of your own, fitted or not, which `auto` then estimates, repairs and compares with.
        steps, learning_rate: of the method's training.
        class_weight: "balanced" gives each class the same total weight, and "auto" does so if one
            class has 90% of the rows, except for the methods that go by `method.metric`.
        config: any other config keys, dotted, as in `{"model.hidden": [64]}`.

    Attributes:
        classes_: the source's labels, in the order of `predict_proba`'s columns, and then any
            that `refine` has added.
        config_: the settings that training used, with every default filled in.
        selection_: what `auto` adds to `results.json`, such as `verdict`; else empty.
        predictor_: the trained model, as `jaxda.load` would return it.
        model_: the scikit-learn classifier, fitted, if `model` is one.
        to_label_: the positions of the target rows that are most worth labelling.
        unfamiliar_: how unlike any source class each target row is, from 0 to 1, or NaN.
    """

    _task: ClassVar[str] = "classification"
    __metadata_request__predict_proba: ClassVar = {"sample_domain": True}

    def __init__(
        self,
        method: str | Method | Subspace | Clusters = "auto",
        model: str | nn.Module | type[nn.Module] | BaseEstimator | None = None,
        *,
        steps: int | None = None,
        learning_rate: float | None = None,
        class_weight: Literal["auto", "balanced"] | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.model = model
        self.steps = steps
        self.learning_rate = learning_rate
        self.class_weight = class_weight
        self.random_state = random_state
        self.config = config

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Each row's label. Without `sample_domain`, all rows are the target's."""
        probabilities = self.predict_proba(X, sample_domain=sample_domain)
        return self.classes_[self.predictor_.output.decide(probabilities)]

    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Each class's probability, with shape (rows, classes)."""
        return self._apply(Predictor.predict_proba, X, sample_domain)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> float:
        """The accuracy."""
        predicted = self.predict(X, sample_domain=sample_domain)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        if not pd.isna(y).any():  # `find_classes` has the better message for that
            check_classification_targets(y)
        return y

    def _note_labels(self, source: np.ndarray | None = None) -> None:
        if source is not None:
            self.classes_: np.ndarray = np.unique(source)
            return
        known = self.classes_[: self.predictor_.members[0].num_classes]
        added = self.predictor_.labels[len(known) :]
        self.classes_ = np.append(known, added) if added else known


class DomainAdaptiveRegressor(RegressorMixin, Adaptive):
    """`DomainAdaptiveClassifier` for a quantity, with the same parameters but `class_weight`.

    `method` must be one that needs no classes, and `model` may be a scikit-learn regressor.
    """

    _task: ClassVar[str] = "regression"

    def __init__(
        self,
        method: str | Method | Subspace | Clusters = "auto",
        model: str | nn.Module | type[nn.Module] | BaseEstimator | None = None,
        *,
        steps: int | None = None,
        learning_rate: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.model = model
        self.steps = steps
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.config = config

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Each row's amount. Without `sample_domain`, all rows are the target's."""
        return self._apply(Predictor.predict, X, sample_domain)

    def predict_interval(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """The ends of each row's 90% interval, with shape (rows, 2)."""
        return self._apply(Predictor.predict_interval, X, sample_domain)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> float:
        """R²."""
        predicted = self.predict(X, sample_domain=sample_domain)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")
