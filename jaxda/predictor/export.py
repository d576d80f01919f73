"""A model as one file that runs without jaxda: ONNX, or a `jax.export` function."""

import importlib.util
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax import Array

from jaxda.data.scaling import Domain
from jaxda.data.tables.encoder import TableEncoder
from jaxda.errors import InputError
from jaxda.models.network import backbone_module
from jaxda.models.precision import predicting
from jaxda.predictor.export_inputs import ExportedInput, NamedColumns, exported_input, row_by_row
from jaxda.predictor.predictor import Predictor
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Encoder
from jaxda.problem.output import Output
from jaxda.store.files import replacing
from jaxda.training.inference import infer

_log = logging.getLogger(__name__)
FORMAT = 2
PLATFORMS = ("cpu", "cuda", "tpu")

Function = Callable[[Array], Array]
Description = dict[str, Any]


class _Product(NamedTuple):
    """One exported file: its path, what it makes of the model's outputs, and its description."""

    path: Path
    finish: Callable[[Any], Any]
    described: Description


def write_export(predictor: Predictor, output: Path, domain: Domain) -> None:
    """Writes the model, weights included, and beside it a JSON file that says how to call it.

    A regressor gets a second such pair, which gives each prediction with its interval.
    """
    if texts := predictor.inputs.texts.columns:
        raise InputError(
            f"the column of text {texts[0].name!r} can't be exported, since its tokenizer and its "
            "word counts are no array operations; serve this model with jaxda.load"
        )

    def outputs(rows: Array) -> Array:
        if embedder := predictor.inputs.embedder:
            backbone = backbone_module(embedder.name)
            (rows,) = infer(backbone, embedder.variables, None, rows, ("logits",))
        return predictor.model.function(domain)(rows)

    serialize = _as_onnx if output.suffix.lower() == ".onnx" else _as_jax
    for path, finish, described in _products(predictor.output, output):
        about: Description = {
            "format": FORMAT,
            "domain": domain,
            **described,
            "holds_training_rows": predictor.holds_training_rows,
        }
        function = _composed(outputs, finish)
        serialized, description = serialize(function, predictor.inputs.encoder, about)
        beside = path.parent / f"{path.name}.json"
        with replacing(beside) as text, replacing(path) as binary:
            binary.write(serialized)
            text.write(_as_json(description).encode())
        if predictor.holds_training_rows:
            _log.warning("%s holds labelled rows, from which their values can be worked out", path)
        _log.info("Wrote %s, and its input and output to %s", path, beside)


def _products(output: Output, path: Path) -> list[_Product]:
    if isinstance(output, Classes):
        shape = [None, len(output)]
        described = {
            "classes": output.labels,
            "output": {
                "name": "probabilities",
                "shape": shape,
                "holds": "each class's probability",
            },
            # A row's label is the class with the greatest weight × probability.
            "decision_weights": output.weights or [1] * len(output),
            "positive_class": None if output.positive is None else output.labels[output.positive],
            "costs": output.costs,
        }
        return [_Product(path, output.present, described)]
    second = path.with_name(f"{path.stem}.interval{path.suffix}")
    prediction = {"name": "prediction", "shape": [None], "holds": "the amount"}
    interval = {
        "name": "interval",
        "shape": [None, 3],
        "holds": "the amount, and the low and the high end of its 90% interval",
    }
    return [
        _Product(path, output.decide, {"output": prediction, "interval_file": second.name}),
        _Product(second, output.present, {"output": interval}),
    ]


def _composed(first: Function, second: Function) -> Function:
    return lambda rows: second(first(rows))


def _as_json(description: Description) -> str:
    return json.dumps(description, indent=2, ensure_ascii=False)


def _as_onnx(function: Function, encoder: Encoder, about: Description) -> tuple[bytes, Description]:
    if not importlib.util.find_spec("onnx"):
        raise InputError(
            "an .onnx file needs an extra: in jaxda's folder, run pip install '.[onnx]'"
        )
    from jaxda.predictor.onnx.model import INPUT, to_onnx

    name = about["output"]["name"]
    given: ExportedInput | NamedColumns
    if isinstance(encoder, TableEncoder):
        given = NamedColumns.of(encoder, name)
        description = about | {"input": given.describe()}
    else:
        given = exported_input(encoder)
        description = about | {"input": {"name": INPUT} | given.describe()}
    return to_onnx(function, given, name, {"jaxda": _as_json(description)}), description


def _as_jax(function: Function, encoder: Encoder, about: Description) -> tuple[bytes, Description]:
    given = exported_input(encoder)

    def whole(x: Array) -> Array:
        with predicting():
            return function(given.encode(x))

    spec = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("rows"), *given.shape), given.dtype)
    try:
        exported = jax.export.export(jax.jit(whole), platforms=PLATFORMS)(spec)
    except (TypeError, jax.errors.InconclusiveDimensionOperation):
        exported = jax.export.export(jax.jit(row_by_row(whole)), platforms=PLATFORMS)(spec)
    description = about | {
        "input": given.describe(),
        "platforms": PLATFORMS,
        "jax": jax.__version__,
    }
    return bytes(exported.serialize()), description
