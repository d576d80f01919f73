"""The keys of a config, and their checks. `defaults` fills those that follow the model or data."""

import dataclasses
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from jaxda.config.settings import Settings, flatten, validate
from jaxda.data.images.augment import Augmentation
from jaxda.data.scaling import Step
from jaxda.data.tables.options import Column, OneOrMore, TableOptions
from jaxda.errors import InputError, unknown
from jaxda.models.precision import Precision
from jaxda.models.pretrained import load_weights
from jaxda.runtime import plugins
from jaxda.training.optimizer import Descent, Optimizer, Schedule

# The user names the keys of these tables.
_OPEN_TABLES = ("method.", "model.options.", "data.files.", "data.prevalence.")

Fraction = Annotated[float, Field(ge=0, lt=1)]


def _by_class(table: Any) -> Any:
    """A label with a dot in it, such as 1.5, arrives as a table within the table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{rest}": x for rest, x in _by_class(value).items()}
        else:
            flat[str(name)] = value
    return flat


ByClass = pydantic.BeforeValidator(_by_class)


class Section(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class DataConfig(TableOptions, frozen=True):
    source: Annotated[tuple[str, ...], OneOrMore] = ()
    target: str
    test: str | None = None
    validation: str | None = None
    task: Literal["classification", "regression"] = "classification"
    label_scale: Literal["auto", "linear"] = "auto"
    holdout: Fraction = 0.1
    folds: Literal["auto", "random"] = "auto"
    time: Column | None = None
    preprocess: Annotated[tuple[Step, ...], OneOrMore] = ()
    prevalence: Annotated[dict[str, Annotated[float, Field(ge=0, le=1)]], ByClass] | None = None
    pool: bool = False
    label_budget: Annotated[int, Field(ge=0, le=10_000)] = 50

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(**self.model_dump(include=set(TableOptions.model_fields)))

    def scaled_by(self, step: Step) -> Self:
        """With this step in the place of any standardising."""
        kept = [x for x in self.preprocess if not x.startswith(("standardize", "rescale"))]
        return self.model_copy(update={"preprocess": (*kept, step)})


class ModelConfig(Section, frozen=True):
    name: str
    hidden: Annotated[tuple[PositiveInt, ...], OneOrMore] = ()
    dropout: Fraction = 0.0
    image_size: PositiveInt | None = None
    per_image: bool = False
    weights: str | None = None
    revision: str | None = None
    crop: Annotated[float, Field(gt=0, le=1)] | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    finetune: bool = False
    finetune_from: str | None = None
    fixed_statistics: bool = True
    head_first: bool = True
    unwrap: bool = True
    text_encoder: str = "intfloat/e5-small-v2"
    text_tokens: Annotated[int, Field(ge=8)] = 256
    text_as_published: bool = True
    options: dict[str, Any] = {}
    start: str | None = Field(default=None, alias="from")

    @property
    def import_path(self) -> str | None:
        """The name, if it is that of a module of the user's own."""
        return self.name if plugins.is_import_path(self.name) else None

    def pretrained_variables(self) -> dict[str, Any]:
        return load_weights(
            self.name, self.weights, revision=self.revision, mean=self.mean, std=self.std
        )


class TrainConfig(Section, frozen=True):
    steps: Annotated[int, Field(gt=0, lt=2**31)]
    batch_size: Annotated[int, Field(ge=2)]
    learning_rate: Annotated[float, Field(gt=0)]
    optimizer: Descent = "adam"
    schedule: Schedule = "constant"
    warmup: Fraction = 0.0
    clip: Annotated[float, Field(ge=0)] = 0.0
    momentum: Fraction = 0.9
    weight_decay: Annotated[float, Field(ge=0)] = 1e-4
    pretrained_rate: Annotated[float, Field(ge=0)] = 0.1
    precision: Precision = "float32"
    class_weight: Literal["none", "balanced"] = "none"
    label_smoothing: Fraction = 0.0
    augment: Augmentation = Augmentation()
    log_every: PositiveInt = 100
    evaluate_every: NonNegativeInt = 0
    checkpoint_every: NonNegativeInt = 1000

    def build_optimizer(self) -> Optimizer:
        return Optimizer(
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            momentum=self.momentum,
            pretrained_rate=self.pretrained_rate,
            name=self.optimizer,
            schedule=self.schedule,
            warmup=self.warmup or None,
            clip=self.clip or None,
        )


class Config(Section, frozen=True):
    """A run, with every default filled in.

    Attributes:
        method: `name`, and the fields of that method's class.
        pretrain: how the source model is trained, for methods that start from one.
        tensorboard: also write the log for TensorBoard.
    """

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    tensorboard: bool = False
    data: DataConfig
    model: ModelConfig
    method: dict[str, Any]
    train: TrainConfig
    pretrain: TrainConfig | None = None

    def to_toml(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def config_keys(model: type[pydantic.BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        options = typing.get_args(field.annotation) or [field.annotation]
        if typing.get_origin(field.annotation) is dict:  # its keys are the user's own
            options = []
        tables = [x for x in options if isinstance(x, type) and issubclass(x, pydantic.BaseModel)]
        yield from config_keys(tables[0], f"{key}.") if tables else [key]


def check_keys(settings: Settings) -> None:
    """Refuses an unknown key, and suggests the nearest."""
    known = [*(key for key in config_keys(Config) if key != "method"), "method.name"]
    for key, value in flatten(settings):
        if key in known or value == {} or key.startswith(_OPEN_TABLES):
            continue
        if inside := [other for other in known if other.startswith(f"{key}.")]:
            raise InputError(f"{key} is a table, with keys such as {inside[0]}")
        misplaced = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
        raise unknown("key", key, misplaced[:1] or known)


def validate_fields(kind: Any, fields: Settings, prefix: str) -> Any:
    known = [field.name for field in dataclasses.fields(kind)]
    if stray := [key for key in fields if key not in known]:
        raise unknown("key for this method:", prefix + stray[0], (prefix + key for key in known))
    return validate(kind, fields, prefix)
