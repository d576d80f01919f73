"""The `[method]` table: the learners that it can name besides the methods, and what it builds."""

import dataclasses
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, PositiveInt, Tag

from jaxda.config.schema import ByClass, Config, validate_fields
from jaxda.config.settings import Settings
from jaxda.errors import InputError, unknown
from jaxda.methods import METHODS, Method, combine
from jaxda.methods.clusters import Clusters
from jaxda.methods.combined import Combined
from jaxda.methods.subspace import Subspace
from jaxda.problem.decisions import Aim
from jaxda.problem.output import Output
from jaxda.runtime import plugins

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(gt=0, lt=1)]
#: A number, or a table by class. The tags are no identifiers, so a message leaves them out.
Threshold = Annotated[
    Annotated[Probability | None, Tag("a number")]
    | Annotated[dict[str, Probability], Tag("by class")],
    Discriminator(lambda value: "by class" if isinstance(value, dict) else "a number"),
    ByClass,
]
Metric = Literal["auto", "accuracy", "balanced_accuracy", "f1", "auroc", "average_precision"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Deciding:
    """A learner whose probabilities become labels by these keys, which `Aim` reads."""

    metric: Metric = "auto"
    costs: Annotated[dict[str, Positive], ByClass] = dataclasses.field(default_factory=dict)
    threshold: Threshold = None


@dataclasses.dataclass(frozen=True)
class Linear(Deciding):
    """Logistic regression. It minimises the summed cross-entropy plus `penalty` · ½Σw²."""

    penalty: Positive = 1.0


@dataclasses.dataclass(frozen=True)
class BoostedTrees(Deciding):
    """Gradient boosting. With over two classes, each round grows a tree for each class."""

    rounds: PositiveInt = 100
    leaves: Annotated[int, Field(ge=2, le=512)] = 15
    learning_rate: Positive = 0.1
    leaf_rows: PositiveInt = 10


@dataclasses.dataclass(frozen=True)
class ExtraTrees(Deciding):
    """Extremely randomised trees (Geurts et al., 2006)."""

    trees: PositiveInt = 100
    leaves: Annotated[int, Field(ge=2)] = 2048
    leaf_rows: PositiveInt = 1


@dataclasses.dataclass(frozen=True)
class Auto(Deciding):
    """Many candidates, and a blend of them."""


Plain = Linear | BoostedTrees | ExtraTrees
LEARNERS: dict[str, type] = {
    "linear": Linear,
    "boosted_trees": BoostedTrees,
    "extra_trees": ExtraTrees,
    "auto": Auto,
}
Recipe = Method | Subspace | Clusters | Plain | Auto
_BUILT_IN = METHODS | LEARNERS


def decides(name: str) -> bool:
    """Whether a method has the keys of `Deciding`. Another's `threshold` is a part of its loss."""
    return name in LEARNERS and issubclass(LEARNERS[name], Deciding)


def aim_of(config: Config, output: Output) -> Aim:
    """The other methods give the likeliest class, and find a rare one by `train.class_weight`."""
    name = config.method["name"]
    is_weighted = config.train.class_weight == "balanced" and name != "auto"
    keys = config.method if decides(name) else {"metric": "auto" if is_weighted else "accuracy"}
    aim = Aim.from_method(keys, output)
    if is_weighted and aim.rule == "rare_class":
        return aim._replace(rule="class_weight")
    return aim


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
    if isinstance(method, Deciding):  # TOML has no None
        return {key: x for key, x in dataclasses.asdict(method).items() if x is not None}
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
