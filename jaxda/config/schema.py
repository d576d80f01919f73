"""The keys of a config. `defaults` fills those that depend on the model and the method."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from jaxda.data.images.augment import Augmentation
from jaxda.data.scaling import Step
from jaxda.data.tables.options import ROLES, OneOrMore, TableOptions
from jaxda.models.precision import Precision
from jaxda.models.pretrained import load_weights
from jaxda.training.optimizer import Descent, Optimizer, Schedule

ENTRY_KEYS = tuple(f"data.{role}" for role in ROLES)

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
    holdout: Fraction = 0.1
    preprocess: Annotated[tuple[Step, ...], OneOrMore] = ()
    prevalence: Annotated[dict[str, Annotated[float, Field(ge=0, le=1)]], ByClass] | None = None
    pool: bool = True
    label_budget: Annotated[int, Field(ge=0, le=10_000)] = 50

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(**self.model_dump(include=set(TableOptions.model_fields)))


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
    fixed_statistics: bool = False
    head_first: bool = False
    text_encoder: str = "intfloat/e5-small-v2"
    text_tokens: Annotated[int, Field(ge=8)] = 256
    options: dict[str, Any] = {}
    start: str | None = Field(default=None, alias="from")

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
