"""The `model/` folder: JSON and safetensors, and nothing that can run code."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from jaxda import migrate
from jaxda.data.labels import Label
from jaxda.data.scaling import Domain, Scaler, Span, Step
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.prose import Prose
from jaxda.ensemble.blend import Calibration
from jaxda.ensemble.ensemble import Ensemble, Layer
from jaxda.ensemble.member import Architecture, Custom, Member
from jaxda.errors import InputError, check_format, reading
from jaxda.monitor.reference import Reference
from jaxda.predictor.predictor import Predictor
from jaxda.problem.classes import Classes
from jaxda.problem.error_model import ErrorModel
from jaxda.problem.inputs import Encoder, Inputs
from jaxda.problem.log_scale import LogScale
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.problem.texts import Texts
from jaxda.refine.kernels import KernelRefinement
from jaxda.refine.regression import ResidualRefinement
from jaxda.runtime import buckets, hosts, plugins
from jaxda.store import tensors
from jaxda.store.files import replacing_folder

FORMAT = 3
CORRECTION_FORMAT = 1
_OWN_FILE = re.compile(r"model\.json|(\w+-\w{16}|correction\d*)\.safetensors|\.DS_Store")


class _Member(pydantic.BaseModel, extra="forbid"):
    architecture: Annotated[Architecture, pydantic.Field(discriminator="kind")]
    preprocess: tuple[Step, ...]
    network: str  # a SHA-256, as are `statistics` and `backbone_weights`
    statistics: str | None
    corrected: bool
    target_bias: tuple[float, ...] | None = None
    columns: Span | None = None
    dense: bool = False
    log_scale: LogScale | None = None


class _Refinement(pydantic.BaseModel, extra="forbid"):
    layer: Layer
    arrays: str
    new_classes: int


class _Manifest(pydantic.BaseModel, extra="forbid"):
    format: int
    classes: tuple[Label, ...]
    holds_training_rows: bool
    table_options: TableOptions
    encoder: Annotated[Encoder, pydantic.Field(discriminator="kind")]
    backbone: str | None
    backbone_weights: str | None
    backbone_precision: Literal["float32", "bfloat16"] = "float32"
    members: tuple[_Member, ...]
    weights: tuple[float, ...] | None = None
    calibration: dict[Domain, Calibration] = {}
    networks: int | None = None
    decision_weights: tuple[float, ...] | None = None
    positive: int | None = None
    costs: tuple[float, ...] | None = None
    rare: tuple[int, ...] = ()
    threshold: float | None = None
    refinement: _Refinement | None = None
    reference: str | None = None
    texts: tuple[Prose, ...] = ()
    text_encoder: dict[str, Any] | None = None  # a `Reading`, whose class needs JAX
    text_weights: str | None = None
    quantity: Regression | None = None
    error_model: str | None = None


@hosts.first_only
def save(predictor: Predictor, folder: Path, shared_with: Path | None = None) -> None:
    """Writes the model. Weights that the folder `shared_with` holds are linked, not copied."""
    _check_replaceable(folder)
    with replacing_folder(folder, last=("correction", "model.json")) as staging:
        _write(predictor, staging, shared_with or folder)


def _check_replaceable(folder: Path) -> None:
    names = sorted(path.name for path in folder.glob("*"))
    # A job that was killed in its first save leaves weights, and no model.json.
    is_model = any(name == "model.json" or re.search(r"-\w{16}\.", name) for name in names)
    ours = is_model and all(_OWN_FILE.fullmatch(name) for name in names)
    if folder.is_file() or (names and not ours):
        raise InputError(f"{folder} holds more than a model, and would be overwritten")


def _write(predictor: Predictor, staging: Path, shared_with: Path) -> None:
    def store(kind: str, tree: tensors.Tree, digest: str | None = None) -> str:
        digest = digest or tensors.digest(tree)
        path = _file(staging, kind, digest)
        try:
            os.link(shared_with / path.name, path)
        except FileExistsError:
            pass  # another member's; writing through a link would truncate the old model
        except OSError:
            tensors.write(path, tree)
        return digest

    embedder = predictor.inputs.embedder
    members = []
    backbone_weights = store("backbone", embedder.variables, embedder.digest) if embedder else None
    reader = predictor.inputs.texts.encoder
    for index, member in enumerate(predictor.members):
        network, statistics = store("network", member.variables), member.scaler.statistics
        if member.corrections:
            about = {"format": CORRECTION_FORMAT, "network": network}
            tensors.write(_correction_file(staging, index), member.corrections, about)
        described = _Member(
            architecture=member.architecture,
            preprocess=member.scaler.steps,
            network=network,
            statistics=store("statistics", statistics) if statistics else None,
            corrected=bool(member.corrections),
            target_bias=member.target_bias,
            columns=member.scaler.columns,
            dense=member.scaler.dense,
            log_scale=member.log_scale,
        )
        members.append(described)
    refined = None
    if refinement := predictor.model.refinement:
        added = refinement.classes - predictor.members[0].num_classes
        arrays = store("refinement", refinement.state())
        refined = _Refinement(layer=refinement.layer, arrays=arrays, new_classes=added)
    output, error_model = predictor.output, predictor.model.error_model
    classes = output if isinstance(output, Classes) else Classes(())
    manifest = _Manifest(
        format=FORMAT,
        classes=predictor.labels,
        holds_training_rows=predictor.holds_training_rows,
        table_options=predictor.inputs.options,
        encoder=predictor.inputs.encoder,
        backbone=embedder.name if embedder else None,
        backbone_weights=backbone_weights,
        backbone_precision=embedder.precision if embedder else "float32",
        members=tuple(members),
        weights=predictor.model.weights,
        calibration=predictor.model.calibration,
        networks=predictor.model.networks,
        decision_weights=classes.weights,
        positive=classes.positive,
        costs=classes.costs,
        rare=classes.rare,
        threshold=classes.threshold,
        quantity=output if isinstance(output, Regression) else None,
        error_model=store("errors", error_model._asdict()) if error_model else None,
        refinement=refined,
        texts=predictor.inputs.texts.columns,
        text_encoder=reader.reading.model_dump(mode="json") if reader else None,
        text_weights=store("text", reader.arrays, reader.digest) if reader else None,
        reference=store("reference", predictor.reference.state()) if predictor.reference else None,
    )
    (staging / "model.json").write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def load(
    run: str | os.PathLike[str],
    *,
    module: Any = None,
    correction: str | os.PathLike[str] | None = None,
) -> Predictor:
    """Opens the model of a finished run.

    Args:
        run: the run's folder, or the `model` folder in it.
        module: for a model of your own, its Flax class, an instance, or an import path. Nothing
            is ever imported because a saved model names it.
        correction: an LDC correction file to apply, made for this same network.
    """
    folder = model_folder(buckets.local_run(run))
    manifest = _read_manifest(folder / "model.json")
    members = _members(folder, manifest, module, correction)
    refinement = reference = error_model = None
    if refined := manifest.refinement:
        kind = ResidualRefinement if manifest.quantity else KernelRefinement
        refinement = kind.from_state(refined.layer, _fetch(folder, "refinement", refined.arrays))
    if manifest.reference:
        reference = Reference.from_state(_fetch(folder, "reference", manifest.reference))
    if manifest.error_model:
        error_model = ErrorModel(**_fetch(folder, "errors", manifest.error_model))
    model = Ensemble(
        members, manifest.weights, manifest.calibration, manifest.networks, refinement, error_model
    )
    classes = Classes(
        manifest.classes,
        weights=manifest.decision_weights,
        positive=manifest.positive,
        costs=manifest.costs,
        rare=manifest.rare,
        threshold=manifest.threshold,
    )
    return Predictor(manifest.quantity or classes, _inputs(folder, manifest), model, reference)


def save_member(
    member: Member, output: Output, inputs: Inputs, folder: Path, shared_with: Path
) -> None:
    """One of `auto`'s candidates, as a model of its own."""
    save(Predictor(output, inputs, Ensemble((member,))), folder, shared_with)


