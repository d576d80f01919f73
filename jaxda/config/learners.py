"""The `[method]` tables of the learners that take no gradient steps of jaxda's own."""

import dataclasses
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from jaxda.config.schema import ByClass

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
    """What the decisions go by: `metric`, or else `costs`, the cost of missing each class."""

    metric: Literal["accuracy", "balanced_accuracy", "f1", "auroc", "average_precision"] = (
        "accuracy"
    )
    costs: Annotated[dict[str, Positive], ByClass] = dataclasses.field(default_factory=dict)


Plain = Linear | BoostedTrees | ExtraTrees
LEARNERS: dict[str, type] = {
    "linear": Linear,
    "boosted_trees": BoostedTrees,
    "extra_trees": ExtraTrees,
    "auto": Auto,
}
