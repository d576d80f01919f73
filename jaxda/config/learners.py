"""The `[method]` tables of the learners that take no gradient steps of jaxda's own."""

import dataclasses
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclasses.dataclass(frozen=True)
class Linear:
    """Logistic regression. It minimises the summed cross-entropy plus `penalty` · ½Σw²."""

    penalty: Positive = 1.0


@dataclasses.dataclass(frozen=True)
class BoostedTrees:
    """Gradient boosting. With over two classes, each round grows a tree for each class."""

    rounds: PositiveInt = 100
    leaves: Annotated[int, Field(ge=2, le=512)] = 15
    learning_rate: Positive = 0.1
    leaf_rows: PositiveInt = 10


@dataclasses.dataclass(frozen=True)
class ExtraTrees:
    """Extremely randomised trees (Geurts et al., 2006)."""

    trees: PositiveInt = 100
    leaves: Annotated[int, Field(ge=2)] = 2048
    leaf_rows: PositiveInt = 1


@dataclasses.dataclass(frozen=True)
class Auto:
    """`metric` is what the choice and the verdict go by."""

    metric: Literal["accuracy", "balanced_accuracy", "auroc", "average_precision"] = "accuracy"


Plain = Linear | BoostedTrees | ExtraTrees
LEARNERS: dict[str, type] = {
    "linear": Linear,
    "boosted_trees": BoostedTrees,
    "extra_trees": ExtraTrees,
    "auto": Auto,
}
