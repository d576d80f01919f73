"""A trained model, from raw input to the user's own labels."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.labels import Label
from jaxda.data.scaling import Domain
from jaxda.models.network import Neighbours
from jaxda.predictor.member import Ensemble, Member
from jaxda.predictor.outside import Lookout
from jaxda.problem.inputs import Inputs
from jaxda.problem.outputs import Classes
from jaxda.problem.reference import Reference
from jaxda.problem.refinement import Layer
from jaxda.runtime.notices import as_python_warnings


@dataclasses.dataclass(frozen=True, repr=False)
class Predictor:
    """A trained model. Open one with `jaxda.load`.

    Its methods take what training took: a path, a benchmark's name, a DataFrame, a dense or sparse
    matrix, an array of images, or a list of image files. A row's result never depends on the
    other rows. `domain` says where the rows come from.
    """

    output: Classes
    inputs: Inputs
    model: Ensemble
    reference: Reference | None = None

    def __repr__(self) -> str:
        return f"<jaxda.Predictor: {self.inputs.encoder.kind} to {len(self.labels)} classes>"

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
        count = self.members[0].num_classes
        output = Classes(self.labels[:count], self.output.weights and self.output.weights[:count])
        model = dataclasses.replace(self.model, refinement=None)
        return dataclasses.replace(self, output=output, model=model)

    def predict(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each row's label: the likeliest, unless `method.metric` or `method.costs` differ."""
        with as_python_warnings():
            decided = [self.output.decide(p) for _, p in self.stream(X, domain)]
        return self.classes[np.concatenate(decided)]

    def predict_proba(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each class's probability, with shape (rows, classes)."""
        with as_python_warnings():
            return np.concatenate([p for _, p in self.stream(X, domain)])

    def transform(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """The adapted features: what the last layer takes in."""
        chunks = map(self.inputs.encode, self.inputs.chunks(X))
        return np.concatenate([self.model.features(rows, domain) for rows in chunks])

    def stream(
        self, X: Any, domain: Domain = "target"
    ) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
        """The ids, if there are any, and the probabilities, a chunk at a time."""
        limits = self.reference.limits if self.reference else np.zeros((2, 0))
        lookout = Lookout(limits, self.inputs)
        for chunk in self.inputs.chunks(X):
            lookout.watch(chunk, rows := self.inputs.encode(chunk))
            yield chunk.ids, self.model.probabilities(rows, domain)
