"""The commands that use a trained or pretrained model."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Literal

import typer

from jaxda.cli.job import job
from jaxda.errors import InputError
from jaxda.runtime.buckets import is_address

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A finished run's folder.")]
Input = Annotated[str, typer.Argument(metavar="INPUT", help="A file, a folder or a benchmark.")]
Output = Annotated[str, typer.Option(metavar="FILE", help="The file to write.")]
Domain = Annotated[Literal["target", "source"], typer.Option(help="Where the input comes from.")]
Module = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:NAME", help="The Flax module to import, for a model of your own."
    ),
]
Reading = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="data.KEY=VALUE", help="How to read the input. Repeatable."),
]
Correction = Annotated[
    str | None, typer.Option(metavar="FILE", help="An LDC correction made for this network.")
]


def predict(
    run: RunArgument,
    entry: Input,
    output: Output,
    domain: Domain = "target",
    module: Module = None,
    correction: Correction = None,
    reading: Reading = None,
) -> None:
    """Write labels and probabilities: as CSV, or as the output's suffix says."""
    from jaxda.predictor.files import predict_to_file, with_reading
    from jaxda.predictor.storage import load

    predictor = with_reading(load(run, module=module, correction=correction), reading or ())
    with _output(output, entry, run=run) as file:
        predict_to_file(predictor, entry, file, domain)


@job(has_summary=False)
def embed(
    entry: Input,
    backbone: Annotated[
        str, typer.Option(metavar="NAME", help="A backbone, such as resnet18 or dinov2.")
    ],
    output: Output,
    weights: Annotated[
        str | None, typer.Option(help="A Hugging Face name, a folder or a .safetensors file.")
    ] = None,
) -> None:
    """Write images' features. The .npz file also holds their ids and any labels."""
    from jaxda.predictor.features import embed_to_file

    with _output(output, entry) as file:
        embed_to_file(entry, backbone, weights, file)


def export(
    run: RunArgument,
    output: Output,
    domain: Domain = "target",
    module: Module = None,
    correction: Correction = None,
) -> None:
    """Write a model that runs without jaxda: ONNX for .onnx, and else a jax.export function."""
    from jaxda.predictor.export import write_export
    from jaxda.predictor.storage import load
    from jaxda.run.outputs import refuse_overwriting

    refuse_overwriting(f"{output}.json", run=run)  # the export's description
    with _output(output, run, run=run) as file:
        write_export(load(run, module=module, correction=correction), file, domain)


def _output(output: str, entry: str, *, run: str | None = None) -> AbstractContextManager[Path]:
    from jaxda.run.outputs import refuse_overwriting
    from jaxda.store.mirror import writable_file

    if is_address(output) and output == entry.partition("#")[0]:
        raise InputError(f"--output would overwrite the input, {entry}")
    refuse_overwriting(output, run=run)
    return writable_file(output)
