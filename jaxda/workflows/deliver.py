"""What a run or a refinement has made, and the files that it becomes."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.assess import sampling
from jaxda.config.schema import Config
from jaxda.data import sheets, split
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.formats import table_path
from jaxda.data.read import is_named, read
from jaxda.predictor import storage
from jaxda.predictor.predictions import write_predictions, write_unfamiliar
from jaxda.predictor.predictor import Predictor
from jaxda.problem.quantity import Quantity
from jaxda.problem.task import Task
from jaxda.runtime import hosts
from jaxda.store.files import replacing
from jaxda.store.folder import RunFolder
from jaxda.workflows import survey
from jaxda.workflows.survey import Survey

TO_LABEL, LABELS, ASKED, PICTURES = "to_label.csv", "labels.csv", "asked.json", "pictures"
_POOL = 4000
#: Without an estimate, how far accuracy may fall below the source's.
_SLACK = 0.1


class Product(NamedTuple):
    """A model, with what is known of it on the target.

    Attributes:
        results: as in `results.json`.
        labelled: the numbers of the target rows whose labels it has learned from.
    """

    predictor: Predictor
    results: dict[str, Any]
    probabilities: np.ndarray
    survey: Survey | None = None
    labelled: np.ndarray = np.zeros(0, int)

    def with_standing(self) -> Self:
        """With its reference told how it does, which `check` compares later files with."""
        if not (self.survey and (reference := self.predictor.reference)):
            return self
        main = self.predictor.output.main
        value = self.results.get(f"estimated_target_{main}")
        standing = self.survey.standing(survey.confidence(self.predictor, self.probabilities))
        standing = standing._replace(
            estimate=None if value is None else (value, *self.results["estimated_range"])
        )
        known = self.results.get(f"source_{main}")
        worst = standing.estimate[1] if standing.estimate else known and known - _SLACK
        if main == "mae":
            worst = standing.estimate[2] if standing.estimate else known and 1.5 * known
        reference = dataclasses.replace(reference, standing=standing._replace(worst=worst))
        return self._replace(predictor=dataclasses.replace(self.predictor, reference=reference))

    def unfamiliar_scores(self) -> np.ndarray:
        """For each target row, or NaN if it was not ranked."""
        scores = np.full(len(self.probabilities), np.nan, np.float32)
        if self.survey and self.survey.unfamiliar:
            scores[self.survey.ranked] = self.survey.unfamiliar.scores
        return scores

    def worth_labelling(self, target: Rows, budget: int, seed: int) -> np.ndarray:
        """The numbers of some target rows that have no label yet."""
        free = np.setdiff1d(np.arange(target.shape[0]), self.labelled)
        if not (budget and free.size):
            return free[:0]
        model, affordable = self.predictor.model, len(split.affordable(target, _POOL))
        pool = free[split.sample(len(free), max(affordable, 2 * budget))]
        sight = model.sight(split.select(target, pool), self.predictor.layer_for(target))
        sight = sight._replace(blended=self.probabilities[pool])
        output = self.predictor.output
        margins = output.margin(sight.blended) if isinstance(output, Quantity) else None
        return pool[sampling.worth_labelling(sight, budget, seed + len(self.labelled), margins)]


def deliver(
    product: Product, config: Config, task: Task, folder: RunFolder, shared: Path, asked: set[int]
) -> Product:
    """Writes the files, `results.json` last.

    Args:
        shared: a model's folder, whose weights are linked where they are the same.
        asked: the rows that earlier sheets have asked for.
    """
    storage.save(product.predictor, folder.path / "model", shared)
    chunks = [(task.target_ids, product.predictor.output.present(product.probabilities))]
    write_predictions(folder.path / "predictions.csv", product.predictor.output, chunks)
    results = product.results
    if found := product.survey:
        write_ranking(folder.path, found, task.target_ids)
        rows = product.worth_labelling(task.problem.target, config.data.label_budget, config.seed)
        written = _write_sheet(folder, config, task, rows.tolist(), asked)
        results = results | {"rows_to_label": len(rows)}
        if not written:
            kept = f"labels: {folder.path / TO_LABEL} has been edited, and is kept as it is"
            results["warnings"] = [*results["warnings"], kept]
    folder.write_json("results.json", results)
    return product._replace(results=results)


def write_ranking(folder: Path, found: Survey, ids: np.ndarray | None) -> None:
    if found.unfamiliar:
        scores, chances, _ = found.unfamiliar
        own = found.ranked if ids is None else ids[found.ranked]
        write_unfamiliar(folder / "unfamiliar.csv", own, scores, chances)


def asked_rows(folder: RunFolder) -> set[int]:
    return set((folder.read_json(ASKED) or {}).get("rows", ()))


def target_ids(task: Task, rows: list[int]) -> list[Any]:
    return rows if task.target_ids is None else task.target_ids[rows].tolist()


def target_cells(config: Config, task: Task, rows: list[int], folder: Path) -> list[sheets.Row]:
    entry, options = config.data.target, config.data.table_options.for_role("target")
    if not rows:
        return []
    if task.originals is None:
        return sheets.own_cells(Dataset(entry, task.problem.target[rows]), folder / PICTURES)
    originals = task.originals.take(np.array(rows))
    if originals.kind == "table":
        lines = originals.inputs.index.to_numpy()
        if not is_named(entry) and (path := table_path(entry)):
            return sheets.table_cells(path, options, lines)
        originals = Dataset(entry, read(entry, options).inputs.loc[lines])
    return sheets.own_cells(originals, folder / PICTURES)


@hosts.first_only
def _write_sheet(
    folder: RunFolder, config: Config, task: Task, rows: list[int], asked: set[int]
) -> bool:
    """False if a sheet is there that is not as it was written, which may hold hours of work."""
    path, record = folder.path / TO_LABEL, folder.read_json(ASKED) or {}
    cells = target_cells(config, task, rows, folder.path)
    label = sheets.label_column(config.data)
    content = sheets.as_csv(target_ids(task, rows), cells, label, [""] * len(rows))
    digest = hashlib.sha256(content).hexdigest()
    present = hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None
    untouched = present in (None, digest, record.get("sheet"))
    if untouched and rows:
        with replacing(path) as file:
            file.write(content)
    elif untouched:
        path.unlink(missing_ok=True)
    every = sorted({*asked, *record.get("rows", ()), *(rows if untouched else ())})
    folder.write_json(ASKED, {"rows": every, "sheet": digest if untouched else record.get("sheet")})
    return untouched
