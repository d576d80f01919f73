"""The user's own model, which is known only by its output in the columns `data.scores`."""

import re
from typing import ClassVar

import numpy as np

from jaxda.data.labels import class_numbers
from jaxda.data.scaling import Scaler
from jaxda.data.split import dense
from jaxda.data.tables.cells import quoted
from jaxda.data.tables.columns import OneHot, Scaled
from jaxda.data.tables.encoder import TableEncoder
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.learners.base import Fitted, Session
from jaxda.models.network import Readout
from jaxda.problem.classes import Classes
from jaxda.problem.problem import Problem
from jaxda.problem.regression import Regression
from jaxda.result import notice

#: A label says nothing of how sure the model was.
_BELIEF_IN_A_LABEL = 0.9
Affine = tuple[np.ndarray, np.ndarray]


class Own:
    """Works out what the columns hold: labels, probabilities, percentages or logits."""

    adapts: ClassVar[bool] = False

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        assert problem.source is not None
        inputs, output = problem.inputs, problem.output
        scaler = Scaler(columns=(-inputs.score_features, None))
        count = len(inputs.options.scores)
        columns = [Scaled(kind="number", name="", mean=0, scale=1, indicator=False)] * count
        if isinstance(inputs.encoder, TableEncoder):
            columns = inputs.encoder.columns[-count:]  # type: ignore[assignment]
        if isinstance(output, Regression):
            (kernel, bias), are_probabilities = _from_predictions(columns, output), False
        elif isinstance(columns[0], OneHot):
            (kernel, bias), are_probabilities = _from_labels(columns[0], output), True
        else:
            rows = dense(scaler.apply(problem.source.rows, "source"))
            (kernel, bias), are_probabilities = _from_numbers(columns, rows, problem)
        weights = {"kernel": kernel.astype(np.float32), "bias": bias.astype(np.float32)}
        architecture = Readout(probabilities=are_probabilities)
        member = Member(architecture, len(output), scaler, {"params": {"logits": weights}})
        return Fitted(Ensemble((member,)), 0, 0.0, notice("single_fit"))


def _from_predictions(columns: list[Scaled], output: Regression) -> Affine:
    column, *others = columns
    if others:
        raise InputError("for regression, data.scores is the one column of your predictions")
    kernel = np.eye(column.width, 1) * column.scale / output.scale
    return kernel, output.standardize(np.array([column.mean]))


def _from_labels(column: OneHot, output: Classes) -> Affine:
    """A value that is no class, or none at all, leaves every class as likely as any other."""
    numbers, _ = class_numbers(np.array(column.categories, object), output.labels)
    kernel = np.zeros((column.width, len(output)))
    kernel[: len(numbers)] = numbers[:, None] == np.arange(len(output))
    if not kernel.any():
        raise InputError(
            f"data.scores: column {column.name!r} holds {quoted(list(column.categories), 3)}, "
            f"which are neither numbers nor the classes {quoted(list(output.labels), 3)}"
        )
    return _BELIEF_IN_A_LABEL * kernel, np.full(len(output), (1 - _BELIEF_IN_A_LABEL) / len(output))


def _from_numbers(columns: list[Scaled], rows: np.ndarray, problem: Problem) -> tuple[Affine, bool]:
    """The map from the encoded columns, and whether it gives probabilities."""
    assert problem.source is not None
    classes, labels = len(problem.output), problem.source.labels
    kernel, bias = np.zeros((rows.shape[1], len(columns))), np.array([c.mean for c in columns])
    starts = np.cumsum([0, *(column.width for column in columns[:-1])])
    kernel[starts, np.arange(len(columns))] = [column.scale for column in columns]
    values = rows @ kernel + bias
    are_probabilities = bool(values.min() > -1e-3)
    whole = 1 if values.max() < 1.001 or not are_probabilities else max(100, values.max())

    if len(columns) == classes:
        spread, offset = np.eye(classes)[_order(columns, problem.classes)], np.zeros(classes)
    elif len(columns) == 1 and classes == 2:
        # The score is of whichever class has the higher ones.
        rising = values[labels == 1].sum() >= values.mean() * np.sum(labels == 1)
        scored, other = np.eye(2)[::-1] if rising else np.eye(2)
        spread, offset = (scored - are_probabilities * other)[None], are_probabilities * other
    else:
        raise InputError(
            f"data.scores names {len(columns)} of the {classes} classes' columns; give one for "
            "each class, or one column of predicted labels"
        )
    return (kernel @ spread / whole, bias @ spread / whole + offset), are_probabilities


def _order(columns: list[Scaled], output: Classes) -> list[int]:
    """Each column's class: the one that its name ends in, or else the next in sorted order."""
    longest_first = sorted(range(len(output)), key=lambda n: -len(str(output.labels[n])))
    endings = {n: rf"(?i)(^|[\W_]){re.escape(str(output.labels[n]))}\W*$" for n in longest_first}
    named = [next((n for n, x in endings.items() if re.search(x, c.name)), -1) for c in columns]
    return named if sorted(named) == [*range(len(output))] else [*range(len(output))]
