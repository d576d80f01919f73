"""The user's own model, which is known only by its output in the columns `data.scores`."""

import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from jaxda.data.labels import Label, class_numbers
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
#: In standard errors: by how much the labels must favour an order over each swap of two columns.
_CLEAR = 2.5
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
        log_scale = None
        if isinstance(output, Regression):
            log_scale = output.log_scale
            (kernel, bias), are_probabilities = _from_predictions(columns, output), False
        elif isinstance(columns[0], OneHot):
            (kernel, bias), are_probabilities = _from_labels(columns[0], output), True
        else:
            rows = dense(scaler.apply(problem.source.rows, "source"))
            (kernel, bias), are_probabilities = _from_numbers(columns, rows, problem)
        weights = {"kernel": kernel.astype(np.float32), "bias": bias.astype(np.float32)}
        architecture = Readout(probabilities=are_probabilities)
        variables = {"params": {"logits": weights}}
        member = Member(architecture, len(output), scaler, variables, log_scale=log_scale)
        return Fitted(Ensemble((member,)), 0, 0.0, notice("single_fit"))


def _from_predictions(columns: list[Scaled], output: Regression) -> Affine:
    column, *others = columns
    if others:
        raise InputError("for regression, data.scores is the one column of your predictions")
    if output.log_scale:  # which the member applies
        return np.eye(column.width, 1) * column.scale, np.array([column.mean])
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
        order = class_order([c.name for c in columns], values, labels, problem.classes.labels)
        spread, offset = np.eye(classes)[order], np.zeros(classes)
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


def class_order(
    names: Sequence[str], scores: np.ndarray, labels: np.ndarray, classes: Sequence[Label]
) -> list[int]:
    """Each column's class: the one in its name, or else the one whose rows it scores highest.

    Columns that are merely numbered are in the classes' order, unless the labels show otherwise.
    """
    in_order = [*range(len(classes))]
    named = _named_classes(names, classes)
    if sorted(named) == in_order:
        return named
    order, is_clear = _scored_classes(scores, labels)
    if is_clear:
        return order
    if len({re.sub(r"\d+", "", name) for name in names}) == 1:
        numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
        return np.argsort(sorted(in_order, key=numbers.__getitem__)).tolist()
    raise InputError(
        f"data.scores: neither the names {quoted(list(names))} nor the source's labels show which "
        f"column scores which of the classes {quoted(list(classes))}; put each class in its "
        f"column's name, as in 'p_{classes[0]}'"
    )


def _tokens(name: object) -> str:
    """Its words and numbers between spaces. "pHigh", "P(high)" and "p_high" are " p high "."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold()
    found = re.findall(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?|[^\W\d_]+|[<>+]", parted)
    return f" {' '.join(token.removesuffix('.0') for token in found)} "


def _named_classes(names: Sequence[str], classes: Sequence[Label]) -> list[int]:
    """For each name the class that it holds, or −1. "p_not_spam" is of "not spam", not "spam"."""
    wanted = [*map(_tokens, classes)]
    found = []
    for name in map(_tokens, names):
        held = [at for at, words in enumerate(wanted) if words in name]
        longest = max(held, key=lambda at: len(wanted[at]), default=-1)
        is_plain = all(wanted[at] in wanted[longest] for at in held)
        found.append(longest if is_plain else -1)
    return found


def _scored_classes(scores: np.ndarray, labels: np.ndarray) -> tuple[list[int], bool]:
    """The order in which the classes' rows rank highest in their columns, and if that is clear."""
    from scipy import optimize, stats

    ranks = stats.rankdata(scores - scores.mean(axis=1, keepdims=True), axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
    members = labels[:, None] == np.arange(scores.shape[1])
    # By column and class. For scores that say nothing, each is about standard normal.
    evidence = ranks.T @ members / np.sqrt(np.maximum(members.sum(axis=0), 1))
    _, order = optimize.linear_sum_assignment(evidence, maximize=True)
    losses = np.diag(evidence[:, order])[:, None] - evidence[:, order]
    # By chance, what a swap loses has a deviation of at most √8.
    swaps = (losses + losses.T)[np.triu_indices(len(order), 1)] / np.sqrt(8)
    return order.tolist(), bool(swaps.min() > _CLEAR)