def load_member(folder: Path, module: Any) -> Member:
    """One of `auto`'s candidates, without the frozen network that they all share."""
    folder = model_folder(folder)
    return _members(folder, _read_manifest(folder / "model.json"), module, None)[0]


def load_encoder(run: Path) -> Encoder:
    """Without any weights."""
    return _read_manifest(model_folder(run) / "model.json").encoder


def _inputs(folder: Path, manifest: _Manifest) -> Inputs:
    embedder, reader = None, None
    if manifest.backbone and manifest.backbone_weights:
        from jaxda.problem.embedding import Embedder

        weights = _fetch(folder, "backbone", manifest.backbone_weights)
        embedder = Embedder(manifest.backbone, weights, manifest.backbone_precision)
    if manifest.text_encoder and manifest.text_weights:
        from jaxda.problem.text_encoder import Reading, TextEncoder

        with reading(folder / "model.json", "a jaxda model"):
            how = Reading.model_validate(manifest.text_encoder)
        reader = TextEncoder(how, _fetch(folder, "text", manifest.text_weights))
    return Inputs(manifest.table_options, manifest.encoder, embedder, Texts(manifest.texts, reader))


def _members(
    folder: Path, manifest: _Manifest, module: Any, correction: str | os.PathLike[str] | None
) -> tuple[Member, ...]:
    added = manifest.refinement.new_classes if manifest.refinement else 0
    classes = len(manifest.classes) - added or 1  # regression has none, and one output
    members = []
    for index, saved in enumerate(manifest.members):
        correction_file = buckets.local(correction) if correction else None
        if saved.corrected and not correction:
            correction_file = _present(_correction_file(folder, index))
        corrections = _read_correction(correction_file, saved.network) if correction_file else None
        statistics = _fetch(folder, "statistics", saved.statistics) if saved.statistics else {}
        member = Member(
            architecture=saved.architecture,
            num_classes=classes,
            scaler=Scaler(saved.preprocess, statistics, saved.columns, saved.dense),
            variables=_fetch(folder, "network", saved.network),
            corrections=corrections,
            target_bias=saved.target_bias,
            log_scale=saved.log_scale,
            custom_module=_custom_module(saved.architecture, module, classes, folder),
        )
        members.append(member)
    return tuple(members)


