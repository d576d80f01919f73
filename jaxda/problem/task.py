"""A run's data sets, encoded and split: the problem, and what is kept from the learner."""

import dataclasses
import hashlib

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Dataset
from jaxda.data.labels import MISSING, Label, class_numbers
from jaxda.errors import InputError
from jaxda.problem.inputs import Inputs
from jaxda.problem.outputs import Classes
from jaxda.problem.problem import Labelled, Problem
from jaxda.training.feed import fits


@dataclasses.dataclass(frozen=True)
class Task:
    """A problem, with what it takes to report on a model for it.

    Attributes:
        scored: the test set, or else the target with its labels. They are only ever reported.
        fingerprint: a hash of all that training depends on.
    """

    problem: Problem
    target_ids: np.ndarray | None
    scored: Labelled | None
    fingerprint: dict[str, str]
    warnings: tuple[str, ...]


def encode_task(
    datasets: dict[str, Dataset], inputs: Inputs, output: Classes, holdout: float, seed: int
) -> Task:
    """Takes each data set out of `datasets` as it is encoded, so that its memory is freed."""
    groups = datasets["source"].groups if "source" in datasets else None
    target_ids = datasets["target"].ids
    encoded, fingerprint = {}, {}
    for role in list(datasets):
        encoded[role], fingerprint[role] = _encode(role, datasets.pop(role), inputs, output)
    fingerprint.pop("test", None)

    source = held = validation = None
    if whole := encoded.pop("source", None):
        if whole.unseen:
            raise InputError(f"the model in model.from has no class {whole.unseen[0]!r}")
        mask = split.held_out(whole.labels, groups, holdout, seed)
        source, held = whole._replace(groups=groups).where(~mask), whole.where(mask)
    if "validation" in encoded:
        validation = _labelled_rows(encoded["validation"])
    problem = Problem(output, inputs, source, held, encoded["target"].rows, validation)

    scored, warnings = _labelled_rows(encoded.get("test", encoded["target"])), []
    if scored and scored.unseen:
        names = ", ".join(map(repr, scored.unseen[:5]))
        warnings.append(f"the source has no class {names}, so those rows are scored as wrong")
    return Task(problem, target_ids, scored, fingerprint, tuple(warnings))


def _labelled_rows(data: Labelled) -> Labelled | None:
    return data.where(data.labels != MISSING)


def _encode(role: str, dataset: Dataset, inputs: Inputs, output: Classes) -> tuple[Labelled, str]:
    rows = inputs.encode(dataset, cached=True)
    if not hasattr(rows, "ndim") and fits(rows.shape, rows.dtype):
        rows = rows[:]
    labels = np.full(len(dataset), MISSING, np.int32)
    unseen: list[Label] = []
    if dataset.labels is not None:
        labels, unseen = class_numbers(dataset.labels, output.labels)

    sha = hashlib.sha256(b"" if role == "target" else labels.tobytes())
    if dataset.kind == "images":
        sha.update("".join(dataset.inputs.fingerprints(np.arange(len(dataset)))).encode())
    else:
        csr = [getattr(rows, part, None) for part in ("indptr", "indices", "data")]
        for part in csr if hasattr(rows, "indptr") else [rows]:
            sha.update(np.ascontiguousarray(part).data)
    return Labelled(rows, labels, tuple(unseen)), sha.hexdigest()
