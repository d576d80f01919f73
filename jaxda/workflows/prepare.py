"""Matches a config's network with its data: which encoder it needs, and what does not fit."""

from typing import Literal

from jaxda.config.schema import Config, ModelConfig
from jaxda.data.dataset import Dataset
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.tables.encoder import TableEncoder
from jaxda.errors import InputError
from jaxda.models.network import DIGIT_NETWORKS, backbone_module
from jaxda.models.pretrained import BACKBONES
from jaxda.problem.embedding import Embedder, backbone_encoder
from jaxda.problem.inputs import Encoder, Inputs
from jaxda.runtime import plugins


def choose_inputs(config: Config, datasets: dict[str, Dataset]) -> Inputs:
    source, model, options = datasets["source"], config.model, config.data.table_options
    if source.kind != "images":
        if model.name in (*BACKBONES, *DIGIT_NETWORKS):
            raise InputError(
                f"{model.name} takes images, but {source.name} holds {source.contents}"
            )
        if config.train.augment.enabled or (config.pretrain and config.pretrain.augment.enabled):
            raise InputError(
                f"augmentation is for images, but {source.name} holds {source.contents}"
            )
        encoder: Encoder = (
            TableEncoder.fit(source, datasets["target"])
            if source.kind == "table"
            # The test set has no say, so that it changes nothing in the model.
            else MatrixEncoder.fit([data for role, data in datasets.items() if role != "test"])
        )
        return Inputs(options, encoder)
    if model.name not in BACKBONES:
        channels: Literal[1, 3] = 1 if model.name == "convnet" else 3
        return Inputs(options, ImageEncoder(size=model.image_size or 28, channels=channels))
    embedder = Embedder.pretrained(model.name, model.weights) if _embeds_once(config) else None
    return Inputs(options, backbone_encoder(model.name, model.image_size), embedder)


def _embeds_once(config: Config) -> bool:
    """Whether the backbone's output for an image never changes, and nothing inside it is needed."""
    phases = [phase for phase in (config.pretrain, config.train) if phase]
    inner = set(backbone_module(config.model.name).names[:-1]) & set(
        config.method.get("layers", ())
    )
    return not (config.model.finetune or inner or any(phase.augment.enabled for phase in phases))


def idle_model_keys(model: ModelConfig) -> list[str]:
    """A warning for each key of `[model]` that is set, but means nothing to this network."""
    is_own = plugins.is_import_path(model.name)
    applies = {
        "hidden": not is_own,
        "dropout": not is_own,
        "per_image": model.name in DIGIT_NETWORKS,
        "weights": model.name in BACKBONES,
        "finetune": model.name in BACKBONES,
        "options": is_own,
    }
    idle = (key for key, used in applies.items() if getattr(model, key) and not used)
    return [f"model.{key} has no effect on {model.name}" for key in idle]
