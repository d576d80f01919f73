"""`jaxda check`: whether a new file is still like the one that a model was adapted to."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxda.data.read import read
from jaxda.errors import InputError, reading
from jaxda.predictor import storage
from jaxda.predictor.files import with_reading
from jaxda.predictor.predictions import write_unfamiliar
from jaxda.predictor.predictor import Predictor
from jaxda.report import page
from jaxda.report.advice import Commands
from jaxda.report.results import as_json
from jaxda.result import Check, verbatim
from jaxda.runtime import notices
from jaxda.store.files import read_json, writing
from jaxda.store.folder import RunFolder

_UNFAMILIAR = "unfamiliar.csv"


def check_file(
    run: Path, entry: str, workdir: Path, *, overrides: Iterable[str] = (), module: Any = None
) -> tuple[Check, Path]:
    """Writes its files, and returns what it found and the report's path. The model is enough."""
    _check_workdir(workdir)
    predictor = storage.load(run, module=module)
    if predictor.reference is None:
        predictor = _with_reference(predictor, run)
    predictor = with_reading(predictor, overrides)
    with notices.collected() as logged:
        dataset = read(entry, predictor.inputs.options)
    found, novelty = predictor.compare(dataset)
    found = dataclasses.replace(found, warnings=verbatim(*logged) + found.warnings)
    if novelty:
        write_unfamiliar(workdir, novelty, dataset.ids)
    else:
        with writing(workdir):  # an earlier check's would pass for this one's
            (workdir / _UNFAMILIAR).unlink(missing_ok=True)
    RunFolder(workdir).write_json("results.json", {"input": entry} | as_json(found))
    names = run.resolve().name, page.entry_name(entry)
    return found, page.write(workdir, page.render(found, names, Commands.for_folder()))


def _check_workdir(workdir: Path) -> None:
    """An earlier check may be replaced, even one that was killed, and nothing else."""
    names = ["run.json", "model.json"]
    results = workdir / "results.json"
    if not (results.is_file() and "adapt_again" in read_json(results)):
        names.append(results.name)
        if not _is_ranking(workdir / _UNFAMILIAR):
            names.append(_UNFAMILIAR)
    for name in names:
        if (workdir / name).exists():
            raise InputError(
                f"{workdir} holds a {name} that is no check's; choose another --workdir"
            )


def _is_ranking(path: Path) -> bool:
    """Whether the file has the columns that `write_unfamiliar` gives it, and no others."""
    if not path.is_file():
        return False
    with reading(path, "a table"), path.open("rb") as file:
        return file.readline().strip().replace(b'"', b"") == b"id,score,chance"


def _with_reference(predictor: Predictor, run: Path) -> Predictor:
    """Models of 0.1.0 and of sweeps have none, so it is made from their run's data."""
    from jaxda.run import files
    from jaxda.run.report import Unavailable, reread
    from jaxda.run.run import Run

    folder = storage.model_folder(run).resolve().parent
    try:
        result = files.read_result(folder)
        config = files.read_config(folder)
        task = reread(folder, config, predictor)
    except (InputError, Unavailable) as error:
        raise InputError(
            f"the model in {run} remembers nothing of its data, and its run can't supply that "
            f"({error}); run the command that made it again"
        ) from error
    outputs = predictor.model.probabilities(task.problem.target, "target")
    return Run(config, predictor, result, task=task, outputs=outputs).with_reference().predictor
