"""The machine, and the least time that it could take over a given amount of work."""

import functools
import os
import platform
import re
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Work(NamedTuple):
    """The operations in matrix products, and the bytes of arrays that must be read or written."""

    flops: float
    traffic: float
    footprint: float


class Floor(NamedTuple):
    seconds: float
    bound_by: str


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def describe() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    host = f"{named[1] if named else platform.machine()}, {cores} cores, {platform.system()}"
    return host if on_cpu() else f"{jax.devices()[0].device_kind} on {host}"


def optimizer_pass(weights: int, moments: int) -> Work:
    """It reads and writes each weight and its moments. The gradient need never be stored."""
    size = 4 * weights * (1 + moments)
    return Work(0, 2 * size, size)


def floor(phases: Sequence[Work]) -> Floor:
    """Of phases that each need the one before. It is bound by what takes the most of their time."""
    floors = [_floor(work) for work in phases]
    seconds = {
        kind: sum(each.seconds for each in floors if each.bound_by == kind)
        for kind in ("arithmetic", "memory")
    }
    return Floor(sum(seconds.values()), max(seconds, key=seconds.__getitem__))


def _floor(work: Work) -> Floor:
    # Arrays that fit in a cache stream at its speed, so the rate is measured at their size.
    size = min(max(int(work.footprint) >> 18, 1), 1 << 10) << 18
    arithmetic = Floor(work.flops / peak_flops(), "arithmetic")
    return max(arithmetic, Floor(work.traffic / bytes_per_second(size), "memory"))


@functools.cache
def peak_flops() -> float:
    """The best rate of a large float32 matrix product."""
    side = 2048 if on_cpu() else 8192
    x = jax.random.normal(jax.random.key(0), (side, side))
    product = jax.jit(lambda x, y: x @ y.T)
    return 2 * side**3 / _best(lambda: product(x, x), repeats=8)


@functools.cache
def bytes_per_second(size: int) -> float:
    """The best rate of reading and writing back an array of this size."""
    passes = max((1 << 29) // size, 8)
    x = jnp.ones(size // 4)

    def sweep() -> Array:
        nonlocal x
        x = _rewrite(x, passes)
        return x

    return 2 * size * passes / _best(sweep, repeats=3)


@functools.partial(jax.jit, donate_argnums=0)
def _rewrite(x: Array, passes: int) -> Array:
    return jax.lax.fori_loop(0, passes, lambda _, x: 1 - x, x)


def _best(function: Callable[[], Array], repeats: int) -> float:
    times = timeit.repeat(lambda: function().block_until_ready(), number=1, repeat=1 + repeats)
    return min(times[1:])
