"""Logistic and ridge regression, which are networks with no hidden layer."""

import warnings
from typing import Any

import numpy as np

from jaxda.config.methods import Linear
from jaxda.models.architectures import Network
from jaxda.models.layers import Variables
from jaxda.problem.problem import Labelled

_ITERATIONS = 300
_ABSENT = -100.0  # the logit of a class that no row has


class Logistic:
    architecture = Network(name="mlp")

    def __init__(self, settings: Linear, data: Labelled, classes: int, seed: int) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        self.classes = classes
        self.model = LogisticRegression(max_iter=_ITERATIONS)
        # The library's releases differ in how they name the penalty, and this is the same thing.
        weights = np.ones(len(data.labels)) if data.weights is None else data.weights
        with warnings.catch_warnings():
            # Stopping early only penalises the weights a little more.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.model.fit(data.rows, data.labels, sample_weight=weights / settings.penalty)

    def probabilities(self, rows: Any) -> np.ndarray:
        probabilities = np.zeros((rows.shape[0], self.classes))
        probabilities[:, self.model.classes_] = self.model.predict_proba(rows)
        return probabilities

    def variables(self) -> Variables:
        present = self.model.classes_
        # With two classes, the library keeps only the second's weights.
        stored = present[-len(self.model.coef_) :]
        kernel = np.zeros((self.model.n_features_in_, self.classes), np.float32)
        bias = np.full(self.classes, _ABSENT, np.float32)
        bias[present] = 0
        kernel[:, stored], bias[stored] = self.model.coef_.T, self.model.intercept_
        return {"params": {"logits": {"kernel": kernel, "bias": bias}}}


class Ridge:
    """For a quantity. Dense rows choose their penalty, about the given one, by leaving one out."""

    architecture = Network(name="mlp")

    def __init__(self, settings: Linear, data: Labelled, classes: int, seed: int) -> None:
        from sklearn import linear_model

        rows = data.rows
        self.model = linear_model.Ridge(settings.penalty)
        if isinstance(rows, np.ndarray) and len(rows) > 2:
            self.model = linear_model.RidgeCV(settings.penalty * np.geomspace(1e-3, 1e3, 13))
        self.model.fit(rows.astype(float), data.labels, sample_weight=data.weights)  # type: ignore

    def probabilities(self, rows: Any) -> np.ndarray:
        return self.model.predict(rows)[:, None]

    def variables(self) -> Variables:
        kernel, bias = self.model.coef_[:, None], [self.model.intercept_]
        weights = {"kernel": np.array(kernel, np.float32), "bias": np.array(bias, np.float32)}
        return {"params": {"logits": weights}}
