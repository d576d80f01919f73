"""One method with the adaptation losses of others added."""

from typing import Any

import jax
from flax import struct
from jax import Array

from jaxda.errors import InputError
from jaxda.methods.base import Batch, Context, Method, Metrics, Model, static
from jaxda.methods.context import by_position
from jaxda.methods.dann import DANN
from jaxda.models.layers import Layers, Module, Variables


def combine(main: Method, *extras: Method) -> Method:
    """`main`, with each extra's weighted adaptation loss added to its loss.

    `main` decides the forward pass and what trains, and it alone may have an adversary.
    """
    for extra in extras:
        name = type(extra).__name__
        if isinstance(extra, DANN) and extra.discriminator_steps:
            raise InputError(f"to add {name} to another method, set its discriminator_steps to 0")
        if extra.adversary_steps or type(extra).forward is not Method.forward or extra.adabn:
            raise InputError(f"{name} can't be added to another method; make it the main one")
        if not extra.uses_target or (extra.uses_source and not main.uses_source):
            raise InputError(f"{name} can't be added to {type(main).__name__}")
    layers = tuple(dict.fromkeys(name for part in (main, *extras) for name in part.layers))
    return Combined(layers=layers, adabn=main.adabn, main=main, extras=extras)


def _of_main(name: str) -> Any:
    return property(lambda self: getattr(self.main, name))


class Combined(Method):
    """What `combine` returns. Each part's variables are kept under its position."""

    layers: tuple[str, ...] = static(())
    main: Method = struct.field(default_factory=Method)
    extras: tuple[Method, ...] = ()

    uses_source = _of_main("uses_source")
    needs_source_model = _of_main("needs_source_model")
    frozen_groups = _of_main("frozen_groups")
    own_group = _of_main("own_group")
    adversary_steps = _of_main("adversary_steps")
    adversary_learning_rate = _of_main("adversary_learning_rate")

    def loss(self, context: Context) -> tuple[Array, Metrics]:
        loss, metrics = self.main.loss(_seen_by(0, context))
        for index, extra in enumerate(self.extras, start=1):
            term = extra.adaptation_loss(_seen_by(index, context).by_position())
            loss += extra.coefficient * term
            metrics[f"{type(extra).__name__.lower()}_loss"] = term
        return loss, metrics

    def for_network(self, module: Module) -> Method:  # type: ignore[override]
        return combine(*(part.for_network(module) for part in self._parts))

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        keys = jax.random.split(key, len(self.extras))
        rows = by_position(layers, 0)  # LDC, as the main method, is given whole layers
        extras = [extra.init_variables(k, rows) for extra, k in zip(self.extras, keys, strict=True)]
        return _join([self.main.init_variables(key, layers), *extras])

    def init_model(self, model: Model) -> Model:
        models = [
            part.init_model(model._replace(method=_part(index, model.method)))
            for index, part in enumerate(self._parts)
        ]
        return models[0]._replace(method=_join([each.method for each in models]))

    def forward(
        self, module: Module, model: Model, batch: Batch, key: Array
    ) -> tuple[Layers, Layers, Model]:
        own = [_part(index, model.method) for index in range(len(self._parts))]
        main = self.main if self.main.uses_target else Method(adabn=self.adabn)
        source, target, model = main.forward(module, model._replace(method=own[0]), batch, key)
        return source, target, model._replace(method=_join([model.method, *own[1:]]))

    @property
    def needs_classes(self) -> bool:  # type: ignore[override]
        return any(part.needs_classes for part in self._parts)

    def perturb(self, target: Any, key: Array) -> Any:
        copies = (part.perturb(target, key) for part in self._parts)
        return next((copy for copy in copies if copy is not None), None)

    def remember(self, context: Context) -> Variables:
        return _join([part.remember(_seen_by(i, context)) for i, part in enumerate(self._parts)])

    def corrections(self, model: Model) -> Variables | None:
        return self.main.corrections(model._replace(method=_part(0, model.method)))

    def init_adversary(self, context: Context) -> Any:
        return self.main.init_adversary(_seen_by(0, context))

    def adversary_loss(self, context: Context) -> Array:
        return self.main.adversary_loss(_seen_by(0, context))

    @property
    def _parts(self) -> tuple[Method, ...]:
        return self.main, *self.extras


def _join(parts: list[Variables]) -> Variables:
    kinds = {kind for part in parts for kind in part}
    return {kind: {str(i): p[kind] for i, p in enumerate(parts) if kind in p} for kind in kinds}


def _part(index: int, variables: Variables) -> Variables:
    return {kind: tree[str(index)] for kind, tree in variables.items() if str(index) in tree}


def _seen_by(index: int, context: Context) -> Context:
    return context._replace(variables=_part(index, context.variables))
