"""The estimator's parameters, as the settings of a config."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from jaxda.config.settings import ENTRY_KEYS, Settings, flatten, from_dotted
from jaxda.errors import InputError
from jaxda.estimator.own_model import is_estimator
from jaxda.methods import METHODS, Method
from jaxda.methods.clusters import Clusters
from jaxda.methods.subspace import Subspace
from jaxda.runtime import plugins

_PARAMETERS = {
    "method.name": "method",
    "model.name": "model",
    "train.steps": "steps",
    "train.learning_rate": "learning_rate",
    "train.class_weight": "class_weight",
    "seed": "random_state",
}
_FILES = (*ENTRY_KEYS, "model.from")


def to_settings(config: Mapping[str, Any] | None, **parameters: Any) -> Settings:
    """What the user has set, and no more, so that the rest can be chosen from the data."""
    if not isinstance(config, Mapping | None):
        raise InputError(f"config is a dict such as {{'model.hidden': [64]}}, not {config!r}")
    dotted = dict(flatten(dict(config or {})))
    _check_keys(dotted, parameters["method"])
    if is_estimator(parameters["model"]) and parameters["method"] != "auto":
        raise InputError('a scikit-learn estimator as model needs method="auto"')
    values = parameters | {
        "method": _method_name(parameters["method"]),
        "model": _model_name(parameters["model"]),
        "class_weight": _class_weight(parameters.get("class_weight", "auto")),
        "random_state": _seed(parameters["random_state"]),
    }
    dotted |= {key: values[name] for key, name in _PARAMETERS.items() if values[name] is not None}
    # A search draws NumPy's scalars from its grid.
    plain = {key: x.item() if isinstance(x, np.generic) else x for key, x in dotted.items()}
    return from_dotted(plain | {"data.source": "X", "data.target": "X_target"})


def _check_keys(dotted: Settings, method: Any) -> None:
    for key in dotted:
        if name := _PARAMETERS.get(key) or (key in _PARAMETERS.values() and key):
            raise InputError(f"config can't hold {key}; use the estimator's parameter {name}")
        if key == "data.task":
            raise InputError("config can't hold data.task; use the classifier or the regressor")
        if key in _FILES:
            raise InputError(f"config can't hold {key}, since fit is given its data as arguments")
        if key.startswith("method.") and not isinstance(method, str):
            raise InputError(f"config can't hold {key} when method is an object; set it there")


def _method_name(method: Any) -> str:
    if isinstance(method, str):
        return method
    if not isinstance(method, Method | Subspace | Clusters):
        raise InputError(f"method is a name, an import path or a Method object, not {method!r}")
    names = {kind: name for name, kind in METHODS.items()}
    return names.get(type(method)) or _import_path(type(method))


def _model_name(model: Any) -> str | None:
    if isinstance(model, str | None):
        return model
    if is_estimator(model):
        return None
    kind = model if isinstance(model, type) else type(model)
    if not plugins.is_module(kind):
        raise InputError(
            "model is a name, an import path, a Linen module, an NNX module or an estimator, "
            f"not {model!r}"
        )
    return _import_path(kind)


def _import_path(kind: type) -> str:
    """A name for the record. The object itself is what trains, so this is never imported."""
    return f"{kind.__module__}:{kind.__qualname__}"


def _class_weight(class_weight: Any) -> str | None:
    if class_weight not in ("auto", "balanced", None):
        raise InputError(f'class_weight is "auto", "balanced" or None, not {class_weight!r}')
    return {"auto": None, "balanced": "balanced", None: "none"}[class_weight]


def _seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
