"""How training steps are compared: by what a few of them do to each layer."""

import numpy as np

CHECKED_STEPS = 3

#: Each layer's `kernel`, and its `bias` if it has one, laid out as Flax does.
Layers = dict[str, dict[str, np.ndarray]]


def updates(before: Layers, after: Layers) -> dict[str, np.ndarray]:
    return {f"update of {name}": _flat(after[name]) - _flat(before[name]) for name in after}


def _flat(layer: dict[str, np.ndarray]) -> np.ndarray:
    return np.append(layer["kernel"], layer.get("bias", []))
