"""`jaxda check`: whether a new file is still like the one that a model was adapted to."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxda.assess import drift, verdict
from jaxda.data.arrays import converted
from jaxda.data.dataset import Dataset
from jaxda.data.read import read
from jaxda.data.signals import holds_windows
from jaxda.data.tables.encoder import TableEncoder
from jaxda.errors import InputError
from jaxda.predictor import storage
from jaxda.predictor.outside import Lookout
from jaxda.predictor.predictor import Predictor
from jaxda.problem.outputs import shares
from jaxda.problem.quantity import Quantity
from jaxda.problem.summary import Summary
from jaxda.problem.task import encode_labels, is_labelled
from jaxda.report import page
from jaxda.report.advice import Commands
from jaxda.runtime import notices
from jaxda.store.files import read_json
from jaxda.store.folder import RunFolder
from jaxda.workflows import deliver, scoring, survey
from jaxda.workflows.predict import with_reading
from jaxda.workflows.survey import Survey

_NAMES = "the run's target", "this file"


def check_file(
    run: Path, entry: str, workdir: Path, overrides: Iterable[str] = (), module: Any = None
) -> tuple[dict[str, Any], Path]:
    """Writes its files, and returns the results and the report's path."""
    _check_workdir(workdir)
    predictor = with_reading(_with_reference(storage.load(run, module=module), run), overrides)
    with notices.collected() as warnings:
        dataset = read(entry, predictor.inputs.options)
    results, found = check(predictor, dataset)
    results = {"input": entry} | results | {"warnings": warnings + results["warnings"]}
    deliver.write_ranking(workdir, found, dataset.ids)
    RunFolder(workdir).write_json("results.json", results)
    names = run.resolve().name, page.entry_name(entry)
    return results, page.write(workdir, page.render(results, names, Commands.for_folder()))


def check(predictor: Predictor, dataset: Dataset) -> tuple[dict[str, Any], Survey]:
    reference, output, encoder = predictor.reference, predictor.output, predictor.inputs.encoder
    if reference is None:
        raise InputError("this model remembers nothing of its data to compare with; fit it again")
    if holds_windows(dataset) and encoder.kind != "matrix":
        dataset = converted(dataset)
    with notices.collected() as warnings:
        rows = predictor.inputs.encode(dataset)
        Lookout(reference.limits, predictor.inputs).watch(dataset, rows)
    probabilities = predictor.model.probabilities(rows, "target")
    found, seen = survey.of_rows(predictor, rows, probabilities)
    if isinstance(encoder, TableEncoder):
        summary = Summary.of_table(dataset, predictor.inputs)
    else:
        summary = survey.summarise(predictor, rows, seen, reference.target)
    summaries = reference.target, summary
    found = survey.compare(found, predictor, summaries, reference.importance, _NAMES, dataset.ids)
    if reference.source:
        summaries, names = (reference.source, summary), ("the source", _NAMES[1])
        lasting = survey.compare(found, predictor, summaries, reference.importance, names, None)
        named = {shift.column for shift in found.shifts}
        faults = [shift for shift in lasting.shifts if shift.is_fault and shift.column not in named]
        warnings += [
            f"column {x.column!r} is as the run's target had it: {x.advice}" for x in faults[:5]
        ]

    before, now = reference.standing, found.standing(survey.confidence(predictor, probabilities))
    value, *bounds = drift.estimate(before, now, found.shifts, len(output)) or [None]
    reasons, scores = drift.reasons(before, now, found.shifts, len(dataset)), None
    labels, unseen = encode_labels(dataset, output)
    if (known := is_labelled(labels)).any():
        own, truth = probabilities[known], labels[known]
        scores = output.score(own, truth, unseen)
        warnings += verdict.of_unseen(unseen)
        if isinstance(output, Quantity):
            reasons += drift.of_errors(before, output.errors(own, truth))
        else:
            reasons += drift.of_accuracy(before, output.decide(own) == truth)
    results = {
        "task": output.task,
        "rows": len(dataset),
        "adapt_again": bool(reasons),
        "reasons": reasons,
        **found.as_json(),
        f"estimated_target_{output.main}": value,
        "estimated_range": bounds or None,
        f"run_estimated_{output.main}": before.estimate and before.estimate[0],
        "run_unfamiliar_share": found.unfamiliar and before.unfamiliar,
        "labelled_rows": int(known.sum()),
        **scoring.prefixed("target", scores, output),
        "warnings": warnings,
    }
    if not isinstance(output, Quantity):
        results["predicted_shares"] = output.by_label(
            shares(output.decide(probabilities), len(output))
        )
    return results, found


def _check_workdir(workdir: Path) -> None:
    """An earlier check may be replaced, and nothing else."""
    results = workdir / "results.json"
    ours = results.is_file() and "adapt_again" in read_json(results)
    for name in ("run.json", "model.json", *(() if ours else (results.name, "unfamiliar.csv"))):
        if (workdir / name).exists():
            raise InputError(
                f"{workdir} holds a {name} that is no check's; choose another --workdir"
            )


def _with_reference(predictor: Predictor, run: Path) -> Predictor:
    """Models of 0.1.0 and of sweeps have none, so it is made from their run's data."""
    if predictor.reference:
        return predictor
    from jaxda.report.record import Record
    from jaxda.workflows.report import Unavailable, reread

    try:
        record = Record.open(storage.model_folder(run).resolve().parent)
        task = reread(record, predictor)
    except (InputError, Unavailable) as error:
        raise InputError(
            f"the model in {run} remembers nothing of its data, and its run can't supply that "
            f"({error}); run the command that made it again"
        ) from error
    probabilities = predictor.model.probabilities(task.problem.target, "target")
    found, reference = survey.of_run(predictor, task, probabilities)
    predictor = dataclasses.replace(predictor, reference=reference)
    return (
        deliver.Product(predictor, record.results, probabilities, found).with_standing().predictor
    )
