"""Traces a JAX function, and adds its operations to a graph one by one.

What doesn't depend on the input is computed here. That includes how often a loop runs, so loops
are unrolled, and the graph has no control flow for a runtime to lack.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal

from jaxda.predictor.onnx.graph import Graph, Tensor, Unsupported, Value, is_fixed
from jaxda.predictor.onnx.operators import EMIT, OPERATORS
from jaxda.predictor.onnx.rewrites import REWRITES

_MAX_STEPS = 2000
#: A larger constant is computed here only if that doesn't make the file larger.
_SMALL = 4096
_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2")
_IDENTITIES = (
    "copy",
    "device_put",
    "name",
    "optimization_barrier",
    "sharding_constraint",
    "stop_gradient",
)


def call(graph: Graph, function: Callable[..., Any], *inputs: Value) -> list[Value]:
    """The function's results, flattened."""
    specs = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs]
    traced = jax.jit(function).trace(*specs)
    # JAX keeps some functions, such as searchsorted, as single operations until this step.
    return _run(graph, traced.lojax.jaxpr, inputs)


def _run(graph: Graph, jaxpr: Any, inputs: Sequence[Value]) -> list[Value]:
    constants = getattr(jaxpr, "consts", ())
    if hasattr(jaxpr, "consts"):
        jaxpr = jaxpr.jaxpr
    for variable in jaxpr.constvars:
        _check_type(variable.aval)
    known: dict[Any, Value] = dict(zip(jaxpr.constvars, map(np.asarray, constants), strict=True))
    known.update(zip(jaxpr.invars, inputs, strict=True))

    def read(atom: Any) -> Value:
        if isinstance(atom, Literal):
            return np.asarray(atom.val, atom.aval.dtype)  # type: ignore[attr-defined]
        return known[atom]

    for equation in _needed(jaxpr):
        results = _apply(graph, equation, [read(atom) for atom in equation.invars])
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _needed(jaxpr: Any) -> list[JaxprEqn]:
    """So that a debug print, or a random key that goes unused, is no reason to refuse."""
    used, equations = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if used.intersection(map(id, equation.outvars)):
            used.update(map(id, equation.invars))
            equations.append(equation)
    return equations[::-1]


def _apply(graph: Graph, equation: JaxprEqn, inputs: list[Value]) -> list[Value]:
    name, params = equation.primitive.name, equation.params
    outs: list[Any] = [variable.aval for variable in equation.outvars]
    for out in outs:
        _check_type(out)
    if name in _IDENTITIES:
        return inputs
    if name in _CALLS:
        return _run(graph, params.get("jaxpr") or params["call_jaxpr"], inputs)
    if name in _CONTROL:
        return _CONTROL[name](graph, inputs, **params)
    if _is_constant(equation, inputs, outs):
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            results = equation.primitive.bind(*inputs, **params)
        return [np.asarray(x) for x in jax.tree.leaves(results)]
    if name in OPERATORS:
        result = OPERATORS[name](graph, outs[0], *inputs, **params)
        return [Tensor(result, outs[0].shape, outs[0].dtype)]
    if name in REWRITES:
        return call(graph, functools.partial(REWRITES[name], outs[0], **params), *inputs)
    raise Unsupported(f"the operation {name!r}")


def _check_type(out: Any) -> None:
    if jnp.issubdtype(out.dtype, jax.dtypes.prng_key):
        raise Unsupported("random numbers")
    if out.dtype.kind not in "biu" and out.dtype not in (np.float32, np.float64):
        raise Unsupported(f"the type {out.dtype}")


def _is_constant(equation: JaxprEqn, inputs: list[Value], outs: list[Any]) -> bool:
    name = equation.primitive.name
    if name in (EMIT.name, "dim_as_value") or any(isinstance(x, Tensor) for x in inputs):
        return False
    if not all(is_fixed(out.shape) for out in outs):
        return False
    if name not in OPERATORS | REWRITES:
        return True
    sizes = [math.prod(x.shape) for x in inputs]
    return math.prod(outs[0].shape) <= max(_SMALL, sum(sizes))


def _platform(graph: Graph, inputs: list[Value], platforms: Sequence[Any]) -> list[Value]:
    """The default branch, since the CPU's are shaped around XLA's kernels."""
    if None not in platforms:
        raise Unsupported("lax.platform_dependent without a default")
    return [np.array(platforms.index(None), np.int32)]


def _cond(graph: Graph, inputs: list[Value], branches: Sequence[Any], **_: Any) -> list[Value]:
    which, *operands = inputs
    if isinstance(which, np.ndarray):
        return _run(graph, branches[int(which)], operands)
    results = zip(*(_run(graph, branch, operands) for branch in branches), strict=True)
    return [call(graph, lax.select_n, which, *cases)[0] for cases in results]


def _while(graph: Graph, inputs: list[Value], **params: Any) -> list[Value]:
    first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    for_test, for_body, carry = inputs[:first], inputs[first:second], inputs[second:]
    for _ in range(_MAX_STEPS + 1):
        (goes_on,) = _run(graph, params["cond_jaxpr"], for_test + carry)
        if isinstance(goes_on, Tensor):
            raise Unsupported("a while loop whose length depends on the input")
        if not goes_on:
            return carry
        carry = _run(graph, params["body_jaxpr"], for_body + carry)
    raise Unsupported(f"a loop of over {_MAX_STEPS:,} steps")


def _scan(graph: Graph, inputs: list[Value], length: Any, **params: Any) -> list[Value]:
    if not is_fixed([length]):
        raise Unsupported("a scan over the rows")
    if length > _MAX_STEPS:
        raise Unsupported(f"a loop of over {_MAX_STEPS:,} steps")
    if "ft_in" in params:  # as newer versions of JAX have it
        first, carried, _ = map(len, params["ft_in"].unpack())
    else:
        first, carried = params["num_consts"], params["num_carry"]
    fixed, carry, xs = inputs[:first], inputs[first : first + carried], inputs[first + carried :]
    sequences = [call(graph, jnp.unstack, x) for x in xs]
    order, ys = -1 if params["reverse"] else 1, []
    for step in range(length)[::order]:
        results = _run(graph, params["jaxpr"], fixed + carry + [x[step] for x in sequences])
        carry = results[:carried]
        ys.append(results[carried:])
    by_output = zip(*ys[::order], strict=True)
    return carry + [call(graph, lambda *y: jnp.stack(y), *steps)[0] for steps in by_output]


_CONTROL: dict[str, Callable[..., list[Value]]] = {
    "cond": _cond,
    "platform_index": _platform,
    "scan": _scan,
    "while": _while,
}
