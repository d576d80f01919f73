"""A network and its rows, as they stand before the first step."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax

from jaxda.config.schema import Config
from jaxda.config.settings import merge
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Custom, Member
from jaxda.errors import InputError
from jaxda.learners.base import fit_scaler
from jaxda.methods import Method
from jaxda.models.layers import Module, Variables, activations, initialize, own_weights
from jaxda.models.network import Forest, Network, backbone_module
from jaxda.models.pretrained import BACKBONES
from jaxda.problem import sources
from jaxda.problem.problem import Labelled, Problem
from jaxda.runtime import plugins
from jaxda.training.inference import as_input

MAX_FIRST_LAYER_WEIGHTS = 250_000_000
#: For programs that take longer to optimise than to run.
RUNS_ONCE = {"xla_backend_optimization_level": 0}


class InitialState(NamedTuple):
    """`source` and `target` are the problem's, as the member scales them."""

    member: Member
    problem: Problem
    source: Labelled | None
    target: Rows


def set_up(
    config: Config, method: Method, problem: Problem, start: Member | None, module: Any
) -> InitialState:
    if start and isinstance(start.architecture, Forest):
        raise InputError("the model in model.from is made of trees, which no gradient can adapt")
    if method.needs_classes and not problem.output.labels:
        raise InputError(
            f"{config.method['name']} goes by the probabilities of classes, and the label is a "
            "quantity; choose auto, wdgrl, mmd, coral, dann or ldc"
        )
    scaler, source = fit_scaler(config.data.preprocess, problem, start), problem.source
    if source:
        source = sources.scaled(source, scaler)
    target = scaler.apply(problem.target, "target")
    member = start.unadapted() if start else _untrained(config, problem, target, module)
    member = dataclasses.replace(member, scaler=scaler)
    _check_network(member, method, target)
    return InitialState(member, problem, source, target)


def _untrained(config: Config, problem: Problem, target: Rows, module: Any) -> Member:
    model, classes = config.model, len(problem.output)
    pretrained: Variables = {}
    if model.import_path:
        member = _custom(config, module or model.name, classes, target)
    else:
        settings = model.model_dump(include=set(Network.model_fields))
        if problem.inputs.embedder:
            settings |= {"name": "mlp", "input_name": backbone_module(model.name).names[-1]}
        elif model.name in BACKBONES:
            pretrained = model.pretrained_variables()
        elif model.name == "signalnet":
            settings["window"] = _window(config, problem)
        _check_size(target.shape, model.hidden[0] if model.hidden else classes)
        member = Member(Network(**settings), classes, Scaler(), {})
    if brought := own_weights(member.module):
        return dataclasses.replace(member, variables=jax.device_get(brought))
    example = as_input(member.module, target[:2])
    pretrained = {kind: tree for kind, tree in pretrained.items() if tree}
    variables = _initialize(member.module, jax.random.key(config.seed), example, pretrained)
    return dataclasses.replace(member, variables=jax.device_get(variables))


def _custom(config: Config, module: Any, classes: int, target: Rows) -> Member:
    options = config.model.options
    if plugins.needs_width(module):
        options = {"in_features": target.shape[-1], **options}
    built = plugins.build_module(module, options, classes, seed=config.seed)
    architecture = Custom(name=config.model.name, options=options, unwrap=config.model.unwrap)
    return Member(architecture, classes, Scaler(), {}, custom_module=built)


def _window(config: Config, problem: Problem) -> tuple[int, ...]:
    window = problem.inputs.window
    if not window or "summarize" in config.data.preprocess:
        raise InputError(
            "signalnet takes whole windows, as an array of (rows, steps, channels); if that is "
            'what this is, set data.array = "signals"'
        )
    return window


@functools.partial(jax.jit, static_argnums=0, compiler_options=RUNS_ONCE)
def _initialize(module: Module, key: jax.Array, example: Any, given: Variables) -> Variables:
    # Merged in here, the given weights' random ones are never compiled, which takes seconds.
    return merge(initialize(module, key, example), given)


def _check_size(shape: tuple[int, ...], width: int) -> None:
    if len(shape) == 2 and shape[1] * width > MAX_FIRST_LAYER_WEIGHTS:
        raise InputError(
            f"{shape[1]:,} features into {width:,} units is more than the limit of "
            f"{MAX_FIRST_LAYER_WEIGHTS:,} weights; lower model.hidden, or hash the features"
        )


def _check_network(member: Member, method: Method, target: Rows) -> None:
    """Finds a wrong layer name or output shape before any phase has run."""
    example = as_input(member.module, target[:2])
    layers, _ = jax.eval_shape(
        functools.partial(activations, member.module), member.variables, example
    )
    if layers["logits"].shape != (2, member.num_classes):
        raise InputError(
            f"the model gives logits of shape {layers['logits'].shape} for 2 rows, "
            + (
                f"but the source has {member.num_classes} classes"
                if member.num_classes > 1
                else "but a quantity needs one"
            )
        )
    if method.adabn and "batch_stats" not in member.variables:
        raise InputError(
            "AdaBN needs a network with BatchNorm; on feature vectors, "
            'data.preprocess = "standardize_per_domain" does its job'
        )
    for name in method.layers if method.uses_target else ():
        layers[name]
