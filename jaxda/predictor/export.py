"""A model as one file that runs without jaxda: ONNX, or a `jax.export` function."""

import importlib.util
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxda.data.scaling import Domain
from jaxda.data.tables.encoder import TableEncoder
from jaxda.errors import InputError
from jaxda.models.network import backbone_module
from jaxda.predictor.export_inputs import ExportedInput, NamedColumns, exported_input, row_by_row
from jaxda.predictor.predictor import Predictor
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Encoder
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.store.files import replacing
from jaxda.training.inference import infer

_log = logging.getLogger(__name__)
FORMAT = 1
PLATFORMS = ("cpu", "cuda", "tpu")

Function = Callable[[Array], Array]
Description = dict[str, Any]


def write_export(predictor: Predictor, output: Path, domain: Domain) -> None:
    """Writes the model, weights included, and beside it a JSON file that says how to call it."""
    if texts := predictor.inputs.texts.columns:
        raise InputError(
            f"the column of text {texts[0].name!r} can't be exported, since its tokenizer and its "
            "word counts are no array operations; serve this model with jaxda.load"
        )

    def probabilities(rows: Array) -> Array:
        if embedder := predictor.inputs.embedder:
            backbone = backbone_module(embedder.name)
            (rows,) = infer(backbone, embedder.variables, None, rows, ("logits",))
        found = predictor.model.function(domain)(rows)
        return found if predictor.labels else predictor.output.decide(found)

    about: Description = {
        "format": FORMAT,
        "domain": domain,
        **_described(predictor.output),
        "holds_training_rows": predictor.holds_training_rows,
    }
    serialize = _as_onnx if output.suffix.lower() == ".onnx" else _as_jax
    serialized, description = serialize(probabilities, predictor.inputs.encoder, about)
    beside = output.parent / f"{output.name}.json"
    with replacing(beside) as text, replacing(output) as binary:
        binary.write(serialized)
        text.write(_as_json(description).encode())
    if predictor.holds_training_rows:
        _log.warning("%s holds labelled rows, from which their values can be worked out", output)
    _log.info("Wrote %s, and its classes and input to %s", output, beside)


def _described(output: Output) -> Description:
    if isinstance(output, Regression):
        knots = output.mean + output.scale * np.array(output.knots)
        margins = output.scale * np.array(output.margins)
        return {
            "output": {"name": "prediction", "shape": [None], "holds": "the amount"},
            # Half the 90% interval's width is linear in the prediction between these.
            "interval": {"predictions": knots.tolist(), "margins": margins.tolist()},
        }
    assert isinstance(output, Classes)
    shape = [None, len(output)]
    return {
        "classes": output.labels,
        "output": {"name": "probabilities", "shape": shape, "holds": "each class's probability"},
        # A row's label is the class with the greatest weight × probability.
        "decision_weights": output.weights or [1] * len(output),
    }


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
