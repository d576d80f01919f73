"""Lists what programs can be written against."""

import dataclasses
import hashlib
import inspect

import jax
import jax.numpy as jnp
import pydantic
import typer

import jaxda
from jaxda.cli import app
from jaxda.config.methods import LEARNERS, Auto
from jaxda.config.schema import Config, config_keys
from jaxda.methods import METHODS
from jaxda.models.layers import initialize
from jaxda.models.network import MODELS, Network

# The built-in methods' other attributes, and the fields of `Predictor`, are internal.
ESTIMATOR = ["fit", "fit_transform", "predict", "transform", "score", "save"]
ESTIMATOR += ["refine", "check", "report"]
MEMBERS = {
    "jaxda.Batch": ["source", "labels", "target", "weights"],
    "jaxda.State": ["step", "horizon", "model", "progress"],
    "jaxda.Model": ["network", "method"],
    "jaxda.Trainer": ["init", "step", "predict", "merge", "corrections"],
    **{f"jaxda.online.{name}": ["init", "step"] for name in ("AdaBN", "TENT", "BalancedTENT")},
    "jaxda.Predictor": [
        *("classes", "predict", "predict_proba", "predict_interval", "transform", "stream"),
        *("check", "module"),
    ],
    "jaxda.DomainAdaptiveClassifier": [*ESTIMATOR, "predict_proba"],
    "jaxda.DomainAdaptiveRegressor": [*ESTIMATOR, "predict_interval"],
    "jaxda.methods.Context": [
        *("source", "target", "labels", "weights", "variables", "adversary"),
        *("step", "progress", "ramp", "key", "has_classes", "by_position"),
    ],
    "jaxda.methods.Method": [
        *("adaptation_loss", "classification_loss", "loss", "init_variables", "forward"),
        *("adversary_steps", "adversary_learning_rate", "init_adversary", "adversary_loss"),
        *("pairs", "uses_source", "needs_source_model", "frozen_groups"),
        *("init_model", "perturb", "remember", "needs_classes", "for_network"),
    ],
}
MADE_BY_JAXDA = ("jaxda.Predictor", "jaxda.State", "jaxda.online.State", "jaxda.methods.Context")


def python():
    """Each public name, with its parameters if users call it."""
    found = {}
    for module in (jaxda, jaxda.losses, jaxda.methods, jaxda.online, jaxda.selection):
        for name in module.__all__:
            found[path := f"{module.__name__}.{name}"] = getattr(module, name)
            found |= {f"{path}.{m}": getattr(found[path], m) for m in MEMBERS.get(path, ())}
    return {path: [] if path in MADE_BY_JAXDA else parameters(x) for path, x in found.items()}


def parameters(function):
    """As a `def` lists them, without annotations: `["run", "*", "module=None"]`."""
    if not callable(function) or (inspect.isclass(function) and issubclass(function, Exception)):
        return []
    listed = []
    for p in inspect.signature(function).parameters.values():
        if p.kind is p.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        stars = "*" if p.kind is p.VAR_POSITIONAL else ""
        listed.append(stars + p.name + ("" if p.default is p.empty else f"={p.default!r}"))
    return listed


def commands(group=None, prefix=""):
    """Each command's arguments and flags, in the form of `parameters`."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{name} ")
            continue
        flags = [p for p in command.params if p.param_type_name == "option"]
        arguments = [p.metavar or p.name.upper() for p in command.params if p not in flags]
        written = [p.opts[0] + ("" if p.required else f"={p.default!r}") for p in flags]
        found[prefix + name] = [*arguments, "*", *written]
    return found


def config():
    """Each key, and `KEY=VALUE` for each name that a key can be set to."""
    keys = [key for key in config_keys(Config) if key != "method"]
    keys += ["method.name", "method.plus", *(f"method.{f.name}" for f in dataclasses.fields(Auto))]
    keys += [f"method.name={name}" for name in (*METHODS, *LEARNERS)]
    keys += [f"model.name={name}" for name in MODELS]
    for schema in (Config.model_json_schema(), pydantic.TypeAdapter(Auto).json_schema()):
        for table in (schema, *schema.get("$defs", {}).values()):
            for key, field in table["properties"].items():
                keys += [f"{key}={name}" for name in field.get("items", field).get("enum", ())]
    for name, method in (METHODS | LEARNERS).items():
        keys += [f"method.{field.name} of {name}" for field in dataclasses.fields(method)]
    return keys


def networks():
    """A hash of each network's variables' names and shapes, by which stored weights are read."""

    def layout(name):
        small = {"convnet": 28, "lenet": 28, "svhnnet": 28, "shot_dtn": 32}
        side = None if name in ("mlp", "signalnet") else small.get(name, 224)
        shape = (2, side, side, 1 if name == "convnet" else 3) if side else (2, 5)
        window = (5, 1) if name == "signalnet" else ()
        module = Network(name=name, hidden=(4,), window=window).build(3)
        tree = jax.eval_shape(lambda: initialize(module, jax.random.key(0), jnp.zeros(shape)))
        leaves = jax.tree.leaves_with_path(tree)
        listing = sorted(f"{'/'.join(k.key for k in path)} {x.shape}" for path, x in leaves)
        return hashlib.sha256("\n".join(listing).encode()).hexdigest()[:16]

    return {name: layout(name) for name in MODELS}
