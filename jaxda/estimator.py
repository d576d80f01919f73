"""The scikit-learn estimator."""

import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import flax.linen as nn
import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxda.config.request import Request
from jaxda.data.scaling import Domain
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.workflows.estimator import callers, in_memory, packing, parameters
from jaxda.workflows.run import run


class DomainAdaptiveClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """A classifier that learns from labelled source rows and adapts to unlabelled target rows.

    It takes arrays, sparse matrices, DataFrames, arrays of images and lists of image files.
    Whatever is left unset is chosen from the data, as `jaxda adapt` chooses it.

    Args:
        method: a name, an import path, or an object such as `jaxda.methods.WDGRL(weight=0.3)`.
        model: a name, an import path, or a Linen module or its class.
        steps, learning_rate: of the method's training.
        class_weight: "balanced" gives each class the same total weight, and "auto" does so if one
            class has 90% of the rows, except for the method `auto`, which goes by `method.metric`.
        config: any other config keys, dotted, as in `{"model.hidden": [64]}`.

    Attributes:
        classes_: the source's labels, in the order of `predict_proba`'s columns.
        config_: the settings that training used, with every default filled in.
        selection_: what `auto` adds to `results.json`, such as `verdict`; else empty.
        predictor_: the trained model, as `jaxda.load` would return it.
    """

    # As in skada, these are routed here without a call to `set_fit_request` and its like.
    __metadata_request__fit: ClassVar = {"X_target": True, "sample_domain": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True}
    __metadata_request__predict_proba: ClassVar = {"sample_domain": True}
    __metadata_request__transform: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    def __init__(
        self,
        method: str | Method | Subspace = "auto",
        model: str | nn.Module | type[nn.Module] | None = None,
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

    def fit(self, X: Any, y: Any, *, X_target: Any = None, sample_domain: Any = None) -> Self:
        """Trains, given the target's rows in one of two ways.

        Args:
            X_target: the target's rows, where X holds only the source's.
            sample_domain: for each row of X, a number that is negative for the target and not for
                the source. The target rows' entries in y are never read.
        """
        given = parameters.to_settings(**self.get_params(deep=False))
        method = None if isinstance(self.method, str) else self.method
        module = None if isinstance(self.model, str) else self.model
        options = Request(given, method=method).data().table_options

        X = in_memory.checked(X, "X")
        source, labels, target = in_memory.separate(X, y, X_target, sample_domain)
        if X_target is not None:
            callers.check_target_intact(self, in_memory.count(source) == in_memory.count(target))
            callers.warn_if_unscaled(source, target)
        if target is None:
            if given["method"]["name"] != "source_only":
                warnings.warn(
                    "there are no target rows to adapt to, so the source alone is learned from; "
                    "give fit X_target or sample_domain",
                    stacklevel=2,
                )
            given, method, target = given | {"method": {"name": "source_only"}}, None, source
        datasets = in_memory.as_datasets(source, labels, target, options)
        labels = np.asarray(datasets["source"].labels)  # without those of any totals
        request = Request(given, chooses=True, method=method, module=module)
        config, task, predictor, results = run(request, datasets=datasets)
        for warning in results.warnings:
            warnings.warn(warning, stacklevel=2)

        validate_data(self, X, skip_check_array=True)
        self.classes_ = np.unique(labels)
        self.selection_ = results.selection_json()
        self.config_ = config.to_toml()
        self.predictor_ = predictor
        self._columns = in_memory.columns(X)
        self._n_features_out = predictor.model.feature_count(task.problem.target)
        return self

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Each row's label. Without `sample_domain`, all rows are the target's."""
        probabilities = self.predict_proba(X, sample_domain=sample_domain)
        return self.classes_[self.predictor_.output.decide(probabilities)]

    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Each class's probability, with shape (rows, classes)."""
        return self._apply(Predictor.predict_proba, X, sample_domain)

    def transform(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """The adapted features: what the last layer takes in."""
        return self._apply(Predictor.transform, X, sample_domain)

    def fit_transform(
        self, X: Any, y: Any, *, X_target: Any = None, sample_domain: Any = None
    ) -> np.ndarray:
        """Trains, and returns the features of X's rows, each in its own domain."""
        self.fit(X, y, X_target=X_target, sample_domain=sample_domain)
        return self._apply(Predictor.transform, X, 0 if sample_domain is None else sample_domain)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> float:
        """The accuracy."""
        predicted = self.predict(X, sample_domain=sample_domain)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model for `jaxda.load`, `jaxda predict` and `jaxda export`, with no pickle."""
        check_is_fitted(self)
        storage.save(self.predictor_, Path(folder).resolve())

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "predictor_" in state:
            state["predictor_"] = packing.pack(self.predictor_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "predictor_" in state:
            self.predictor_ = packing.unpack(state["predictor_"])

    def _apply(
        self, function: Callable[[Predictor, Any, Domain], np.ndarray], X: Any, sample_domain: Any
    ) -> np.ndarray:
        check_is_fitted(self)
        X = in_memory.checked(X, "X")
        # A table's columns are found by name, and images are resized.
        if self.predictor_.inputs.encoder.kind == "matrix":
            validate_data(self, X, skip_check_array=True, reset=False)
        X = in_memory.with_columns(X, self._columns, "X")
        return in_memory.by_domain(
            lambda rows, domain: function(self.predictor_, rows, domain), X, sample_domain
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
