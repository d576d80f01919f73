"""Unsupervised domain adaptation in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxda.errors import InputError, TrainingError

if TYPE_CHECKING:
    from jaxda import losses, methods, online, selection
    from jaxda.estimator import DomainAdaptiveClassifier, DomainAdaptiveRegressor
    from jaxda.methods.base import Batch, Model
    from jaxda.predictor.predictor import Predictor
    from jaxda.predictor.storage import load
    from jaxda.training.forward import corrected
    from jaxda.training.optimizer import Optimizer
    from jaxda.training.trainer import State, Trainer

__version__ = "0.3.0"
__all__ = [
    "Batch",
    "DomainAdaptiveClassifier",
    "DomainAdaptiveRegressor",
    "InputError",
    "Model",
    "Optimizer",
    "Predictor",
    "State",
    "Trainer",
    "TrainingError",
    "corrected",
    "load",
    "losses",
    "methods",
    "online",
    "selection",
]

# Imported on first use, so that `jaxda --help` doesn't wait for JAX.
_HOMES = {
    "Batch": "methods.base",
    "DomainAdaptiveClassifier": "estimator",
    "DomainAdaptiveRegressor": "estimator",
    "Model": "methods.base",
    "Optimizer": "training.optimizer",
    "Predictor": "predictor.predictor",
    "State": "training.trainer",
    "Trainer": "training.trainer",
    "corrected": "training.forward",
    "load": "predictor.storage",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxda.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"jaxda.{name}")
    raise AttributeError(f"module 'jaxda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
