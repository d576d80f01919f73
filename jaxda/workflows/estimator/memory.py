"""What a fitted estimator keeps, so that labels can refine it."""

import collections
import dataclasses
from typing import Any

import numpy as np

from jaxda.data import keys, split
from jaxda.data.dataset import Dataset, Rows
from jaxda.errors import InputError
from jaxda.predictor.member import Member
from jaxda.predictor.predictor import Predictor
from jaxda.runtime import notices
from jaxda.workflows.deliver import Product
from jaxda.workflows.lesson import Lesson
from jaxda.workflows.teach import teach


@dataclasses.dataclass(frozen=True)
class Memory:
    """Rows are encoded. A pickle keeps `lasting` alone, which has no unlabelled row.

    Attributes:
        taught: the key, the label and the row of each labelled one.
        asked: the keys of the rows that have been in `to_label_`.
    """

    taught: tuple[tuple[int, Any, Any], ...] = ()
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
        """Of rows with the same values, it keeps as many as the target has, the latest first."""
        if self.target is None:
            raise InputError("a pickle keeps none of the target's rows, so give refine X_target")
        assert examples.labels is not None
        rows = predictor.inputs.encode(examples)[:]
        own = keys.row_keys(rows).tolist()
        room = collections.Counter(own) | collections.Counter(keys.row_keys(self.target).tolist())
        latest = [(key, examples.labels[at], rows[[at]]) for at, key in enumerate(own)]
        kept = []
        for each in reversed([*self.taught, *latest]):
            room[each[0]] -= 1
            kept += [each] * (room[each[0]] >= 0)
        return dataclasses.replace(self, taught=tuple(reversed(kept)))

    def refine(self, predictor: Predictor, results: dict[str, Any], method: Any) -> Product:
        assert self.target is not None
        own, labels, rows = zip(*self.taught, strict=True)
        numbers = keys.locate(np.array(own), keys.row_keys(self.target))
        asked, skipped = np.isin(own, [*self.asked]), bool(self.asked - {*own})
        typed, output = np.array(labels, object), predictor.unrefined().output
        with notices.collected() as said:
            parts = split.stacked(rows), typed, ["y"] * len(own), numbers, asked, skipped
            lesson = Lesson.of(output, *parts)
        product = Product(predictor, results, np.zeros(0))
        product = teach(product, lesson, self.candidates, self.target, None, method)
        product.results["warnings"] += [*said, *lesson.warnings(product)]
        return product
