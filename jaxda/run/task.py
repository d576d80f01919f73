"""A run's data sets, encoded and split: the problem, and what is kept from the learner."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterator

import numpy as np

from jaxda.config.methods import aim_of
from jaxda.config.schema import Config
from jaxda.data import keys, numeric_labels, split
from jaxda.data.arrays import converted
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.folding import NOT_APPLICABLE
from jaxda.data.labels import find_classes
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.signals import flattened, holds_windows
from jaxda.data.tables.checks import column_warnings
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.prose import texts_of
from jaxda.errors import InputError
from jaxda.models.network import DIGIT_NETWORKS
from jaxda.models.pretrained import BACKBONES
from jaxda.monitor.summary import Summary
from jaxda.predictor.predictor import Predictor
from jaxda.problem import sources
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output, is_labelled
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.regression import Regression
from jaxda.result import Notice, Notices, Overlap, notice, verbatim
from jaxda.run import folds
from jaxda.run.inputs import choose_inputs
from jaxda.training.feed import fits

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Task:
    """A problem, with what it takes to report on a model for it.

    Attributes:
        scored: the test set, or else the target with its labels. They are only ever reported.
        fingerprint: a hash of all that training depends on.
        summaries: of a table's own values, by role.
        originals: what leads back to the target's rows: its images, or a table's line numbers.
        findings: how the source's rows depend on each other, and on the target's.
    """

    problem: Problem
    target_ids: np.ndarray | None
    scored: Labelled | None
    fingerprint: dict[str, str]
    summaries: dict[str, Summary]
    originals: Dataset | None
    warnings: Notices = ()
    findings: Notices = ()
    overlap: Overlap = Overlap()  # noqa: RUF009

    @classmethod
    def from_target(cls, rows: Rows, inputs: Inputs, output: Output) -> "Task":
        """Of encoded target rows alone, which is all that refining needs."""
        return cls(Problem(output, inputs, None, None, rows), None, None, {}, {}, None)


def prepare(
    config: Config,
    datasets: dict[str, Dataset],
    start: Predictor | None = None,
    *,
    encoder: TableEncoder | None = None,
) -> Task:
    """Encodes the data sets, taking each out of `datasets` so that its memory is freed.

    Args:
        start: a model whose inputs and output they are encoded for.
        encoder: one that the run has stored, in place of a new one.
    """
    if "source" in datasets:
        datasets["source"] = _as_weighted(datasets["source"], config.data.pool)
    output = _output(config, datasets.get("source"), start)
    for role, dataset in datasets.items():
        if start and isinstance(start.inputs.encoder, MatrixEncoder):
            datasets[role] = flattened(dataset)
        elif holds_windows(dataset):
            datasets[role] = converted(dataset)
    _check(datasets)
    declared = folds.Declared()
    if "source" in datasets:
        declared = folds.Declared.find(config.data, datasets["source"], datasets["target"], output)
    warnings = list(_idle_keys(config))
    for label in sorted({*output.labels} & {*NOT_APPLICABLE}):
        warnings.append(notice("label_means_none", label=label))
    if start:
        inputs = start.inputs
    else:
        inputs, of_columns = _new_inputs(config, datasets, output, declared)
        inputs = dataclasses.replace(inputs, encoder=encoder or inputs.encoder)
        warnings += of_columns
    if "source" in datasets:
        declared = declared.with_dates(datasets["source"], inputs)
    may_rescale = config.data.label_scale == "auto" and not start
    task = _encoded(config, datasets, inputs, output, declared, may_rescale=may_rescale)
    if config.data.preprocess and task.problem.kind == "images":
        raise InputError("data.preprocess applies to feature vectors, and this model takes images")
    output = aim_of(config, task.problem.output).for_source(task.problem)
    problem = dataclasses.replace(task.problem, output=output)
    return dataclasses.replace(task, problem=problem, warnings=tuple(warnings))


def _new_inputs(
    config: Config, datasets: dict[str, Dataset], output: Output, declared: folds.Declared
) -> tuple[Inputs, Notices]:
    """With the warnings that a table's columns give cause for."""
    features = {role: declared.without_ids(dataset) for role, dataset in datasets.items()}
    inputs = choose_inputs(config, features, output)
    if not isinstance(inputs.encoder, TableEncoder):
        return inputs, ()
    unused = (*inputs.encoder.unused, *map(str, declared.id_columns))
    encoder = inputs.encoder.model_copy(update={"unused": unused})
    _log.info("Columns: %s", encoder.describe(config.data.text))
    warnings = verbatim(*column_warnings(features["source"], features["target"]))
    return dataclasses.replace(inputs, encoder=encoder), warnings


def _output(config: Config, source: Dataset | None, start: Predictor | None) -> Output:
    own: Output | None = None
    if source is not None and config.data.task == "regression":
        own = Regression.fit(
            numeric_labels.source_values(source), numeric_labels.from_dataset(source).unit
        )
    elif source is not None:
        own = Classes(find_classes(source))
    if start is None:
        assert own is not None
        return own
    if start.output.task != config.data.task:
        raise InputError(f"data.task is {config.data.task}, unlike that of the model in model.from")
    if isinstance(start.output, Classes):  # without its decision rule
        return Classes(start.labels, positive=start.output.positive, rare=start.output.rare)
    return start.output


