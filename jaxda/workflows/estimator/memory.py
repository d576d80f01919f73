"""What a fitted estimator keeps, so that labels can refine it."""

import dataclasses
from typing import Any

import numpy as np

from jaxda.data import keys
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.labels import class_numbers
from jaxda.errors import InputError
from jaxda.predictor.member import Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Labelled
from jaxda.workflows import labels
from jaxda.workflows.deliver import Product
from jaxda.workflows.teach import Lesson, of_choice, teach


@dataclasses.dataclass(frozen=True)
class Memory:
    """Rows are encoded. A pickle keeps `lasting` alone, which has no unlabelled row.

    Attributes:
        taught: the label and the row of each labelled one, by its key.
        asked: the keys of the rows that have been in `to_label_`.
    """

    taught: dict[int, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    asked: frozenset[int] = frozenset()
    target: Rows | None = None
    candidates: dict[str, Member] = dataclasses.field(default_factory=dict)

    def lasting(self) -> dict[str, Any]:
        return {"taught": self.taught, "asked": self.asked}

    def asking(self, numbers: np.ndarray) -> "Memory":
        if self.target is None or not numbers.size:
            return self
        return dataclasses.replace(
            self, asked=self.asked | {*keys.row_keys(self.target[numbers]).tolist()}
        )

    def with_labels(self, predictor: Predictor, examples: Dataset) -> "Memory":
        """Rows with the same values and label count once."""
        assert examples.labels is not None
        rows, given = predictor.inputs.encode(examples)[:], examples.labels.tolist()
        found = zip(keys.row_keys(rows).tolist(), given, strict=True)
        taught = {key: (label, rows[[at]]) for at, (key, label) in enumerate(found)}
        return dataclasses.replace(self, taught=self.taught | taught)

    def refine(self, predictor: Predictor, results: dict[str, Any], method: Any) -> Product:
        if self.target is None:
            raise InputError("a pickle keeps none of the target's rows, so give refine X_target")
        given, rows = zip(*self.taught.values(), strict=True)
        classes, unseen = class_numbers(np.array(given, object), predictor.unrefined().labels)
        data = Labelled(labels.stacked(rows), classes, tuple(unseen))
        numbers = keys.locate(np.array([*self.taught]), keys.row_keys(self.target))
        asked = np.array([key in self.asked for key in self.taught])
        lesson = Lesson(data, numbers, asked, f"{len(given):,} labelled target rows")
        product = Product(predictor, results, np.zeros(0))
        product = teach(product, lesson, self.candidates, self.target, None, method)
        product.results["warnings"] += of_choice(lesson, product.results)
        return product
