"""A run's data sets, encoded and split: the problem, and what is kept from the learner."""

import dataclasses
import hashlib

import numpy as np

from jaxda.data import numeric_labels, split
from jaxda.data.dataset import Dataset
from jaxda.data.labels import MISSING, Label, class_numbers
from jaxda.data.tables.encoder import TableEncoder
from jaxda.errors import InputError
from jaxda.problem import sources
from jaxda.problem.inputs import Inputs
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.quantity import Output, Quantity
from jaxda.problem.summary import Summary
from jaxda.training.feed import fits


@dataclasses.dataclass(frozen=True)
class Task:
    """A problem, with what it takes to report on a model for it.

    Attributes:
        scored: the test set, or else the target with its labels. They are only ever reported.
        fingerprint: a hash of all that training depends on.
        summaries: of a table's own values, by role.
        originals: what leads back to the target's rows: its images, or a table's line numbers.
    """

    problem: Problem
    target_ids: np.ndarray | None
    scored: Labelled | None
    fingerprint: dict[str, str]
    summaries: dict[str, Summary]
    originals: Dataset | None
    warnings: tuple[str, ...] = ()


def encode_task(
    datasets: dict[str, Dataset], inputs: Inputs, output: Output, holdout: float, seed: int
) -> Task:
    """Takes each data set out of `datasets` as it is encoded, so that its memory is freed."""
    about = None
    if "source" in datasets:
        about = dataclasses.replace(datasets["source"], inputs=None, labels=None)
    target_ids, originals = datasets["target"].ids, _originals(datasets["target"])
    encoded, fingerprint, summaries = {}, {}, {}
    for role in list(datasets):
        encoded[role], fingerprint[role] = _encode(role, datasets[role], inputs, output)
        if role in ("source", "target") and isinstance(inputs.encoder, TableEncoder):
            summaries[role] = Summary.of_table(datasets[role], inputs)
        del datasets[role]
    fingerprint.pop("test", None)

    source = held = validation = None
    if about is not None and (whole := encoded.pop("source", None)):
        if whole.unseen:
            raise InputError(f"the model in model.from has no class {whole.unseen[0]!r}")
        whole = whole._replace(weights=about.weights, groups=about.groups, domains=about.domains)
        whole = sources.weighted(whole, encoded["target"].rows)
        mask = split.held_out(whole.labels, about.groups, holdout, seed)
        source, held = whole.where(~mask), whole.where(mask)
    if "validation" in encoded:
        validation = _labelled_rows(encoded["validation"])
    names = () if about is None else about.sources
    problem = Problem(output, inputs, source, held, encoded["target"].rows, validation, names)

    scored = _labelled_rows(encoded.get("test", encoded["target"]))
    return Task(problem, target_ids, scored, fingerprint, summaries, originals)


def _originals(target: Dataset) -> Dataset | None:
    """A matrix needs none, since encoding leaves it as it is."""
    if target.kind == "matrix":
        return None
    return Dataset(target.name, target.inputs[[]] if target.kind == "table" else target.inputs)


def encode_labels(dataset: Dataset, output: Output) -> tuple[np.ndarray, list[Label]]:
    """With the classes that the output lacks. `is_labelled` tells which are missing."""
    if isinstance(output, Quantity):
        return output.encode(numeric_labels.values(dataset, output.unit)), []
    if dataset.labels is None:
        return np.full(len(dataset), MISSING, np.int32), []
    return class_numbers(dataset.labels, output.labels)


def is_labelled(labels: np.ndarray) -> np.ndarray:
    return ~np.isnan(labels) if labels.dtype.kind == "f" else labels != MISSING


def _labelled_rows(data: Labelled) -> Labelled | None:
    return data.where(is_labelled(data.labels))


def _encode(role: str, dataset: Dataset, inputs: Inputs, output: Output) -> tuple[Labelled, str]:
    rows = inputs.encode(dataset, cached=True)
    if not hasattr(rows, "ndim") and fits(rows.shape, rows.dtype):
        rows = rows[:]
    labels, unseen = encode_labels(dataset, output)
    sha = hashlib.sha256(b"" if role == "target" else labels.tobytes())
    if role == "source" and dataset.weights is not None:
        sha.update(dataset.weights.tobytes())
    if dataset.kind == "images":
        sha.update("".join(dataset.inputs.fingerprints(np.arange(len(dataset)))).encode())
    else:
        csr = [getattr(rows, part, None) for part in ("indptr", "indices", "data")]
        for part in csr if hasattr(rows, "indptr") else [rows]:
            sha.update(np.ascontiguousarray(part).data)
    return Labelled(rows, labels, tuple(unseen)), sha.hexdigest()
