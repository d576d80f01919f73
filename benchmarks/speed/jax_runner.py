"""Runs jaxda's side, on whichever device JAX has."""

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks.speed.hardware import on_cpu
from benchmarks.speed.runner import Outputs, Runner


class JaxRunner(Runner):
    compiled: Any = None

    def time_and_memory(self) -> tuple[float, int | None]:
        if on_cpu():
            return super().time_and_memory()
        if self.compiled is None:
            return self.time(1), None
        # A device's recorded peak can't be reset, so this is what the compiler planned.
        plan = self.compiled.memory_analysis()
        new_outputs = plan.output_size_in_bytes - plan.alias_size_in_bytes
        return self.time(1), plan.temp_size_in_bytes + new_outputs


class JaxFunction(JaxRunner):
    """A function that returns named arrays."""

    def __init__(self, function: Callable[..., Outputs], *arguments: Any) -> None:
        self.arguments = jax.block_until_ready(jax.device_put(arguments))
        started = time.perf_counter()
        self.compiled = jax.jit(function).lower(*self.arguments).compile()
        self.compile_seconds = time.perf_counter() - started

    def first(self) -> Outputs:
        return jax.tree.map(np.array, self.compiled(*self.arguments))

    def run(self, calls: int) -> None:
        for _ in range(calls - 1):
            self.compiled(*self.arguments)
        jax.block_until_ready(self.compiled(*self.arguments))


class Features(JaxRunner):
    """From examples on the host to features on the host."""

    def __init__(self, embed: Callable[[], np.ndarray]) -> None:
        self.embed = embed

    def first(self) -> Outputs:
        return {"features": self.embed()}

    def run(self, calls: int) -> None:
        for _ in range(calls):
            self.embed()
