"""The last step from a blend of models to probabilities that can be believed."""

from typing import Any, NamedTuple

import numpy as np

from jaxda.problem.outputs import Classes

#: The probability that is spread over all the classes, since trees can vote exactly 0.
_FLOOR = 1e-3


def logits_of(probabilities: Any) -> Any:
    return probabilities.__array_namespace__().log(probabilities + _FLOOR / probabilities.shape[1])


class Calibration(NamedTuple):
    """p ↦ softmax(log p / temperature + bias). A quantity, with its one column, gains the bias."""

    temperature: float = 1.0
    bias: tuple[float, ...] = (0.0,)

    def __call__(self, probabilities: Any) -> Any:
        """For a NumPy or a JAX array."""
        bias = np.array([self.bias], np.float32)
        if probabilities.shape[1] == 1:
            return probabilities + bias
        return Classes.link(logits_of(probabilities) / self.temperature + bias)

    def shifted(self, bias: np.ndarray) -> "Calibration":
        return self._replace(bias=tuple((bias + self.bias).tolist()))

    def tempered(self, temperature: float) -> "Calibration":
        """With a further temperature, which leaves each row's order of the classes as it is."""
        bias = tuple(x / temperature for x in self.bias)
        return Calibration(self.temperature * temperature, bias)
