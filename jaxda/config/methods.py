"""The `[method]` table: the learners that it can name besides the methods, and what it builds."""

import dataclasses
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from jaxda.config.schema import ByClass, validate_fields
from jaxda.config.settings import Settings
from jaxda.errors import InputError, unknown
from jaxda.methods import METHODS, Method, combine
from jaxda.methods.clusters import Clusters
from jaxda.methods.combined import Combined
from jaxda.methods.subspace import Subspace
from jaxda.runtime import plugins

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
Recipe = Method | Subspace | Clusters | Plain | Auto
_BUILT_IN = METHODS | LEARNERS


def method_class(name: str) -> type:
    """The class that `method.name` stands for. An import path is imported."""
    if name not in _BUILT_IN and not plugins.is_import_path(name):
        raise unknown("method", name, _BUILT_IN)
    kind = _BUILT_IN.get(name) or plugins.import_object(name)
    if not (isinstance(kind, type) and issubclass(kind, Recipe)):
        raise InputError(f"{name} is not a subclass of jaxda.methods.Method")
    return kind


def build_method(table: Settings, prefix: str = "method.") -> Recipe:
    """The method that a `[method]` table describes. A key that it lacks has the class's default."""
    fields = dict(table)
    kind = method_class(str(fields.pop("name")))
    plus = fields.pop("plus", None)
    if isinstance(fields.get("layers"), str):
        fields["layers"] = [fields["layers"]]
    method = validate_fields(kind, fields, prefix)
    if not plus:
        return method

    parts = [method]
    for name, extra in plus_tables(plus).items():
        if plugins.is_import_path(name):
            raise InputError(f"method.plus takes built-in methods; make {name} the method.name")
        parts.append(build_method({**extra, "name": name}, f"{prefix}plus.{name}."))
    if not all(isinstance(part, Method) for part in parts):
        raise InputError("only gradient methods have a loss, so method.plus can't combine these")
    return combine(*parts)


def describe_method(method: Recipe, plus: Any) -> Settings:
    """All the keys of its table but `name`. `plus` is as the user wrote it."""
    if not (plus and isinstance(method, Combined)):
        return dataclasses.asdict(method)
    extras = dict(zip(plus_tables(plus), map(dataclasses.asdict, method.extras), strict=True))
    return {**dataclasses.asdict(method.main), "plus": extras}


def plus_tables(plus: Any) -> dict[str, Settings]:
    """A table for each name in `method.plus`, which may also be a name or a list of names."""
    if isinstance(plus, str):
        return {plus: {}}
    if isinstance(plus, list):
        return {str(name): {} for name in plus}
    if isinstance(plus, dict) and all(isinstance(table, dict) for table in plus.values()):
        return plus
    raise InputError("method.plus takes methods' names, or keys such as method.plus.bnm.weight")
