"""The same encoders in Hugging Face's transformers, with fused attention."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from benchmarks.speed.torch_runner import TorchFunction, compiler, device, tensor
from jaxda.models.pretrained import Backbone


def photo_features(
    spec: Backbone, images: np.ndarray, precision: str, compiled: bool
) -> TorchFunction:
    network = _network(spec.default_weights, precision, compiled)
    mean, std = (255 * tensor(x).float() for x in (spec.mean, spec.std))

    @torch.inference_mode()
    def call() -> dict[str, Tensor]:
        pixels = ((torch.from_numpy(images).to(device()) - mean) / std).permute(0, 3, 1, 2)
        return {"features": network(pixels).pooler_output.float().cpu()}

    return TorchFunction(call)


def text_features(name: str, texts: list[str], precision: str, compiled: bool) -> TorchFunction:
    network, tokenizer = _network(name, precision, compiled), AutoTokenizer.from_pretrained(name)

    @torch.inference_mode()
    def call() -> dict[str, Tensor]:
        tokens = tokenizer(texts, return_tensors="pt").to(device())
        return {"features": network(**tokens).last_hidden_state.float().mean(dim=1).cpu()}

    return TorchFunction(call)


def _network(name: Any, precision: str, compiled: bool) -> Any:
    model = AutoModel.from_pretrained(name, dtype=getattr(torch, precision))
    return compiler(compiled)(model.eval().to(device()))
