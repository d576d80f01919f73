"""Serves `adapt_steps` over standard input and output. It needs only adapt and TensorFlow."""

import os
import pickle
import sys
from typing import Any

import keras
import tensorflow as tf
from adapt import feature_based

from benchmarks.speed.runner import Outputs, Runner
from benchmarks.speed.updates import CHECKED_STEPS, Layers, updates


class Steps(Runner):
    """adapt's own `train_step`, many to a graph call, with the data on the device."""

    def __init__(
        self, method: str, weight: float, rate: float, layers: Layers, pool: Any, rows: Any
    ) -> None:
        self.start = layers
        activations = {"hidden1": "relu", "hidden": "relu"}
        activations |= {"score": "sigmoid"} if method == "DANN" else {}
        self.layers = {x: _dense(layers[x], activations.get(x)) for x in layers}
        self.model = self._model(method, weight, rate)
        source, labels, target = pool
        targets = keras.utils.to_categorical(labels).astype("float32")
        self.pool = [tf.constant(x) for x in (source, targets, target)]
        self.rows = [tf.constant(x) for x in rows]
        self.model.fit(source[:2], targets[:2], target[:2], epochs=0, verbose=0)  # only builds it
        self._advance = tf.function(self._steps, jit_compile=True)

    def first(self) -> Outputs:
        self.run(CHECKED_STEPS)
        after = {
            name: {"kernel": layer.kernel.numpy(), "bias": layer.bias.numpy()}
            for name, layer in self.layers.items()
        }
        return updates(self.start, after)

    def run(self, calls: int) -> None:
        self._advance(tf.constant(calls))
        tf.test.experimental.sync_devices()

    def time_and_memory(self) -> tuple[float, int | None]:
        if not tf.config.list_physical_devices("GPU"):
            return super().time_and_memory()
        tf.config.experimental.reset_memory_stats("GPU:0")
        seconds, memory = self.time(1), tf.config.experimental.get_memory_info("GPU:0")
        return seconds, memory["peak"] - memory["current"]

    def _steps(self, count: Any) -> None:
        source, targets, target = self.pool
        for step in tf.range(count):
            s, t = (tf.gather(rows, step % len(rows)) for rows in self.rows)
            batch = (tf.gather(source, s), tf.gather(targets, s)), tf.gather(target, t)
            self.model.train_step(batch)

    def _model(self, method: str, weight: float, rate: float) -> Any:
        def stack(*names: str) -> Any:
            inputs = keras.Input(self.start[names[0]]["kernel"].shape[:1])
            return keras.Sequential([inputs, *(self.layers[name] for name in names)])

        options = {
            "encoder": stack("hidden1"),
            "task": stack("logits"),
            "loss": keras.losses.CategoricalCrossentropy(from_logits=True),
            # Keras adds ε before the bias correction, which magnifies it at first.
            "optimizer": keras.optimizers.Adam(rate, epsilon=4e-10),
            "copy": False,
            "verbose": 0,
        }
        if method == "CORAL":
            return feature_based.DeepCORAL(lambda_=weight, **options)
        options["discriminator"] = stack("hidden", "score")
        if method == "DANN":  # it adds the domains' mean losses, where jaxda averages them
            return feature_based.DANN(lambda_=weight / 2, **options)
        return feature_based.WDGRL(lambda_=weight, **options)


def _dense(layer: dict[str, Any], activation: str | None) -> Any:
    dense = keras.layers.Dense(len(layer["bias"]), activation)
    dense.build((None, len(layer["kernel"])))
    dense.set_weights([layer["kernel"], layer["bias"]])
    return dense


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among them
    tf.config.experimental.enable_tensor_float_32_execution(False)
    steps, reply = Steps(**pickle.load(sys.stdin.buffer)), None
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            name, *arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        reply = getattr(steps, name)(*arguments)


if __name__ == "__main__":
    main()
