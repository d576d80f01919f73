"""The transformers that embed photos and texts, on their published weights."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work
from benchmarks.speed.jax_runner import Features
from benchmarks.speed.runner import Runner
from jaxda.models.pretrained import BACKBONES
from jaxda.problem.embedding import Embedder
from jaxda.problem.text_encoder import TextEncoder

_PHOTOS, _TEXTS, _TOKENS, _TEXT_ENCODER = 16, 32, 128, "intfloat/e5-small-v2"


def cases() -> Iterator[Case]:
    for precision in "float32", "bfloat16":
        yield _photos(precision)
        yield _texts(precision)


def _photos(precision: Any) -> Case:
    images = np.random.default_rng(0).integers(0, 256, (_PHOTOS, 224, 224, 3), np.uint8)

    def ours() -> Runner:
        embedder = Embedder.pretrained("dinov2", precision=precision)
        return Features(lambda: embedder.embed_pixels(images))

    def theirs(compiled: bool) -> Runner:
        from benchmarks.speed.torch_encoders import photo_features

        return photo_features(BACKBONES["dinov2"], images, precision, compiled)

    title = f"DINOv2-small, {_PHOTOS} images, {precision}"
    return _case(title, ours, theirs, _work(_PHOTOS, 257), precision)


def _texts(precision: Any) -> Case:
    words = np.array(["the", "book", "was", "good", "but", "far", "too", "long"])
    random = np.random.default_rng(0)
    # With the prefix and the two marks, they fill their batches, so that no peer pads.
    texts = [" ".join(random.choice(words, _TOKENS - 4)) for _ in range(_TEXTS)]

    def ours() -> Runner:
        encoder = TextEncoder.pretrained(_TEXT_ENCODER, _TOKENS, precision)
        return Features(lambda: encoder.embed(texts))

    def theirs(compiled: bool) -> Runner:
        from benchmarks.speed.torch_encoders import text_features

        return text_features(_TEXT_ENCODER, [f"query: {x}" for x in texts], precision, compiled)

    title = f"e5-small-v2, {_TEXTS} texts of {_TOKENS} tokens, {precision}"
    return _case(title, ours, theirs, _work(_TEXTS, _TOKENS), precision)


def _case(
    title: str, ours: Callable[[], Runner], theirs: Callable, work: Work, precision: str
) -> Case:
    entries = [Entry("jaxda", ours), Entry("PyTorch", functools.partial(theirs, False))]
    if precision == "bfloat16":
        return Case(title, entries, tolerance=5e-2)
    entries.append(Entry("torch.compile", functools.partial(theirs, True)))
    return Case(title, entries, [work], Target(1))


def _work(examples: int, tokens: int) -> Work:
    """Both have 12 layers of width 384."""
    weights = 12 * 12 * 384**2
    return Work(2 * examples * tokens * (weights + 12 * 2 * tokens * 384), 4 * weights, 4 * weights)
