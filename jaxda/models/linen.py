"""A Linen module, as a function of its variables whose submodules can be watched."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from jax import Array

from jaxda.models.calls import Functional, Tap, Variables, arguments, inference_key


@dataclasses.dataclass(frozen=True)
class Linen(Functional):
    module: nn.Module
    #: It is off for the runs and models that 0.2.0 stored.
    unwrap: bool = True

    @property
    def name(self) -> str:
        return type(self.module).__name__

    def init(self, key: Array, inputs: Any) -> Variables:
        params_key, dropout_key = jax.random.split(key)
        args, kwargs = arguments(type(self.module).__call__, inputs, train=False)  # type: ignore[arg-type]
        keys = {"params": params_key, "dropout": dropout_key}
        return dict(self.module.init(keys, *args, **kwargs))

    def apply(
        self, variables: Variables, inputs: Any, key: Array | None, tap: Tap
    ) -> tuple[Any, Variables]:

        def intercept(call: Callable[..., Any], args: tuple, kwargs: dict, context: Any) -> Any:
            if context.method_name != "__call__" or not context.module.path:
                return call(*args, **kwargs)
            return tap(context.module.path, call, args, kwargs)

        # Linen draws from `params` for any stream that it was not given.
        if key is None:
            rngs = {"params": inference_key()}
            mutable = []
        else:
            rngs = {"dropout": key, "params": jax.random.fold_in(key, 3)}
            mutable = [name for name in variables if name != "params"]
        args, kwargs = arguments(type(self.module).__call__, inputs, train=key is not None)  # type: ignore[arg-type]
        with nn.intercept_methods(intercept):
            outputs, updates = self.module.apply(
                variables, *args, rngs=rngs, mutable=mutable, **kwargs
            )
        return outputs, dict(updates)

    def merge(self, variables: Variables) -> nn.Module:
        return self.module.bind(variables)