def _as_weighted(source: Dataset, pool: bool) -> Dataset:
    """With weights that average 1, and without the rows that have none."""
    if pool:
        source = dataclasses.replace(source, domains=None, sources=())
    if (weights := source.weights) is None:
        return source
    if (wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise InputError(
            f"{source.name}: the weight of row {wrong[0]} (counting from 0) is missing, negative "
            "or no number"
        )
    if not weights.any():
        raise InputError(f"{source.name}: every weight is zero")
    weights = (weights / weights[weights > 0].mean()).astype(np.float32)
    source = dataclasses.replace(source, weights=weights)
    return source if weights.all() else source.take(np.flatnonzero(weights))


def _check(datasets: dict[str, Dataset]) -> None:
    first = next(iter(datasets.values()))
    for role, dataset in datasets.items():
        if dataset.kind != first.kind:
            raise InputError(
                f"{first.name} holds {first.contents}, but {dataset.name} holds {dataset.contents}"
            )
        if role != "target" and dataset.labels is None:
            raise InputError(f"data.{role} needs labels, and {dataset.name} has none")


def _idle_keys(config: Config) -> Iterator[Notice]:
    """A warning for each key that is set, but means nothing to this network or this method."""
    model = config.model
    is_own = bool(model.import_path)
    applies = {
        "hidden": not is_own,
        "dropout": not is_own,
        "per_image": model.name in DIGIT_NETWORKS,
        "weights": model.name in BACKBONES,
        "finetune": model.name in BACKBONES,
        "finetune_from": model.finetune,
        "crop": model.name in BACKBONES,
        "options": is_own,
    }
    for key, is_used in applies.items():
        if getattr(model, key) and not is_used:
            yield notice("no_effect", key=f"model.{key}", model=model.name)
    for key in ("prevalence", "scores"):
        if getattr(config.data, key) and config.method["name"] != "auto":
            yield notice("only_for_auto", key=f"data.{key}")


def _encoded(
    config: Config,
    datasets: dict[str, Dataset],
    inputs: Inputs,
    output: Output,
    declared: folds.Declared,
    *,
    may_rescale: bool,
) -> Task:
    """Takes each data set out of `datasets` as it is encoded, so that its memory is freed."""
    about = None
    if "source" in datasets:
        about = dataclasses.replace(datasets["source"], inputs=None, labels=None)
    target_ids, originals = datasets["target"].ids, _originals(datasets["target"])
    encoded, fingerprint, summaries, row_keys = {}, {}, {}, {}
    for role in sorted(datasets, key=lambda role: role != "source"):
        rows = inputs.encode(datasets[role], cached=True)
        if role == "source" and may_rescale:
            output = output.suited_to(rows, datasets[role])
        encoded[role], fingerprint[role] = _encode(role, datasets[role], rows, inputs, output)
        if role in ("source", "target") and isinstance(inputs.encoder, TableEncoder):
            summaries[role] = Summary.from_table(datasets[role], inputs)
        if about is not None:
            row_keys[role] = _row_keys(datasets[role], encoded[role].rows)
        del datasets[role]
    fingerprint.pop("test", None)

    target = encoded["target"].rows
    validation = _labelled_rows(encoded["validation"]) if "validation" in encoded else None
    problem = Problem(output, inputs, None, None, target, validation)
    scored = _labelled_rows(encoded.get("test", encoded["target"]))
    task = Task(problem, target_ids, scored, fingerprint, summaries, originals)
    if about is None:
        return task

    overlap, of_overlap = folds.find_overlap(encoded, row_keys)
    whole = encoded.pop("source")._replace(weights=about.weights, domains=about.domains)
    if whole.unseen:
        raise InputError(f"the model in model.from has no class {whole.unseen[0]!r}")
    groups, findings = folds.group_rows(
        config.data, declared, whole, target, inputs=inputs, row_keys=row_keys["source"]
    )
    whole = sources.weighted(whole._replace(groups=groups), target)
    mask = split.held_out(whole.labels, groups, config.data.holdout, config.seed)
    problem = dataclasses.replace(
        problem,
        source=whole.where(~mask),
        holdout=whole.where(mask),
        source_names=about.sources,
        shared=overlap.target,
    )
    findings += of_overlap
    return dataclasses.replace(task, problem=problem, findings=findings, overlap=overlap)


def _row_keys(dataset: Dataset, rows: Rows) -> np.ndarray:
    """Images are known by their files' hashes, which need no decoding."""
    if dataset.kind != "images":
        return keys.row_keys(rows)
    hashes = dataset.inputs.fingerprints(np.arange(len(dataset)))
    return np.array([int(each[:15], 16) for each in hashes], np.int64)


def _originals(target: Dataset) -> Dataset | None:
    """A matrix needs none, since encoding leaves it as it is."""
    if target.kind == "matrix":
        return None
    return Dataset(target.name, target.inputs[[]] if target.kind == "table" else target.inputs)


def _labelled_rows(data: Labelled) -> Labelled | None:
    return data.where(is_labelled(data.labels))


def _encode(
    role: str, dataset: Dataset, rows: Rows, inputs: Inputs, output: Output
) -> tuple[Labelled, str]:
    if not hasattr(rows, "ndim") and fits(rows.shape, rows.dtype):
        rows = rows[:]
    labels, unseen = output.encode(dataset)
    sha = hashlib.sha256(b"" if role == "target" else labels.tobytes())
    if role == "source" and dataset.weights is not None:
        sha.update(dataset.weights.tobytes())
    if dataset.kind == "images":
        sha.update("".join(dataset.inputs.fingerprints(np.arange(len(dataset)))).encode())
    else:
        hashed = rows
        if (reader := inputs.texts.encoder) and reader.reading.as_published:
            for column in inputs.texts.columns:
                sha.update(reader.fingerprint(texts_of(dataset, column.name)))
            hashed = rows[:, len(inputs.texts.owners) :]
        csr = [getattr(hashed, part, None) for part in ("indptr", "indices", "data")]
        for part in csr if hasattr(hashed, "indptr") else [hashed]:
            sha.update(np.ascontiguousarray(part).data)
    return Labelled(rows, labels, tuple(unseen)), sha.hexdigest()
