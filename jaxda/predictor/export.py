"""A model as one `jax.export` function, which runs without jaxda."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from jax import Array

from jaxda.data.scaling import Domain
from jaxda.models.network import backbone_module
from jaxda.predictor.export_inputs import exported_input
from jaxda.predictor.predictor import Predictor
from jaxda.store.files import replacing
from jaxda.training.inference import infer

_log = logging.getLogger(__name__)
FORMAT = 1
PLATFORMS = ("cpu", "cuda", "tpu")


def write_export(predictor: Predictor, output: Path, domain: Domain) -> None:
    """Writes the function, weights included, and beside it a JSON file that says how to call it."""
    given = exported_input(predictor.inputs.encoder)

    def probabilities(x: Array) -> Array:
        rows = given.encode(x)
        if embedder := predictor.inputs.embedder:
            backbone = backbone_module(embedder.name)
            (rows,) = infer(backbone, embedder.variables, None, rows, ("logits",))
        return predictor.model.function(domain)(rows)

    spec = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("rows"), *given.shape), given.dtype)
    serialized = _export(probabilities, spec).serialize()
    description: dict[str, Any] = {
        "format": FORMAT,
        "classes": predictor.labels,
        "domain": domain,
        "input": given.describe(),
        "output": {"shape": [None, len(predictor.labels)], "holds": "each class's probability"},
        # A row's label is the class with the greatest weight × probability.
        "decision_weights": predictor.output.weights or [1] * len(predictor.labels),
        "holds_training_rows": predictor.holds_training_rows,
        "platforms": PLATFORMS,
        "jax": jax.__version__,
    }
    beside = output.parent / f"{output.name}.json"
    with replacing(beside) as text, replacing(output) as binary:
        binary.write(serialized)
        text.write(json.dumps(description, indent=2, ensure_ascii=False).encode())
    if predictor.holds_training_rows:
        _log.warning("%s holds labelled rows, from which their values can be worked out", output)
    _log.info("Wrote %s, and its classes and input to %s", output, beside)


def _export(function: Callable[[Array], Array], spec: jax.ShapeDtypeStruct) -> jax.export.Exported:
    try:
        return jax.export.export(jax.jit(function), platforms=PLATFORMS)(spec)
    except (TypeError, jax.errors.InconclusiveDimensionOperation):
        # A user's module may need the batch size as a number, as `len(x)` does. Rows are
        # independent, so it can be given batches of one.
        by_row = jax.vmap(lambda row: function(row[None])[0])
        return jax.export.export(jax.jit(by_row), platforms=PLATFORMS)(spec)