def model_folder(run: Path) -> Path:
    for folder in (run / "model", run):
        if (folder / "model.json").is_file():
            return folder
        if any(folder.glob("network-*.safetensors")):
            _present(folder / "model.json")
    problem = "holds no model; has its run finished?" if run.exists() else "does not exist"
    raise InputError(f"{run} {problem}")


def _read_manifest(path: Path) -> _Manifest:
    with reading(path, "a jaxda model"):
        stored = json.loads(path.read_text(encoding="utf-8"))
        check_format(path, stored["format"], FORMAT)
        return _Manifest.model_validate(migrate.manifest(stored))


def _file(folder: Path, kind: str, digest: str) -> Path:
    return folder / f"{kind}-{digest[:16]}.safetensors"


def _correction_file(folder: Path, member: int) -> Path:
    return folder / f"correction{member or ''}.safetensors"


def _present(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path.parent} lacks its file {path.name}; copy the whole folder")
    return path


def _fetch(folder: Path, kind: str, digest: str) -> tensors.Tree:
    tree, _ = tensors.read(path := _present(_file(folder, kind, digest)))
    if tensors.digest(tree) != digest:
        raise InputError(f"{path} is damaged: its contents don't match their hash")
    return tree


def _read_correction(path: Path, network: str) -> tensors.Tree:
    corrections, about = tensors.read(path)
    if not about:
        raise InputError(f"{path} is not a correction")
    with reading(path, "a correction"):
        check_format(path, about["format"], CORRECTION_FORMAT)
        if about["network"] != network:
            raise InputError(
                f"{path} corrects the network {about['network'][:16]}, not {network[:16]}"
            )
    return corrections


def _custom_module(architecture: Architecture, module: Any, num_classes: int, folder: Path) -> Any:
    if not isinstance(architecture, Custom):
        return None
    if module is None:
        raise InputError(
            f"{folder} needs the module {architecture.name}, and jaxda imports only code that you "
            "name: give it as --module, or as jaxda.load(run, module=...)"
        )
    return plugins.build_module(module, architecture.options, num_classes)
