"""One network, as seen on the sample."""

import dataclasses
import functools
import itertools
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import sparse

from jaxda.ensemble.member import Member
from jaxda.report import diagnostics
from jaxda.report.responses import Responses, Sample, respond


class Bound(NamedTuple):
    """The measurable terms of εₜ ≤ εₛ + 2 K W₁ + λ (Shen et al., 2018, Theorem 1).

    Attributes:
        floor: W₁ between two samples of the source, which is 0 only for endless samples.
        lipschitz: None unless the last layer is affine.
    """

    source_error: float
    wasserstein: float
    floor: float
    lipschitz: float | None

    @property
    def total(self) -> float | None:
        if self.lipschitz is None:
            return None
        return self.source_error + 2 * self.lipschitz * self.wasserstein


class Spread(NamedTuple):
    """The standard deviations of a layer's responses, and of its correction's."""

    layer: str
    source: float | None
    target: float
    correction: float | None


@dataclasses.dataclass(frozen=True)
class View:
    member: Member
    sample: Sample

    @functools.cached_property
    def responses(self) -> Responses:
        return respond(self.member, self.sample)

    @property
    def sources(self) -> int:
        return len(self.sample.labels)

    @property
    def predictions(self) -> np.ndarray:
        source, target = np.split(self.responses.layers["logits"], [self.sources])
        linked = self.member.link(source, "source"), self.member.link(target, "target")
        return np.concatenate(linked).argmax(axis=1)

    @property
    def distinct_layers(self) -> list[str]:
        """The layers' names, less any that repeats the one before, as `features` mostly does."""
        pairs = itertools.pairwise(self.responses.layers.items())
        return ["input", *(n for (_, a), (n, b) in pairs if n == "logits" or not _same(a, b))]

    def distances(self, layer: str, rows: Any = slice(None)) -> np.ndarray:
        return diagnostics.distances(self.responses.layers[layer][rows])

    def proxy_a_distance(self, layer: str) -> float:
        return diagnostics.proxy_a_distance(self.distances(layer), self.sources)

    def spreads(self) -> list[Spread]:
        layers, deltas = self.responses
        shown = {*self.distinct_layers, *deltas} - {"input"}
        return [
            Spread(
                name,
                float(h[: self.sources].std()) if self.sources else None,
                float(h[self.sources :].std()),
                float(deltas[name].std()) if name in deltas else None,
            )
            for name, h in layers.items()
            if name in shown
        ]

    def bound(self) -> Bound:
        between, scored = self.distances("features"), self.sample.held_out or self.sources
        count = min(self.sources // 2, len(between) - self.sources)
        from_source = between[: 2 * count : 2]
        kernel = self._last_kernel()
        return Bound(
            source_error=float(np.mean(self.predictions[:scored] != self.sample.labels[:scored])),
            wasserstein=diagnostics.wasserstein(from_source[:, self.sources :][:, :count]),
            floor=diagnostics.wasserstein(from_source[:, 1 : 2 * count : 2]),
            lipschitz=None if kernel is None else diagnostics.lipschitz(kernel),
        )

    def _last_kernel(self) -> np.ndarray | None:
        """The weights that turn the source's features into its logits, whatever their name."""
        features, logits = (
            self.responses.layers[n][: self.sources] for n in ("features", "logits")
        )
        for leaf in map(np.asarray, jax.tree.leaves(self.member.variables)):
            if leaf.shape == (features.shape[1], logits.shape[1]):
                biases = logits - features @ leaf
                # Loose enough for an accelerator's reduced precision.
                if np.ptp(biases, axis=0).max() <= 0.02 * np.abs(logits).max():
                    return leaf
        return None


def _same(a: Any, b: Any) -> bool:
    if sparse.issparse(a) or sparse.issparse(b):
        return sparse.issparse(a) and sparse.issparse(b)  # only the input is ever sparse
    return np.array_equal(a, b)
