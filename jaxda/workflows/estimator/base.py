"""What the classifier and the regressor share."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxda.config.request import Request
from jaxda.data.dataset import Dataset
from jaxda.data.scaling import Domain
from jaxda.errors import InputError
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.inputs import TEXT_COLUMN, as_dataset
from jaxda.runtime import notices
from jaxda.store.mirror import writable_folder
from jaxda.workflows.deliver import Product
from jaxda.workflows.estimator import callers, in_memory, own_model, packing, parameters
from jaxda.workflows.estimator.memory import Memory
from jaxda.workflows.results import selection_of
from jaxda.workflows.run import run

if TYPE_CHECKING:
    from jaxda.report.notebook import Report


class Adaptive(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A subclass has the parameters, and says what it predicts."""

    _task: ClassVar[str]
    method: str | Method | Subspace
    model: Any
    _memory: Memory

    # As in skada, these are routed here without a call to `set_fit_request` and its like.
    __metadata_request__fit: ClassVar = {"X_target": True, "sample_domain": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True}
    __metadata_request__transform: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_target: Any = None,
        sample_domain: Any = None,
        y_target: Any = None,
    ) -> Self:
        """Trains, given the target's rows in one of two ways.

        Args:
            sample_weight: how much each source row of X counts. One of weight 0 is left out.
            X_target: the target's rows, where X holds only the source's.
            sample_domain: for each row of X, a number that is negative for the target and not for
                the sources, which are kept apart. The target rows' entries in y are never read.
            y_target: a label for each target row, with None or NaN where there is none. The model
                is refined with them.
        """
        is_own = own_model.is_estimator(self.model)
        given = parameters.to_settings(**self.get_params(deep=False))
        given["data"]["task"] = self._task
        method = None if isinstance(self.method, str) else self.method
        module = None if is_own or isinstance(self.model, str) else self.model

        was_flat = not hasattr(X, "columns")
        X = in_memory.checked(X, "X")
        if was_flat and in_memory.columns(X) == [TEXT_COLUMN]:
            given["data"].setdefault("text", TEXT_COLUMN)
        source, labels, target = in_memory.separate(X, y, X_target, sample_domain)
        labels = self._checked_labels(labels)
        if X_target is not None:
            callers.check_target_intact(self, in_memory.count(source) == in_memory.count(target))
            callers.warn_if_unscaled(source, target)
        if target is None and is_own:
            raise InputError("to repair a model, give fit X_target or sample_domain")
        if target is None:
            if given["method"]["name"] != "source_only":
                warnings.warn(
                    "there are no target rows to adapt to, so the source alone is learned from; "
                    "give fit X_target or sample_domain",
                    stacklevel=2,
                )
            given, method, target = given | {"method": {"name": "source_only"}}, None, source
        self.model_, self._columns = None, in_memory.columns(X)
        if is_own:
            self.model_, scores = own_model.fitted(self.model, source, labels, self._task)
            source, given["data"]["scores"] = own_model.joined(source, scores)
        request = Request(given, chooses=True, method=method, module=module)
        options = request.data().table_options
        by_row = in_memory.of_the_source(in_memory.count(X), sample_domain, sample_weight)
        with notices.collected() as said:
            datasets = in_memory.as_datasets(
                source, labels, self._with_scores(target), options, **by_row
            )
        labels = np.asarray(datasets["source"].labels)  # without those of any totals
        if (weights := datasets["source"].weights) is not None:
            labels = labels[weights != 0]
        config, task, product, candidates = run(request, datasets=datasets)
        product.results["warnings"][:0] = said

        validate_data(self, X, skip_check_array=True)
        self.config_ = config.to_toml()
        self._note_labels(labels)
        self._n_features_out = product.predictor.model.feature_count(task.problem.target)
        self._keep(product, Memory(target=task.problem.target, candidates=candidates))
        if y_target is not None:
            self._memory = dataclasses.replace(self._memory, asked=frozenset())
            self._refine(target, y_target, None)
        self._warn(())
        return self

    def refine(self, X: Any, y: Any, *, X_target: Any = None) -> Self:
        """Learns from labelled target rows, with those of earlier calls, and measures the model.

        Args:
            X, y: best the target's rows at `to_label_`. A label may be None, NaN or a new class.
            X_target: the target's rows, which an unpickled estimator no longer has.
        """
        check_is_fitted(self)
        before = self._results.get("warnings", ())
        self._refine(X, y, X_target)
        self._warn(before)
        return self

    def check(self, X: Any, y: Any = None) -> "Report":
        """Compares later rows with the target's, as `jaxda check` does. Labels are only scored."""
        from jaxda.report.notebook import Report
        from jaxda.workflows.check import check

        check_is_fitted(self)
        with notices.as_python_warnings():
            return Report(check(self.predictor_, self._examples(X, y))[0])

    def report(self) -> "Report":
        """How good the model is, what changed, and what to do next. A notebook displays it."""
        from jaxda.report.notebook import Report

        check_is_fitted(self)
        if not self._results:
            raise InputError("an estimator that was fitted by 0.1.0 has no report; fit it again")
        return Report(self._results)

    def transform(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """The adapted features: what the last layer takes in."""
        return self._apply(Predictor.transform, X, sample_domain)

    def fit_transform(
        self,
        X: Any,
        y: Any,
        *,
        X_target: Any = None,
        sample_domain: Any = None,
        sample_weight: Any = None,
    ) -> np.ndarray:
        """Trains, and returns the features of X's rows, each in its own domain."""
        self.fit(X, y, X_target=X_target, sample_domain=sample_domain, sample_weight=sample_weight)
        return self._apply(Predictor.transform, X, 0 if sample_domain is None else sample_domain)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model for `jaxda.load`, `jaxda predict` and `jaxda export`, with no pickle."""
        check_is_fitted(self)
        with writable_folder(folder) as path:
            storage.save(self.predictor_, path.resolve())

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "predictor_" in state:
            state["predictor_"] = packing.pack(self.predictor_)
            state["_memory"] = self._memory.lasting()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "predictor_" in state:
            self.predictor_ = packing.unpack(state["predictor_"])
            self._memory = Memory(**state.get("_memory", {}))
            self._results, self.model_ = state.get("_results", {}), state.get("model_")

    def _refine(self, X: Any, y: Any, X_target: Any) -> None:
        examples = self._examples(X, y)
        if not (known := np.flatnonzero(pd.notna(examples.labels))).size:
            raise InputError("there is no label to refine with: all are missing")
        memory = self._memory
        if X_target is not None:
            target = self.predictor_.inputs.encode(self._examples(X_target, None))
            memory = dataclasses.replace(memory, target=target)
        memory = memory.with_labels(self.predictor_, examples.take(known))
        results = self._results or {"warnings": []}
        self._keep(memory.refine(self.predictor_, results, self.config_["method"]), memory)
        self._note_labels()

    def _keep(self, product: Product, memory: Memory) -> None:
        assert memory.target is not None
        budget = self.config_["data"].get("label_budget", 50)
        self.to_label_ = product.worth_labelling(memory.target, budget, self.config_["seed"])
        self.unfamiliar_ = product.unfamiliar_scores()
        self.predictor_, self._memory = product.predictor, memory.asking(self.to_label_)
        self._results = product.results | {"rows_to_label": len(self.to_label_)}
        self.selection_ = selection_of(self._results)

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _note_labels(self, source: np.ndarray | None = None) -> None:
        """Is given the source's labels in `fit`, and called again once the model is refined."""

    def _warn(self, said: Collection[str]) -> None:
        for warning in self._results["warnings"]:
            if warning not in said:
                warnings.warn(warning, stacklevel=3)

    def _examples(self, X: Any, y: Any) -> Dataset:
        examples = as_dataset(self._taken(X), "X", self.predictor_.inputs.options)
        labels = None if y is None else in_memory.partial_labels(y, len(examples))
        return dataclasses.replace(examples, labels=labels, numeric_labels=None)

    def _taken(self, X: Any) -> Any:
        """X as the predictor takes it."""
        if self._columns == [TEXT_COLUMN] and self.predictor_.inputs.texts.columns:
            is_column = np.asarray(X, object).shape[1:] in ((), (1,))
            X = pd.DataFrame({TEXT_COLUMN: np.ravel(np.asarray(X, object))}) if is_column else X
        X = in_memory.checked(X, "X")
        # A table's columns are found by name, and images are resized.
        if self.predictor_.inputs.encoder.kind == "matrix":
            validate_data(self, X, skip_check_array=True, reset=False)
        return self._with_scores(in_memory.with_columns(X, self._columns, "X"))

    def _with_scores(self, X: Any) -> Any:
        if self.model_ is None:
            return X
        own = X[self._columns] if self._columns else X
        return own_model.joined(X, own_model.output(self.model_, own))[0]

    def _apply(
        self, function: Callable[[Predictor, Any, Domain], np.ndarray], X: Any, sample_domain: Any
    ) -> np.ndarray:
        check_is_fitted(self)
        X = self._taken(X)
        return in_memory.by_domain(
            lambda rows, domain: function(self.predictor_, rows, domain), X, sample_domain
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
