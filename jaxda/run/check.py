"""`jaxda check`: whether later files are still like the one that a model was adapted to."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxda.errors import InputError, reading
from jaxda.monitor import periods
from jaxda.monitor.result import Check
from jaxda.predictor import storage
from jaxda.predictor.files import with_reading
from jaxda.predictor.predictions import write_unfamiliar
from jaxda.predictor.predictor import Predictor
from jaxda.report import check_page, page
from jaxda.report.advice import Commands
from jaxda.report.check import as_json
from jaxda.result import SCORES, Scores
from jaxda.store.files import read_json, writing
from jaxda.store.folder import RunFolder

_UNFAMILIAR = "unfamiliar.csv"


def check_files(
    run: Path,
    entries: Sequence[str],
    workdir: Path,
    *,
    by: str | None = None,
    overrides: Iterable[str] = (),
    module: Any = None,
) -> tuple[list[Check], Path]:
    """Writes its files, and returns each period's check and the report's path.

    The model's folder is enough. `unfamiliar.csv` is the last period's.
    """
    _check_workdir(workdir)
    predictor = storage.load(run, module=module)
    if predictor.reference is None:
        predictor = _with_reference(predictor, run)
    predictor = with_reading(predictor, overrides)
    monitor = predictor.monitor(_on_target(run, predictor))
    series = []
    for period in periods.from_entries(entries, predictor.inputs, by):
        found, novelty = monitor.check(period)
        series.append(found)
    if novelty:
        write_unfamiliar(workdir, novelty, period.dataset.ids)
    else:
        with writing(workdir):  # an earlier check's would pass for this one's
            (workdir / _UNFAMILIAR).unlink(missing_ok=True)
    RunFolder(workdir).write_json("results.json", as_json(series))
    content = check_page.render(series, run.resolve().name, Commands.for_folder())
    return series, page.write(workdir, content)


def _on_target(run: Path, predictor: Predictor) -> Scores | None:
    """What a run's folder says that it measured. Every release has had these keys."""
    path = run / "results.json"
    results = read_json(path) if path.is_file() else {}
    if results.get(f"target_{predictor.output.main}") is None:
        return None
    scores = SCORES[predictor.output.task]
    figures: dict[str, Any] = {
        field.name: results.get(f"target_{field.name}") for field in dataclasses.fields(scores)
    }
    return scores(**figures)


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
