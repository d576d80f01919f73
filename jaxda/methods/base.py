"""What a method is: hyperparameters, a loss, and whatever else that loss needs."""

from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxda.methods.context import Context, task_loss
from jaxda.methods.fields import LayerNames, Node, Weight, static
from jaxda.models.layers import Layers, Module, Variables, activations, in_domain
from jaxda.models.sparse import count_rows, stack_rows

ALL_GROUPS = ("pretrained", "extractor", "classifier")

Metrics = dict[str, Array]


class Batch(NamedTuple):
    """One step's data. It has no place for target labels.

    Attributes:
        source, target: arrays, or pytrees of arrays, with an example in each row.
        labels: the source rows' class numbers, from 0, floats for regression, or whatever the
            trainer's `loss` takes.
        weights: each source row's or element's weight in the task's loss, if they differ.
    """

    source: Any = None
    labels: Any = None
    target: Any = None
    weights: Any = None

    @property
    def inputs(self) -> Any:
        """The source's rows, or the target's if there are none."""
        return self.target if self.source is None else self.source


class Model(NamedTuple):
    """The variables of the network, and those that the method adds to it."""

    network: Variables
    method: Variables


class Method(Node):
    """A gradient method. A subclass is a frozen dataclass and a pytree.

    Most need only `adaptation_loss`. Floats are leaves, so one compilation serves all their
    values; declare anything else with `static`.

    Attributes:
        weight: the adaptation loss's coefficient, λ.
        layers: where the domains are compared.
        adabn: give each domain its own BatchNorm statistics.
    """

    weight: Weight = 1.0
    layers: LayerNames = static(("features",))
    adabn: bool = static(False)

    uses_source: ClassVar[bool] = True
    uses_target: ClassVar[bool] = True
    #: It reads the output as probabilities, so it can't do regression.
    needs_classes: ClassVar[bool] = False
    #: The network is trained on the source first, and the method starts from that.
    needs_source_model: ClassVar[bool] = False
    #: The parameter groups that stay fixed, among pretrained, extractor and classifier.
    frozen_groups: ClassVar[tuple[str, ...]] = ()
    #: The group of the method's own parameters. A `correction` is delivered with the network.
    own_group: ClassVar[str] = "classifier"

    def adaptation_loss(self, context: Context) -> Array:
        """How far apart the domains are."""
        raise NotImplementedError(f"{type(self).__name__} must define adaptation_loss")

    def classification_loss(self, context: Context) -> Array:
        """The task's loss on the source."""
        if not self.uses_source:
            return jnp.zeros(())
        return task_loss(context.source["logits"], context)

    @property
    def coefficient(self) -> float:
        """What multiplies the adaptation loss."""
        return self.weight

    def loss(self, context: Context) -> tuple[Array, Metrics]:
        """What the model minimises, and the figures to log."""
        classification = self.classification_loss(context)
        adaptation = self.adaptation_loss(context.by_position())
        metrics = {"classification_loss": classification, "adaptation_loss": adaptation}
        return classification + self.coefficient * adaptation, metrics

    def pairs(self, context: Context) -> dict[str, tuple[Array, Array]]:
        """The source and target samples to compare, by name."""
        source, target = context.source, context.target
        return {n: (self.compared(source, n), self.compared(target, n)) for n in self.layers}

    def compared(self, layers: Layers, name: str) -> Array:
        """What stands for one domain at the named layer."""
        return layers[name]

    def for_network(self, module: Module) -> Self:
        """With the settings that follow the network filled in. A `Trainer` calls it."""
        return self

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        """The method's own Linen variables, given the network's activations on a batch."""
        return {}

    def init_model(self, model: Model) -> Model:
        """The first model, for a method whose variables depend on the network's."""
        return model

    def forward(
        self, module: Module, model: Model, batch: Batch, key: Array
    ) -> tuple[Layers, Layers, Model]:
        """The source's and the target's activations, and the model with updated statistics.

        The domains pass as one batch, so BatchNorm pools them in training and in prediction,
        unless `adabn` keeps them apart in both.
        """
        source, target, network = Layers(), Layers(), model.network
        if self.uses_source and self.uses_target and not self.adabn:
            layers, network = activations(
                module, network, stack_rows(batch.source, batch.target), key
            )
            return *split_domains(layers, count_rows(batch.source)), model._replace(network=network)
        if self.uses_source:
            source, network = activations(module, network, batch.source, key)
        if self.uses_target:
            target, network = target_pass(module, network, batch.target, key)
        return source, target, model._replace(network=network)

    def perturb(self, target: Any, key: Array) -> Any:
        """A changed copy of the target batch, whose logits become `target["perturbed/logits"]`."""
        return None

    def remember(self, context: Context) -> Variables:
        """The method's variables, with new values for those that no gradient updates."""
        return context.variables

    def corrections(self, model: Model) -> Variables | None:
        """The method's variables that prediction on the target needs."""
        return model.method if self.own_group == "correction" else None

    @property
    def adversary_steps(self) -> int:
        """How many updates the adversary takes before each of the model's."""
        return 0

    @property
    def adversary_learning_rate(self) -> float:
        return 1e-4

    def init_adversary(self, context: Context) -> Any:
        """The adversary's initial parameters."""
        raise NotImplementedError(f"{type(self).__name__} must define init_adversary")

    def adversary_loss(self, context: Context) -> Array:
        """What `context.adversary` minimises. No gradient reaches the model from here."""
        raise NotImplementedError(f"{type(self).__name__} must define adversary_loss")


def target_pass(
    module: Module, network: Variables, target: Any, key: Array
) -> tuple[Layers, Variables]:
    """A training pass that updates the target's own statistics, if it has them."""
    key = jax.random.fold_in(key, 1)
    layers, updated = activations(module, in_domain(network, "target"), target, key)
    if "target_stats" in network:
        return layers, {**network, "target_stats": updated["batch_stats"]}
    return layers, updated


def split_domains(layers: Layers, source_rows: int) -> tuple[Layers, Layers]:
    """The two parts of a stacked batch. Both get whatever has no rows, such as a scalar."""
    rows = layers["logits"].shape[:1]

    def part(which: slice) -> Layers:
        return jax.tree.map(lambda h: h[which] if jnp.shape(h)[:1] == rows else h, layers)

    return part(slice(source_rows)), part(slice(source_rows, None))


def total(terms: Any) -> Array:
    """The sum of some scalars."""
    return sum(terms, jnp.zeros(()))
