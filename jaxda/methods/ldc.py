"""Layer-wise domain correction (Li, Song and Wu, 2018)."""

import functools
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxda import losses
from jaxda.methods.base import (
    ALL_GROUPS,
    Batch,
    Context,
    Metrics,
    Model,
    Weight,
    split_domains,
    static,
    target_pass,
    total,
)
from jaxda.methods.fields import Count, Size
from jaxda.methods.layerwise import ESTIMATORS, Estimator, Layerwise
from jaxda.methods.marginal import ClassWeighted
from jaxda.models.correction import corrected_activations, init_corrections
from jaxda.models.layers import Layers, Module, Variables, activations, in_domain
from jaxda.models.sparse import count_rows, stack_rows
from jaxda.models.stages import Stages

# The paper's layers for its two digit networks: the last convolution, and what follows it.
_DIGIT_LAYERS = ("conv2", "fc3", "fc4", "logits"), ("conv3", "fc4", "fc5", "logits")


class LDC(Layerwise):
    """Freezes a trained network, and learns residuals that make target rows look like source rows.

    Attributes:
        layers: the layers that are corrected, from first to last. If empty, they follow the
            network: the paper's on `lenet` and `svhnnet`, and else `features` and `logits`.
        conditional_layers: how many of the last corrections also get class-conditional MMD.
        alpha, beta: the weights of the marginal and the class-conditional term on those layers.
            On the others the marginal term has weight 1.
        pseudo_label_steps: for how many steps the uncorrected network supplies pseudo-labels.
        estimator: of the marginal MMD. The paper's is `linear`.
        identity_start: start each correction at zero. The paper's start at unit variance.
        soft_labels: a target row counts in each class by its probability. The paper's count in
            the likeliest alone, so an early mistake is pulled deeper into the wrong class.
        min_width: the fewest channels inside a correction. The paper's have as many as their layer,
            and three are too few to correct the pixels.
    """

    layers: tuple[str, ...] = static(())
    conditional_layers: Count = static(2)
    alpha: Weight = 0.5
    beta: Weight = 1.0
    pseudo_label_steps: Count = static(0)
    estimator: Estimator = static("quadratic")
    identity_start: bool = static(True)
    _: KW_ONLY
    class_weighted: ClassWeighted = static(False)
    soft_labels: bool = static(True)
    min_width: Size = static(1)

    needs_source_model: ClassVar[bool] = True
    frozen_groups: ClassVar[tuple[str, ...]] = ALL_GROUPS
    own_group: ClassVar[str] = "correction"

    def for_network(self, module: Module) -> Self:
        if self.layers:
            return self
        for layers in _DIGIT_LAYERS:
            if isinstance(module, Stages) and set(layers) <= set(module.names):
                return self.replace(layers=layers)
        return self.replace(layers=("features", "logits"))

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        corrected = {name: layers[name] for name in self.layers}
        return init_corrections(key, corrected, self.identity_start, self.min_width)

    def forward(
        self, module: Module, model: Model, batch: Batch, key: Array
    ) -> tuple[Layers, Layers, Model]:
        """Uncorrected source activations and corrected target ones, which Eq. 8 compares."""
        network, rows = model.network, count_rows(batch.source)
        if self.adabn:
            _, network = target_pass(module, network, batch.target, key)
        correct = functools.partial(
            corrected_activations, module, corrections=model.method, train=True
        )
        for_target = in_domain(network, "target")
        if self.adabn:
            as_source, deltas, _, source_start = correct(network, inputs=batch.source)
            target, _, corrections, target_start = correct(for_target, inputs=batch.target)
        else:
            stacked = stack_rows(batch.source, batch.target)
            both, deltas, corrections, start = correct(network, inputs=stacked)
            as_source, target = split_domains(both, rows)
            source_start = jax.tree.map(lambda h: h[:rows], start)
            target_start = jax.tree.map(lambda h: h[rows:], start)

        source = _uncorrected(module, network, batch.source, source_start)
        source.update({f"corrected/{name}": h for name, h in as_source.items()})
        source.update({f"delta/{name}": delta[:rows] for name, delta in deltas.items()})
        if self.pseudo_label_steps:
            uncorrected = _uncorrected(module, for_target, batch.target, target_start)
            target["uncorrected/logits"] = uncorrected["logits"]
        return source, target, Model(network, corrections)

    def loss(self, context: Context) -> tuple[Array, Metrics]:
        """Eq. 12. Its first term is Eq. 11: source rows keep their labels, and barely change.

        So `classification_loss` is given the corrected source rows.
        """
        source = context.source
        size = total(jnp.mean(source[f"delta/{name}"] ** 2) for name in self.layers)
        corrected = Layers({name: source.get(f"corrected/{name}", h) for name, h in source.items()})
        classification = self.classification_loss(context._replace(source=corrected)) + size
        adaptation = self.adaptation_loss(context.by_position())
        metrics = {"classification_loss": classification, "adaptation_loss": adaptation}
        return classification + self.coefficient * adaptation, metrics

    def adaptation_loss(self, context: Context) -> Array:
        """The sum over layers in Eq. 12."""
        conditional = self.layers[::-1][: self.conditional_layers]
        if not context.has_classes:
            conditional = ()
        terms = []
        for name, (source, target) in self.pairs(context).items():
            marginal = self.compare(context, name, source, target)
            if name in conditional:
                by_class = self._class_conditional(context, context.source[name], target)
                terms.append(self.alpha * marginal + self.beta * by_class)
            else:
                terms.append(marginal)
        return total(terms)

    def mmd(self, source: Array, target: Array) -> Array:
        return ESTIMATORS[self.estimator](source, target, losses.median_bandwidth(source, target))

    def _class_conditional(self, context: Context, source: Array, target: Array) -> Array:
        logits = context.target["logits"]
        if self.pseudo_label_steps:
            early = context.step < self.pseudo_label_steps
            logits = jnp.where(early, context.target["uncorrected/logits"], logits)
        logits = jax.lax.stop_gradient(logits)
        labels = jax.nn.softmax(logits) if self.soft_labels else logits.argmax(axis=1)
        bandwidth = losses.median_bandwidth(source, target)
        return losses.class_conditional_mmd2(
            source, target, context.labels, labels, bandwidth, logits.shape[1]
        )


def _uncorrected(
    module: Module, variables: Variables, inputs: Any, known: Mapping[str, Array]
) -> Layers:
    """The layers that are `known` are not computed again, so XLA drops all that leads to them."""

    def instead(h: Array, own: Array) -> Array:
        return h if h.shape == own.shape else own  # a layer's first axis may not be the rows

    edits = {name: functools.partial(instead, h) for name, h in known.items()}
    return activations(module, variables, inputs, edits=edits)[0]
