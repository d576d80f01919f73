"""What a model remembers of its data, so that a later file can be compared with it."""

import dataclasses
import json
from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.problem.atlas import Atlas
from jaxda.problem.refinement import Layer
from jaxda.problem.summary import Summary

_NOT_ARRAYS = ("rows", "numbers", "categories", "words")
_SUMMARIES = ("source", "target")


class Standing(NamedTuple):
    """How the model did on one file.

    Attributes:
        confidence: the mean probability of the classes that it gave.
        unfamiliar, overlooked: as in `assess.unfamiliar`.
        estimate: the accuracy or the error, and its range, if that was estimated.
        worst: a measured accuracy under this, or an error over it, is cause for alarm.
    """

    confidence: float
    unfamiliar: float = 0.0
    overlooked: float = 0.0
    estimate: tuple[float, float, float] | None = None
    worst: float | None = None


@dataclasses.dataclass(frozen=True)
class Reference:
    """It holds quantiles, shares and means, and no row.

    Attributes:
        source, atlas: absent where the run had no source.
        importance: how much the model relies on each column. It sums to 1.
        limits: (2, columns) encoded values beyond which a number is far from all that was seen.
        layer: where `atlas` lies.
        standing: on the run's target.
    """

    source: Summary | None
    target: Summary
    importance: np.ndarray
    limits: np.ndarray
    layer: Layer
    atlas: Atlas | None
    standing: Standing

    def state(self) -> dict[str, Any]:
        """Its arrays. One holds all else as JSON, so that the file's hash covers that too."""
        arrays: dict[str, Any] = {"importance": self.importance, "limits": self.limits}
        about: dict[str, Any] = {"layer": self.layer, "standing": self.standing._asdict()}
        for role in _SUMMARIES:
            if summary := getattr(self, role):
                arrays[role] = {"missing": summary.missing, "quantiles": summary.quantiles}
                about[role] = {x: getattr(summary, x) for x in _NOT_ARRAYS}
        arrays["json"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        return arrays | ({"atlas": self.atlas._asdict()} if self.atlas else {})

    @classmethod
    def from_state(cls, arrays: dict[str, Any]) -> Self:
        about = json.loads(arrays["json"].tobytes())
        summaries = {x: Summary(**arrays[x], **about[x]) for x in _SUMMARIES if x in about}
        return cls(
            source=summaries.get("source"),
            target=summaries["target"],
            importance=arrays["importance"],
            limits=arrays["limits"],
            layer=about["layer"],
            atlas=Atlas(**arrays["atlas"]) if "atlas" in arrays else None,
            standing=Standing(**about["standing"]),
        )
