"""A trained model, from raw input to the user's own labels."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.labels import Label
from jaxda.data.scaling import Domain
from jaxda.errors import InputError
from jaxda.models.network import Neighbours
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.outside import Lookout
from jaxda.problem.inputs import Inputs
from jaxda.problem.outputs import Classes
from jaxda.problem.quantity import Output, Quantity
from jaxda.problem.reference import Reference
from jaxda.problem.refinement import Layer
from jaxda.problem.residuals import Residuals
from jaxda.runtime.notices import as_python_warnings


@dataclasses.dataclass(frozen=True, repr=False)
class Predictor:
    """A trained model. Open one with `jaxda.load`.

    Its methods take what training took: a path, a benchmark's name, a DataFrame, a dense or sparse
    matrix, an array of images, or a list of image files. A row's result never depends on the
    other rows. `domain` says where the rows come from.
    """

    output: Output
    inputs: Inputs
    model: Ensemble
    reference: Reference | None = None

    def __repr__(self) -> str:
        gives = f"{len(self.labels)} classes" if self.labels else "a quantity"
        return f"<jaxda.Predictor: {self.inputs.encoder.kind} to {gives}>"

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.output.labels

    @property
    def members(self) -> tuple[Member, ...]:
        return self.model.members

    @property
    def classes(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(self.labels)

    @property
    def holds_training_rows(self) -> bool:
        neighbours = any(isinstance(each.architecture, Neighbours) for each in self.members)
        return neighbours or self.model.refinement is not None

    def layer_for(self, rows: Rows) -> Layer:
        """Where such rows are best compared. Signals say little as they are."""
        is_raw = bool(getattr(self.inputs.encoder, "window", None))
        return self.model.layer_for(rows, is_raw)

    def unrefined(self) -> "Predictor":
        """Without what labelled target rows have taught it, and the classes that they added."""
        count, output = self.members[0].num_classes, self.output
        if isinstance(output, Classes):
            output = Classes(output.labels[:count], output.weights and output.weights[:count])
        elif isinstance(self.model.refinement, Residuals):
            knots = tuple(self.model.refinement.spread[0].tolist())
            output = dataclasses.replace(output, knots=knots)
        model = dataclasses.replace(self.model, refinement=None)
        return dataclasses.replace(self, output=output, model=model)

    def predict(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each row's amount, or its class: the likeliest, unless a metric or costs differ."""
        with as_python_warnings():
            if isinstance(self.output, Quantity):
                return np.concatenate([x[:, 0] for _, x in self.stream(X, domain)])
            decided = [self.output.decide(p) for _, p in self.stream(X, domain)]
        return self.classes[np.concatenate(decided)]

    def predict_proba(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each class's probability, with shape (rows, classes)."""
        if isinstance(self.output, Quantity):
            raise InputError("this model predicts a quantity, so use predict or predict_interval")
        with as_python_warnings():
            return np.concatenate([p for _, p in self.stream(X, domain)])

    def predict_interval(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """The ends of a quantity's 90% interval, with shape (rows, 2)."""
        if not isinstance(self.output, Quantity):
            raise InputError("this model predicts classes, so use predict or predict_proba")
        with as_python_warnings():
            return np.concatenate([x[:, 1:] for _, x in self.stream(X, domain)])

    def transform(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """The adapted features: what the last layer takes in."""
        chunks = map(self.inputs.encode, self.inputs.chunks(X))
        return np.concatenate([self.model.features(rows, domain) for rows in chunks])

    def stream(
        self, X: Any, domain: Domain = "target"
    ) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
        """The ids, if there are any, and the probabilities, a chunk at a time.

        For a quantity, the columns are the prediction and the ends of its interval.
        """
        limits = self.reference.limits if self.reference else np.zeros((2, 0))
        lookout = Lookout(limits, self.inputs)
        for chunk in self.inputs.chunks(X):
            lookout.watch(chunk, rows := self.inputs.encode(chunk))
            yield chunk.ids, self.output.present(self.model.probabilities(rows, domain))
