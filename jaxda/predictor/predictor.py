"""A trained model, from raw input to the user's own labels."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxda.data.labels import Label
from jaxda.data.scaling import Domain
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.models.architectures import Neighbours
from jaxda.monitor import periods
from jaxda.monitor.drift import Monitor
from jaxda.monitor.limits import Lookout
from jaxda.monitor.reference import Reference
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output
from jaxda.result import Scores
from jaxda.runtime.notices import as_python_warnings

if TYPE_CHECKING:
    from jaxda.report.check_page import CheckReport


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

    def module(self, domain: Domain = "target") -> Any:
        """The user's own module with its trained weights. It takes preprocessed rows."""
        from jaxda.models.layers import in_domain, merge

        member, *others = self.members
        if others or member.custom_module is None or self.model.refinement:
            raise InputError("this model is not one module of your own, so use predict")
        if domain == "target" and member.corrections:
            raise InputError("the module has no place for LDC's corrections, so use predict")
        return merge(member.module, in_domain(member.variables, domain))

    def unrefined(self) -> "Predictor":
        """Without what it has learned from target labels, and the classes that they added."""
        if self.model.refinement is None:
            return self
        output = self.model.refinement.original(self.output, self.members[0].num_classes)
        model = dataclasses.replace(self.model, refinement=None)
        return dataclasses.replace(self, output=output, model=model)

    def monitor(self, on_target: Scores | None = None) -> Monitor:
        """What compares later periods with the data that the model was adapted to."""
        if self.reference is None:
            raise InputError(
                "this model remembers nothing of its data to compare with; fit it again"
            )
        return Monitor(
            self.reference,
            model=self.model,
            inputs=self.inputs,
            output=self.output,
            on_target=on_target,
        )

    def check(self, X: Any, y: Any = None, *, by: Any = None) -> "CheckReport":
        """Compares later rows with the target's, as `jaxda check` does. It trains nothing.

        Args:
            X: one period's rows, or a series: a mapping by name, or a list of tables.
            y: labels for any of the rows, in X's form. By default, a table's own.
            by: the column that cuts X into periods, or each row's period.
        """
        from jaxda.report.check_page import CheckReport

        monitor = self.monitor()
        with as_python_warnings():
            series = periods.from_python(X, y, self.inputs, by)
            return CheckReport([monitor.check(period)[0] for period in series])

    def predict(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each row's value, or its class: the likeliest, unless a metric or costs differ."""
        with as_python_warnings():
            if not self.labels:
                return np.concatenate([x[:, 0] for _, x in self.stream(X, domain)])
            decided = [self.output.decide(p) for _, p in self.stream(X, domain)]
        return self.classes[np.concatenate(decided)]

    def predict_proba(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """Each class's probability, with shape (rows, classes)."""
        if not self.labels:
            raise InputError("this model predicts a quantity, so use predict or predict_interval")
        with as_python_warnings():
            return np.concatenate([p for _, p in self.stream(X, domain)])

    def predict_interval(self, X: Any, domain: Domain = "target") -> np.ndarray:
        """The ends of a regressor's 90% interval, with shape (rows, 2)."""
        if self.labels:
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

        For regression, the columns are the prediction and the ends of its interval.
        """
        limits = self.reference.limits if self.reference else np.zeros((2, 0))
        lookout = Lookout(limits, self.inputs)
        for chunk in self.inputs.chunks(X):
            rows = self.inputs.encode(chunk)
            lookout.watch(chunk, rows)
            yield chunk.ids, self.output.present(self.model.probabilities(rows, domain))
