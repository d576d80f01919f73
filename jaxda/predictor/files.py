"""A file of predictions, from a model and some input."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.progress import Progress

from jaxda.config.settings import Settings, flatten, parse_overrides, validate
from jaxda.data.formats import table_path
from jaxda.data.scaling import Domain
from jaxda.data.tables.options import PARQUET_SUFFIXES, FileOptions, TableOptions
from jaxda.errors import InputError, unknown
from jaxda.predictor.predictions import Chunk, write_predictions
from jaxda.predictor.predictor import Predictor
from jaxda.runtime.progress import progress_bar

_log = logging.getLogger(__name__)


def with_reading(predictor: Predictor, overrides: Iterable[str]) -> Predictor:
    """The model, reading its input as `data.KEY=VALUE` overrides say."""
    options = overridden(predictor.inputs.options, parse_overrides(overrides))
    return dataclasses.replace(
        predictor, inputs=dataclasses.replace(predictor.inputs, options=options)
    )


def overridden(options: TableOptions, settings: Settings) -> TableOptions:
    known = [f"data.{key}" for key in (*FileOptions.model_fields, "id", "label", "ignore")]
    changes = settings.get("data", {})
    for key, _ in flatten(settings):
        if key not in known and not key.startswith("data.files.") and (changes or key != "data"):
            raise unknown("key for reading a file:", key, known)
    validate(TableOptions, changes, "data.")
    return options.overridden(changes)


def predict_to_file(predictor: Predictor, entry: str, output: Path, domain: Domain) -> None:
    """Predicts a chunk at a time, so the input may be larger than memory."""
    refuse_overwriting_input(entry, output)

    def counted(bar: Progress) -> Iterator[Chunk]:
        task = bar.add_task("predicting", total=None)
        for ids, probabilities in predictor.stream(entry, domain):
            yield ids, probabilities
            bar.advance(task, len(probabilities))

    with progress_bar() as bar:
        rows = write_predictions(output, predictor.output, counted(bar))
    _log.info("Wrote %d predictions to %s", rows, output)


def refuse_overwriting_input(entry: str, output: Path) -> None:
    path = Path(entry).expanduser()
    if not path.exists():
        path = Path(str(path).rpartition("#")[0] or path)  # arrays, named with their keys
    if output.exists() and path.exists() and output.samefile(path):
        raise InputError(f"--output would overwrite the input, {entry}")
    if (
        path.is_dir()
        and output.suffix.lower() in PARQUET_SUFFIXES
        and output.resolve().is_relative_to(path.resolve())
        and table_path(entry)
    ):
        raise InputError(f"--output would become a part of the input, {entry}")
