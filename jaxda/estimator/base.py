"""What the classifier and the regressor share."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Collection, Sequence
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

from jaxda import migrate
from jaxda.config.request import Request
from jaxda.data.dataset import Dataset
from jaxda.data.scaling import Domain
from jaxda.errors import InputError
from jaxda.estimator import callers, examples, own_model, parameters, pickling
from jaxda.methods import Method
from jaxda.methods.clusters import Clusters
from jaxda.methods.subspace import Subspace
from jaxda.monitor import periods
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.inputs import TEXT_COLUMN, as_dataset
from jaxda.refine import answers
from jaxda.report.results import judgement
from jaxda.report.wording import warnings_of
from jaxda.result import verbatim
from jaxda.run.run import Run
from jaxda.run.task import Task
from jaxda.runtime import notices
from jaxda.store.mirror import writable_folder

if TYPE_CHECKING:
    from jaxda.report.notebook import Report


class Adaptive(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A subclass has the parameters, and says what it predicts."""

    _task: ClassVar[str]
    method: str | Method | Subspace | Clusters
    model: Any
    _run: Run
    _asked: pickling.KeyedRows
    _is_example: np.ndarray | None = None  # of the target's rows, if some are totals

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
        given = parameters.to_settings(**self.get_params(deep=False))
        given["data"]["task"] = self._task
        is_own = own_model.is_estimator(self.model)
        method = None if isinstance(self.method, str) else self.method
        module = None if is_own or isinstance(self.model, str) else self.model

        was_flat = not hasattr(X, "columns")
        X = examples.checked(X, "X")
        if was_flat and examples.columns(X) == [TEXT_COLUMN]:
            given["data"].setdefault("text", TEXT_COLUMN)
        source, labels, target = examples.separate(X, y, X_target, sample_domain)
        labels = self._checked_labels(labels)
        if X_target is not None:
            callers.check_target_intact(self, examples.count(source) == examples.count(target))
            callers.warn_if_unscaled(source, target)
        if target is None:
            self._note_missing_target(given["method"]["name"])
            given["method"] = {"name": "source_only"}
            method = None
            target = source
        self._columns = examples.columns(X)
        self.model_ = None
        if is_own:
            groups = own_model.groups_of(given, source, labels, target)
            self.model_, scores = own_model.fitted(self.model, source, labels, self._task, groups)
            source, given["data"]["scores"] = own_model.joined(source, scores)

        request = Request(given, chooses=True, method=method, module=module)
        options = request.data().table_options
        by_row = examples.of_the_source(examples.count(X), sample_domain, sample_weight)
        with notices.collected() as logged:
            datasets = examples.as_datasets(
                source, labels, self._with_scores(target), options, **by_row
            )
        labels = examples.counted_labels(datasets["source"])
        self._is_example = examples.kept_rows(datasets["target"], examples.count(target))
        run = Run.fit(request, datasets=datasets)

        validate_data(self, X, skip_check_array=True)
        self.config_ = run.config.to_toml()
        self._note_labels(labels)
        self._keep_fitted(run, logged)
        if y_target is not None:
            # These labels were chosen before any row was asked for.
            self._run = dataclasses.replace(self._run, to_label=self.to_label_[:0])
            self._refine(target, y_target)
        self._warn(())
        return self

    def refine(self, X: Any, y: Any, *, X_target: Any = None) -> Self:
        """Learns from labelled target rows, with those of earlier calls, and measures the model.

        Args:
            X, y: best the target's rows at `to_label_`. A label may be None, NaN or a new class.
            X_target: the target's rows, which an unpickled estimator no longer has.
        """
        check_is_fitted(self)
        said = warnings_of(self._run.result)
        if X_target is not None:
            given = self._examples(X_target, None)
            if self._is_example is not None and len(given) == len(self._is_example):
                given = given.take(np.flatnonzero(self._is_example))
            target = self.predictor_.inputs.encode(given)
            self._run = pickling.with_target(self._run, self._asked, target)
        self._refine(X, y)
        self._warn(said)
        return self

    def check(self, X: Any, y: Any = None, *, by: Any = None) -> "Report":
        """Compares later rows with the target's, as `jaxda check` does. It trains nothing.

        Args:
            X: one period's rows, or a series: a mapping by name, or a list of DataFrames.
            y: labels for any of the rows, in X's form.
            by: the column that cuts X into periods, or each row's period.
        """
        check_is_fitted(self)
        with notices.as_python_warnings():
            if (parts := periods.several(X)) is None:
                return self.predictor_.check(self._taken(X), y, by=by)
            taken = {name: self._taken(part) for name, part in parts.items()}
            return self.predictor_.check(taken, y, by=by)

    def report(self) -> "Report":
        """How good the model is, what changed, and what to do next. A notebook displays it."""
        from jaxda.report.notebook import Report

        check_is_fitted(self)
        return Report(self._run.result)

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
        if "_run" in state:
            state["_run"] = pickling.pack(self._run, state.pop("_asked"))
            del state["predictor_"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate.estimator(state)
        super().__setstate__(state)
        if "_run" in state:
            self._run, self._asked = pickling.unpack(state["_run"])
            self.predictor_ = self._run.predictor

    def _note_missing_target(self, method: str) -> None:
        if own_model.is_estimator(self.model):
            raise InputError("to repair a model, give fit X_target or sample_domain")
        if method != "source_only":
            warnings.warn(
                "there are no target rows to adapt to, so the source alone is learned from; "
                "give fit X_target or sample_domain",
                stacklevel=3,
            )

    def _keep_fitted(self, run: Run, logged: Sequence[str]) -> None:
        """Lets the source's rows go. `logged` are the warnings from before the run began."""
        assert run.task is not None
        problem = run.task.problem
        task = Task.from_target(problem.target, problem.inputs, problem.output)
        result = run.result
        result = dataclasses.replace(result, data_warnings=verbatim(*logged) + result.data_warnings)
        self._n_features_out = run.predictor.model.feature_count(problem.target)
        self._keep(dataclasses.replace(run, task=task, result=result))

    def _refine(self, X: Any, y: Any) -> None:
        run = self._run
        labelled = self._examples(X, y)
        known = np.flatnonzero(pd.notna(labelled.labels))
        if not known.size:
            raise InputError("there is no label to refine with: all are missing")
        if run.task is None:
            raise InputError("a pickle keeps none of the target's rows, so give refine X_target")
        labelled = labelled.take(known)
        latest = answers.from_rows(
            run.predictor.inputs.encode(labelled)[:],
            np.asarray(labelled.labels).tolist(),
            run.task.problem.target,
            place="y",
            asked=run.all_asked,
            labelled=[answer.number for answer in run.answers],
        )
        self._keep(run.refine(latest))
        self._note_labels()

    def _keep(self, run: Run) -> None:
        self._run = run
        self._asked = pickling.asked_rows(run)
        self.predictor_ = run.predictor
        self.to_label_ = run.to_label
        self.unfamiliar_ = run.novelty_scores()
        if self._is_example is not None:
            self.to_label_ = np.flatnonzero(self._is_example)[run.to_label]
            self.unfamiliar_ = np.full(len(self._is_example), np.nan, np.float32)
            self.unfamiliar_[self._is_example] = run.novelty_scores()
        self.selection_ = judgement(run.result) if run.result.verdict else {}

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _note_labels(self, source: np.ndarray | None = None) -> None:
        """Is given the source's labels in `fit`, and called again once the model is refined."""

    def _warn(self, said: Collection[str]) -> None:
        for warning in warnings_of(self._run.result):
            if warning not in said:
                warnings.warn(warning, stacklevel=3)

    def _examples(self, X: Any, y: Any) -> Dataset:
        dataset = as_dataset(self._taken(X), "X", self.predictor_.inputs.options)
        labels = None if y is None else examples.partial_labels(y, len(dataset))
        return dataclasses.replace(dataset, labels=labels, numeric_labels=None)

    def _taken(self, X: Any) -> Any:
        """X as the predictor takes it."""
        if self._columns == [TEXT_COLUMN] and self.predictor_.inputs.texts.columns:
            is_column = np.asarray(X, object).shape[1:] in ((), (1,))
            X = pd.DataFrame({TEXT_COLUMN: np.ravel(np.asarray(X, object))}) if is_column else X
        X = examples.checked(X, "X")
        # A table's columns are found by name, and images are resized.
        if self.predictor_.inputs.encoder.kind == "matrix":
            validate_data(self, X, skip_check_array=True, reset=False)
        return self._with_scores(examples.with_columns(X, self._columns, "X"))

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
        return examples.by_domain(
            lambda rows, domain: function(self.predictor_, rows, domain), X, sample_domain
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
