"""Chooses how a new model reads its input: the encoder, and any frozen network before it."""

from jaxda.config.schema import Config
from jaxda.data.dataset import Dataset
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError
from jaxda.models.network import DIGIT_NETWORKS, backbone_module
from jaxda.models.pretrained import BACKBONES
from jaxda.problem.embedding import Embedder, backbone_encoder
from jaxda.problem.inputs import Encoder, Inputs
from jaxda.problem.output import Output
from jaxda.problem.text_encoder import COUNTS, TextEncoder
from jaxda.problem.texts import Texts


def choose_inputs(config: Config, datasets: dict[str, Dataset], output: Output) -> Inputs:
    source = datasets["source"]
    options = config.data.table_options.for_role("target")  # later files are like the target
    _check_scores(options, source)
    if source.kind == "images":
        return _for_images(config, datasets, options)
    if config.model.name in (*BACKBONES, *DIGIT_NETWORKS):
        raise InputError(
            f"{config.model.name} takes images, but {source.name} holds {source.contents}"
        )
    if _augments(config):
        raise InputError(f"augmentation is for images, but {source.name} holds {source.contents}")
    encoder: Encoder
    if source.kind == "table":
        encoder = TableEncoder.fit(
            source,
            datasets["target"],
            robust=options.robust,
            revision=options.revision,
            scores=options.scores,
            text=options.text,
            classes=output.labels,
        )
    else:
        # The test set has no say, so that it changes nothing in the model.
        others = [data for role, data in datasets.items() if role not in ("source", "test")]
        encoder = MatrixEncoder.fit(
            [source, *others], scores=len(options.scores), by_values=options.revision >= 2
        )
    return Inputs(options, encoder, texts=_texts(config, datasets))


def _for_images(config: Config, datasets: dict[str, Dataset], options: TableOptions) -> Inputs:
    model = config.model
    embedder = None
    if model.name in BACKBONES:
        encoder = backbone_encoder(model.name, model.image_size, model.crop)
        if _embeds_once(config):
            embedder = Embedder(model.name, model.pretrained_variables(), config.train.precision)
    elif spec := DIGIT_NETWORKS.get(model.name):
        encoder = ImageEncoder(size=model.image_size or spec.side, channels=spec.channels)
    else:
        encoder = ImageEncoder(size=model.image_size or 28)
    if options.robust:
        encoder = encoder.scaled_to([datasets["source"], datasets["target"]])
    return Inputs(options, encoder, embedder)


def _texts(config: Config, datasets: dict[str, Dataset]) -> Texts:
    source, model = datasets["source"], config.model
    if not config.data.text:
        return Texts()
    if source.kind != "table":
        raise InputError(f"data.text names columns, but {source.name} holds {source.contents}")
    encoder = None
    if model.text_encoder != COUNTS:
        encoder = TextEncoder.pretrained(
            model.text_encoder,
            model.text_tokens,
            config.train.precision,
            revision=model.revision,
            as_published=model.text_as_published,
        )
    return Texts.fit(
        config.data.text, source, datasets["target"], encoder, revision=config.data.revision
    )


def _check_scores(options: TableOptions, source: Dataset) -> None:
    if not options.scores or source.kind == "table":
        return
    width = source.inputs.shape[1] if source.kind == "matrix" else 0
    if options.scores != tuple(range(width)[1:][-len(options.scores) :]):
        raise InputError(
            "data.scores names columns of a table, or the last positions of a matrix from 0, "
            f"and {source.name} holds {source.contents}" + f" of width {width}" * bool(width)
        )


def _embeds_once(config: Config) -> bool:
    """Whether the backbone's output for an image never changes, and nothing inside it is needed."""
    inner = backbone_module(config.model.name).names[:-1]
    adapts_inside = {*inner} & {*(config.method.get("layers") or ())}
    return not (config.model.finetune or adapts_inside or _augments(config))


def _augments(config: Config) -> bool:
    return any(phase.augment.enabled for phase in (config.pretrain, config.train) if phase)
