"""Self-ensembling (French et al., 2018), after Tarvainen and Valpola's mean teacher (2017)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxda.data.images.warp import warp
from jaxda.errors import InputError
from jaxda.methods.base import Batch, Context, Method, Model, Weight, target_pass
from jaxda.methods.fields import Share
from jaxda.methods.self_training import masked, perturb_inputs
from jaxda.models.layers import Layers, Module, Variables


class MeanTeacher(Method):
    """On a changed copy of each target row, the network must predict what its own average does.

    The loss is ramped up.

    Attributes:
        decay: the share of the teacher's weights that a step keeps.
        threshold: rows on which the teacher is less confident than this are left out.
        balance: the weight of the term that steers the predicted class shares to the source's.
        masking: the share of a vector's features that the copy lacks. Images are jittered instead.
    """

    weight: Weight = 3.0
    decay: Share = 0.99
    threshold: Share = 0.9
    balance: Weight = 0.005
    masking: Share = 0.3

    needs_classes: ClassVar[bool] = True

    def init_model(self, model: Model) -> Model:
        teacher = jax.tree.map(jnp.copy, model.network["params"])
        return model._replace(method={"teacher": teacher, "memory": {"steps": jnp.zeros(())}})

    def perturb(self, target: Any, key: Array) -> Any:
        def change(rows: Any, key: Array) -> Any:
            if len(rows.shape) == 4:
                return jittered(rows, key)
            return masked(rows, key, self.masking)

        return perturb_inputs(change, target, key)

    def forward(
        self, module: Module, model: Model, batch: Batch, key: Array
    ) -> tuple[Layers, Layers, Model]:
        """The target's `teacher/logits` are those of the rows as they came."""
        student: Variables = jax.lax.stop_gradient(model.network["params"])
        steps = model.method["memory"]["steps"] + 1
        # A young teacher forgets quickly, or it would teach what its random start believes.
        rate = jnp.maximum(1 - self.decay, 10 / (steps + 9))
        teacher = optax.incremental_update(student, model.method["teacher"], rate)
        # Of the teacher's pass, the new statistics are dropped.
        taught, _ = target_pass(
            module, {**model.network, "params": teacher}, batch.target, jax.random.fold_in(key, 2)
        )
        if taught["logits"].ndim == 4:
            raise InputError(
                "MeanTeacher shifts and turns images, so it can't compare their pixels' "
                "predictions; SelfTraining can"
            )
        source, target, model = super().forward(module, model, batch, key)
        target["teacher/logits"] = taught["logits"]
        return (
            source,
            target,
            model._replace(method={"teacher": teacher, "memory": {"steps": steps}}),
        )

    def adaptation_loss(self, context: Context) -> Array:
        teacher = jax.nn.softmax(context.target["teacher/logits"])
        student = jax.nn.softmax(context.target["perturbed/logits"])
        confident = teacher.max(axis=1) >= self.threshold
        consistency = jnp.mean(confident * jnp.sum((student - teacher) ** 2, axis=1))
        shares = jax.nn.one_hot(context.labels, student.shape[1]).mean(axis=0)
        imbalance = -shares @ jnp.log(student.mean(axis=0) + 1e-6)
        return context.ramp * (consistency + self.balance * confident.mean() * imbalance)


def jittered(images: Array, key: Array) -> Array:
    """Shifted, turned and zoomed a little, with noise of a twentieth of the pixels' range."""
    low, high = _pixel_range(images)

    def jitter(image: Array, key: Array) -> Array:
        _, warp_key, _, noise_key = jax.random.split(key, 4)
        image = warp(image, warp_key, shift=0.07, rotate=10, zoom=0.1)
        image += (high - low) * 0.05 * jax.random.normal(noise_key, image.shape, image.dtype)
        return jnp.clip(image, low, high)

    return jax.vmap(jitter)(jnp.asarray(images, jnp.float32), jax.random.split(key, len(images)))


def _pixel_range(images: Array) -> tuple[Any, Any]:
    """The batch's own. It is 0 to 255 for bytes, and for values that fill most of that."""
    if images.dtype == jnp.uint8:
        return 0, 255.0
    low = jnp.min(images).astype(jnp.float32)
    high = jnp.max(images).astype(jnp.float32)
    are_bytes = (low >= 0) & (high >= 128) & (high <= 255)
    return jnp.where(are_bytes, 0, low), jnp.where(are_bytes, 255, high)
