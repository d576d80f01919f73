"""A member and its rows, as they stand before the first step."""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax

from jaxda.config.schema import Config
from jaxda.config.settings import merge
from jaxda.data.scaling import Domain, Scaler
from jaxda.errors import InputError
from jaxda.methods import Method
from jaxda.models.layers import Variables, activations, initialize
from jaxda.models.network import Network, backbone_module
from jaxda.models.pretrained import BACKBONES, load_weights
from jaxda.predictor.predictor import Custom, Member
from jaxda.problem.problem import Labelled, Task
from jaxda.runtime import plugins
from jaxda.training.inference import as_input

MAX_FIRST_LAYER_WEIGHTS = 250_000_000


def set_up(
    config: Config, method: Method, task: Task, start: Member | None = None, module: Any = None
) -> tuple[Task, Member]:
    """The task with its rows scaled, and the member before any step."""
    task, scaler = scale_task(config, task, start)
    member = start.unadapted() if start else _untrained(config, task, module)
    member = dataclasses.replace(member, scaler=scaler)
    _check_network(member, method, task)
    return task, member


def scale_task(config: Config, task: Task, start: Member | None) -> tuple[Task, Scaler]:
    if start:
        scaler = start.scaler.retarget(task.target)
    else:
        assert task.source is not None
        scaler = Scaler.fit(config.data.preprocess, task.source.rows, task.target)

    def scale(data: Labelled | None, domain: Domain) -> Any:
        return data and data._replace(rows=scaler.apply(data.rows, domain))

    scaled = dataclasses.replace(
        task,
        source=scale(task.source, "source"),
        holdout=scale(task.holdout, "source"),
        target=scaler.apply(task.target, "target"),
        validation=scale(task.validation, "target"),
        scored=scale(task.scored, "target"),
    )
    return scaled, scaler


def _untrained(config: Config, task: Task, module: Any) -> Member:
    model, classes = config.model, len(task.classes)
    pretrained: Variables = {}
    if plugins.is_import_path(model.name):
        custom = plugins.build_module(module or model.name, model.options, classes)
        member = Member(
            Custom(name=model.name, options=model.options), classes, Scaler(), {}, None, custom
        )
    else:
        settings = model.model_dump(include={"name", "hidden", "dropout", "finetune", "per_image"})
        if task.inputs.embedder:
            settings |= {"name": "mlp", "input_name": backbone_module(model.name).names[-1]}
        elif model.name in BACKBONES:
            pretrained = load_weights(model.name, model.weights)
        _check_size(task.target.shape, model.hidden[0] if model.hidden else classes)
        member = Member(Network(**settings), classes, Scaler(), {})
    example = as_input(member.module, task.target[:2])
    pretrained = {kind: tree for kind, tree in pretrained.items() if tree}
    variables = _initialize(member.module, jax.random.key(config.seed), example, pretrained)
    return dataclasses.replace(member, variables=jax.device_get(variables))


@functools.partial(jax.jit, static_argnums=0)
def _initialize(module: nn.Module, key: jax.Array, example: Any, given: Variables) -> Variables:
    # Merged in here, the given weights' random ones are never compiled, which takes seconds.
    return merge(initialize(module, key, example), given)


def _check_size(shape: tuple[int, ...], width: int) -> None:
    if len(shape) == 2 and shape[1] * width > MAX_FIRST_LAYER_WEIGHTS:
        raise InputError(
            f"{shape[1]:,} features into {width:,} units is more than the limit of "
            f"{MAX_FIRST_LAYER_WEIGHTS:,} weights; lower model.hidden, or hash the features"
        )


def _check_network(member: Member, method: Method, task: Task) -> None:
    """Finds a wrong layer name or output shape before any phase has run."""
    example = as_input(member.module, task.target[:2])
    layers, _ = jax.eval_shape(
        functools.partial(activations, member.module), member.variables, example
    )
    if layers["logits"].shape != (2, len(task.classes)):
        raise InputError(
            f"the model gives logits of shape {layers['logits'].shape} for 2 rows, "
            f"but the source has {len(task.classes)} classes"
        )
    if method.adabn and "batch_stats" not in member.variables:
        raise InputError(
            "AdaBN needs a network with BatchNorm; on feature vectors, "
            'data.preprocess = "standardize_per_domain" does its job'
        )
    for name in method.layers if method.uses_target else ():
        layers[name]
