"""Trains one member, phase by phase."""

import dataclasses
import functools
import time
from typing import Any, NamedTuple

import jax

from jaxda.data.scaling import Domain, Scaler
from jaxda.errors import InputError
from jaxda.methods import Method, SourceOnly
from jaxda.methods.subspace import Subspace
from jaxda.models.layers import Variables, activations, initialize
from jaxda.models.network import Neighbours, Network, backbone_module
from jaxda.models.pretrained import BACKBONES, load_weights
from jaxda.runs import plugins
from jaxda.runs.config.defaults import merge
from jaxda.runs.config.schema import Config
from jaxda.runs.folder import RunFolder
from jaxda.runs.model.predictor import Custom, Member
from jaxda.runs.phase import Phase, Snapshot
from jaxda.runs.task import Labelled, Task
from jaxda.training.inference import as_input

MAX_FIRST_LAYER_WEIGHTS = 250_000_000


class Fit(NamedTuple):
    """A trained member, the step that it ended at, and what it took."""

    member: Member
    steps: int
    seconds: float
    selected_by: str


def fit(
    config: Config,
    method: Method | Subspace,
    task: Task,
    folder: RunFolder | None = None,
    start: Member | None = None,
    module: Any = None,
    *,
    name: str | None = None,
    offset: int = 0,
) -> Fit:
    """Trains, resuming from the folder's checkpoint if it has one.

    Args:
        start: the trained member that `model.from` names.
        module: a Linen module or class, in place of the config's import path.
        name, offset: what the log calls this member, and the steps of those before it.
    """
    if isinstance(method, Subspace):
        return _fit_subspace(method, *_scale(config, task, start))
    task, member = set_up(config, method, task, start, module)
    step, saved = (folder and folder.checkpoints.latest()) or (0, None)
    if step <= offset:
        step, saved = offset, None
    if folder:
        folder.rewind(step)
    variables, seconds = member.variables, 0.0
    for phase in phases_from(step - offset, config, method, task, member, folder):
        if name:
            own = name if phase.method is method else f"{name}/source"
            phase = dataclasses.replace(phase, name=own, offset=offset + phase.offset)
        end = phase.run(variables, seconds, saved)
        variables, seconds, saved = end.state.model.network, end.seconds, None
    return conclude(member, phase, end)


def set_up(
    config: Config, method: Method, task: Task, start: Member | None = None, module: Any = None
) -> tuple[Task, Member]:
    """The task with its rows scaled, and the member before any step."""
    task, scaler = _scale(config, task, start)
    member = start or _untrained(config, task, module)
    # Another target's statistics are of no use to this one.
    variables = {kind: tree for kind, tree in member.variables.items() if kind != "target_stats"}
    member = dataclasses.replace(member, scaler=scaler, variables=variables)
    _check_network(member, method, task)
    return task, member


def phases_from(
    step: int, config: Config, method: Method, task: Task, member: Member, folder: RunFolder | None
) -> list[Phase]:
    """The phase that a checkpoint of this step belongs to, and any after it."""
    phase = functools.partial(
        Phase, module=member.module, task=task, seed=config.seed, folder=folder
    )
    last = phase(
        name=config.method["name"].rpartition(":")[2],
        method=method,
        settings=config.train,
        offset=config.pretrain.steps if config.pretrain else 0,
        selects=task.validation is not None,
    )
    if config.pretrain and step <= last.offset:
        return [phase(name="source_only", method=SourceOnly(), settings=config.pretrain), last]
    return [last]


def conclude(member: Member, last: Phase, end: Snapshot) -> Fit:
    """The member, with the weights that its last phase delivers."""
    state, best, seconds = end
    model = best.model if best else state.model
    member = dataclasses.replace(
        member, variables=model.network, corrections=last.method.corrections(model)
    )
    selected_by = f"data.validation, at step {best.step}" if best else "last step"
    return Fit(member, last.offset + last.settings.steps, float(seconds), selected_by)


def _scale(config: Config, task: Task, start: Member | None) -> tuple[Task, Scaler]:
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


def _fit_subspace(method: Subspace, task: Task, scaler: Scaler) -> Fit:
    if len(task.target.shape) > 2:
        raise InputError("tca and gfk take feature vectors; for images, use a frozen backbone")
    if task.target.shape[0] < 2:
        raise InputError("tca and gfk need at least two target rows")
    assert task.source is not None
    started = time.perf_counter()
    variables = method.fit(task.source.rows, task.source.labels, task.target)
    member = Member(Neighbours(unit_norm=method.unit_norm), len(task.classes), scaler, variables)
    return Fit(member, 0, time.perf_counter() - started, "closed form")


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
    initial = jax.jit(initialize, static_argnums=0)(
        member.module, jax.random.key(config.seed), example
    )
    variables = merge(jax.device_get(initial), {kind: x for kind, x in pretrained.items() if x})
    return dataclasses.replace(member, variables=variables)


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
