"""The learner that a config names."""

from typing import Any

from jaxda.config.methods import Recipe, build_method
from jaxda.config.schema import Config
from jaxda.learners.base import Learner
from jaxda.learners.closed_form import ClosedForm
from jaxda.learners.clustering import Clustering
from jaxda.learners.neural import Neural
from jaxda.learners.plain import Plain
from jaxda.methods import Method
from jaxda.methods.clusters import Clusters
from jaxda.methods.subspace import Subspace


def build_learner(config: Config, method: Recipe | None = None, module: Any = None) -> Learner:
    """Any but `auto`, which is made of these. The objects stand in for the config's names."""
    method = method or build_method(config.method)
    if isinstance(method, Method):
        return Neural(config, method, module)
    if isinstance(method, Subspace):
        return ClosedForm(config, method)
    if isinstance(method, Clusters):
        return Clustering(config, method)
    return Plain(config, method)
