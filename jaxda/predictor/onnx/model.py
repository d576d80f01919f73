"""From a pure JAX function to the bytes of an ONNX file."""

from collections.abc import Callable, Mapping

import jax
import onnx
from jax import Array
from onnx import helper, numpy_helper

from jaxda.errors import InputError
from jaxda.predictor.export_inputs import ExportedInput, NamedColumns, row_by_row
from jaxda.predictor.onnx import columns
from jaxda.predictor.onnx.graph import Graph, Tensor, Unsupported, Value, element_type, is_fixed
from jaxda.predictor.onnx.translate import call

OPSETS, IR_VERSION = {"": 18, "ai.onnx.ml": 2}, 8
#: Protocol buffers can't be larger.
MAX_BYTES = 2**31 - 1
INPUT = "input"


def to_onnx(
    function: Callable[[Array], Array],
    given: ExportedInput | NamedColumns,
    output: str,
    metadata: Mapping[str, str],
) -> bytes:
    """A model that encodes a batch of any size as `given` says, and applies the function to it.

    The function takes encoded rows, and a row's result must not depend on the others.
    """
    if isinstance(given, NamedColumns):
        graph = Graph(reserved={output, *given.columns})
        rows = columns.encode(graph, given.columns)
    else:
        graph = Graph(reserved={output, INPUT})
        rows = _translate(graph, given.encode, graph.input(INPUT, given.shape, given.dtype))
    model = _assemble(graph, _translate(graph, function, rows), output, metadata)
    serialized = model.SerializeToString()
    onnx.checker.check_model(serialized)
    return serialized


def _translate(graph: Graph, function: Callable[[Array], Array], x: Value) -> Tensor:
    try:
        try:
            (y,) = call(graph, function, x)
        except (TypeError, jax.errors.InconclusiveDimensionOperation, Unsupported):
            (y,) = call(graph, row_by_row(function), x)
    except Unsupported as error:
        raise InputError(
            f"this model uses {error}, which jaxda can't write as ONNX; "
            "an output that ends in .jax is exported as a JAX function instead"
        ) from error
    return Tensor(graph.name(y), y.shape, y.dtype)


def _assemble(
    graph: Graph, result: Tensor, output: str, metadata: Mapping[str, str]
) -> onnx.ModelProto:
    nodes, constants = graph.needed_for(result.name)
    nodes.append(helper.make_node("Identity", [result.name], [output]))
    inputs, outputs = map(_declare, graph.inputs), [_declare(result._replace(name=output))]
    domains = sorted({node.domain for node in nodes})
    model = helper.make_model(
        helper.make_graph(nodes, "jaxda", list(inputs), outputs),
        opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in domains],
        ir_version=IR_VERSION,
        producer_name="jaxda",
    )
    helper.set_model_props(model, dict(metadata))
    # A constant's name, shape and type take under 100 bytes.
    size = model.ByteSize() + sum(x.nbytes + 100 for x in constants.values())
    if size > MAX_BYTES:
        raise InputError(
            f"this model would take {size / 1e9:.1f} GB, and an ONNX file holds at most 2 GiB; "
            "train a smaller one, such as one with fewer trees or leaves"
        )
    for name, x in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(x, name))
    return model


def _declare(tensor: Tensor) -> onnx.ValueInfoProto:
    shape = [int(size) if is_fixed([size]) else str(size) for size in tensor.shape]
    return helper.make_tensor_value_info(tensor.name, element_type(tensor.dtype), shape)
