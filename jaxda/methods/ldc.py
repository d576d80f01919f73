"""Layer-wise domain correction (Li, Song and Wu, 2018)."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from pydantic import NonNegativeInt

from jaxda import losses
from jaxda.methods.base import (
    Batch,
    Context,
    LayerNames,
    Model,
    Weight,
    cross_entropy,
    split_domains,
    static,
    total,
)
from jaxda.methods.layerwise import ESTIMATORS, Estimator, Layerwise
from jaxda.models.correction import corrected_activations, init_corrections
from jaxda.models.layers import Layers, Variables, activations
from jaxda.models.sparse import stack_rows


class LDC(Layerwise):
    """Freezes a trained network, and learns residuals that make target rows look like source rows.

    Attributes:
        layers: the layers that are corrected, from first to last.
        conditional_layers: how many of the last corrections also get class-conditional MMD.
        alpha, beta: the weights of the marginal and the class-conditional term on those layers.
            On the others the marginal term has weight 1.
        pseudo_label_steps: for how many steps the uncorrected network supplies pseudo-labels.
        estimator: of the marginal MMD. The paper's is `linear`.
        identity_start: start each correction at zero. The paper's start at unit variance.
    """

    layers: LayerNames = static(("features", "logits"))
    conditional_layers: NonNegativeInt = static(2)
    alpha: Weight = 0.5
    beta: Weight = 1.0
    pseudo_label_steps: NonNegativeInt = static(50)
    estimator: Estimator = static("quadratic")
    identity_start: bool = static(True)

    needs_source_model: ClassVar[bool] = True
    frozen_groups: ClassVar[tuple[str, ...]] = ("pretrained", "extractor", "classifier")
    own_group: ClassVar[str] = "correction"

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        return init_corrections(key, {n: layers[n] for n in self.layers}, self.identity_start)

    def forward(
        self, module: nn.Module, model: Model, batch: Batch, key: Array
    ) -> tuple[Layers, Layers, Model]:
        """Uncorrected source activations and corrected target ones, which Eq. 8 compares."""
        inputs, rows = stack_rows(batch.source, batch.target), len(batch.labels)
        plain, _ = activations(module, model.network, inputs)
        corrected, deltas, corrections = corrected_activations(module, *model, inputs, train=True)
        source, _ = split_domains(plain, rows)
        _, target = split_domains(corrected, rows)
        source["corrected/logits"] = corrected["logits"][:rows]
        source.update({f"delta/{name}": delta[:rows] for name, delta in deltas.items()})
        target["uncorrected/logits"] = plain["logits"][rows:]
        return source, target, model._replace(method=corrections)

    def classification_loss(self, context: Context) -> Array:
        """Eq. 11: corrected source rows keep their class, and are barely corrected."""
        size = total(jnp.mean(context.source[f"delta/{name}"] ** 2) for name in self.layers)
        return cross_entropy(context.source["corrected/logits"], context) + size

    def adaptation_loss(self, context: Context) -> Array:
        """The sum over layers in Eq. 12."""
        conditional = self.layers[::-1][: self.conditional_layers]
        terms = []
        for name, (source, target) in self.pairs(context).items():
            marginal = self.compare(context, name, source, target)
            if name in conditional:
                by_class = self._class_conditional(context, source, target)
                terms.append(self.alpha * marginal + self.beta * by_class)
            else:
                terms.append(marginal)
        return total(terms)

    def mmd(self, source: Array, target: Array) -> Array:
        return ESTIMATORS[self.estimator](source, target, losses.median_bandwidth(source, target))

    def _class_conditional(self, context: Context, source: Array, target: Array) -> Array:
        early = context.step < self.pseudo_label_steps
        logits = jnp.where(early, context.target["uncorrected/logits"], context.target["logits"])
        bandwidth = losses.median_bandwidth(source, target)
        return losses.class_conditional_mmd2(
            source, target, context.labels, logits.argmax(axis=1), bandwidth, logits.shape[1]
        )
