"""A run's model: a calibrated mean of members, and what labelled target rows have added."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain
from jaxda.data.split import batches_of, dense
from jaxda.ensemble.blend import Blend, Calibration, widened
from jaxda.ensemble.member import Member
from jaxda.problem.error_model import ErrorModel
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output
from jaxda.result import OWN_MODEL
from jaxda.store import tensors

if TYPE_CHECKING:
    from jax import Array

#: Where rows are compared: as they are encoded, or in a layer of the first member.
Layer = Literal["rows", "features", "logits"]

_WIDEST_LAYER = 4096


class Outputs(NamedTuple):
    """What a frozen ensemble makes of some target rows.

    Attributes:
        features: (rows, width) in some `Layer`.
        votes: (rows, members, classes) each member's probabilities.
        blended: (rows, classes) the ensemble's own, and then any error model's column.
    """

    features: Any
    votes: Any
    blended: Any

    @classmethod
    def concatenate(cls, parts: Iterable["Outputs"]) -> "Outputs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> "Outputs":
        return Outputs(*(part[rows] for part in self))

    def in_float64(self) -> "Outputs":
        """So that rounding doesn't make a row's result depend on the size of its batch."""
        return Outputs(*(part.astype(float) for part in self))


class Refinement(Protocol):
    """A small correction of a frozen ensemble, which `refine` fits to labelled target rows."""

    @property
    def layer(self) -> Layer:
        """Where it compares a row with the labelled ones."""

    @property
    def classes(self) -> int:
        """The width of its output. It may have classes that the members lack."""

    def __call__(self, frozen: Outputs) -> Any:
        """The refined outputs, from NumPy or JAX arrays."""

    def original(self, output: Any, members_classes: int) -> Output:
        """The refined model's `Output` as the frozen model had it."""

    def state(self) -> dict[str, Any]:
        """Its arrays."""


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """A weighted mean of its members' probabilities, calibrated.

    Attributes:
        weights: they sum to 1. By default they are equal.
        calibration: for each domain that has one.
        networks: how many of the first members give the features. By default, all.
        refinement: what labelled target rows have added. It applies to the target alone.
        error_model: a regressor's. It adds a column to the outputs: each interval's relative width.
    """

    members: tuple[Member, ...]
    weights: tuple[float, ...] | None = None
    calibration: dict[Domain, Calibration] = dataclasses.field(default_factory=dict)
    networks: int | None = None
    refinement: Refinement | None = None
    error_model: ErrorModel | None = None

    def probabilities(self, rows: Rows, domain: Domain) -> np.ndarray:
        if self.refinement and domain == "target":
            frozen = (self.outputs(batch, self.refinement.layer) for batch in batches_of(rows))
            refined = [self.refinement(outputs.in_float64()) for outputs in frozen]
            return np.concatenate(refined, dtype=np.float32)
        return self._unrefined(
            rows, lambda at: self.members[at].probabilities(rows, domain), domain
        )

    def function(self, domain: Domain) -> "Callable[[Array], Array]":
        """`probabilities` in pure JAX."""
        import jax

        def probabilities(rows: jax.Array) -> jax.Array:
            votes = [member.function(domain)(rows) for member in self.members]
            if not self.refinement or domain != "target":
                return self._unrefined(rows, votes.__getitem__, domain)
            features = rows
            if self.refinement.layer != "rows":
                first = self.members[0]
                layers, _ = first.layers(first.scaler.apply(rows, domain), domain)
                features = jax.vmap(jax.numpy.ravel)(layers[self.refinement.layer])
            return self.refinement(self._outputs(rows, features, votes))

        return probabilities

    def outputs(self, rows: Rows, layer: Layer) -> Outputs:
        """What it makes of target rows before any refinement."""
        votes = [member.probabilities(rows, "target") for member in self.members]
        return self._outputs(rows, self.embed(rows, layer), votes)

    def layer_for(self, rows: Rows, inputs: Inputs) -> Layer:
        """Where such rows are best compared: as they are, unless sparse, signals or images."""
        is_dense = isinstance(rows, np.ndarray) and rows.ndim == 2
        if is_dense and rows.shape[1] <= _WIDEST_LAYER and not inputs.window:
            return "rows"
        return "features" if self.members[0].feature_count(rows) <= _WIDEST_LAYER else "logits"

    def embed(self, rows: Rows, layer: Layer, domain: Domain = "target") -> np.ndarray:
        if layer == "rows":
            return np.asarray(dense(rows))
        return self.members[0].layer(layer, rows, domain).reshape(rows.shape[0], -1)

    def features(self, rows: Rows, domain: Domain) -> np.ndarray:
        """What each network's last layer takes in, side by side."""
        layers = [each.layer("features", rows, domain) for each in self.members[: self.networks]]
        return np.hstack([h.reshape(len(h), -1) for h in layers])

    def feature_count(self, rows: Rows) -> int:
        return sum(member.feature_count(rows) for member in self.members[: self.networks])

    def including(self, candidates: Iterable[Member]) -> "Ensemble":
        """With those that it lacks at no weight, since labels may speak for them."""
        known = {_digest(member) for member in self.members}
        others = [member for member in candidates if _digest(member) not in known]
        return dataclasses.replace(
            self,
            members=(*self.members, *others),
            weights=(*self._weights, *[0.0] * len(others)),
            networks=self.networks or len(self.members),
        )

    def baseline(
        self, weights: dict[str, float], votes: Mapping[str, np.ndarray]
    ) -> np.ndarray | None:
        """The outputs of a blend of candidates that is calibrated on the source alone.

        None if `votes` lacks one of them: no other model may pass for the baseline.
        """
        if not weights.keys() <= votes.keys():
            return None
        if weights.keys() == {OWN_MODEL}:  # it is judged as the user has it
            return votes[OWN_MODEL]
        calibration = self.calibration.get("source", Calibration())
        return calibration(Blend(weights).mean(votes))

    @property
    def _weights(self) -> Sequence[float]:
        return self.weights or [1 / len(self.members)] * len(self.members)

    def _outputs(self, rows: Any, features: Any, votes: Sequence[Any]) -> Outputs:
        stacked = votes[0].__array_namespace__().stack(votes, axis=1)
        return Outputs(features, stacked, self._blended(rows, votes.__getitem__, "target"))

    def _unrefined(self, rows: Any, vote: Callable[[int], Any], domain: Domain) -> Any:
        blended = self._blended(rows, vote, domain)
        return widened(blended, self.refinement.classes) if self.refinement else blended

    def _blended(self, rows: Any, vote: Callable[[int], Any], domain: Domain) -> Any:
        """`vote` gives a member's outputs by its number, so those of no weight are never run."""
        mean = sum(weight * vote(at) for at, weight in enumerate(self._weights) if weight)
        blended: Any = self.calibration[domain](mean) if domain in self.calibration else mean
        return self.error_model.appended(rows, blended) if self.error_model else blended


def _digest(member: Member) -> str:
    return tensors.digest({"own": member.variables, "scaler": member.scaler.statistics})
