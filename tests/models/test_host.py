"""NumPy gives what the Linen modules give, and a row's result is its own."""

import numpy as np
import pytest
from scipy import sparse

from jaxda.config.methods import BoostedTrees, ExtraTrees
from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Member
from jaxda.learners.trees import Boosting, Voting
from jaxda.models import host
from jaxda.models.architectures import Network, Readout
from jaxda.problem.problem import Labelled

RANDOM = np.random.default_rng(0)
ROWS = np.float32(RANDOM.normal(size=(2500, 6)).round(1) * (RANDOM.random((2500, 6)) < 0.7))


def affine(inputs, outputs):
    kernel, bias = RANDOM.normal(size=(inputs, outputs)), RANDOM.normal(size=outputs)
    return {"kernel": np.float32(kernel / inputs**0.5), "bias": np.float32(bias)}


def mlp(*hidden):
    widths = 6, *hidden
    params = {
        f"hidden{number}": {"linear": affine(widths[number - 1], width)}
        for number, width in enumerate(hidden, start=1)
    }
    params["logits"] = affine(widths[-1], 3)
    return Member(Network(name="mlp", hidden=hidden, dropout=0.5), 3, Scaler(), {"params": params})


def trees(solver, settings, classes):
    rows = ROWS[:300]
    labels = rows[:, 0] * rows[:, 1] if classes == 1 else rows[:, :classes].argmax(axis=1)
    solution = solver(settings, Labelled(rows, labels), classes, 0)
    return Member(solution.architecture, classes, Scaler(), solution.variables())


def readout(probabilities):
    variables = {"params": {"logits": affine(6, 2)}}
    return Member(Readout(probabilities=probabilities), 2, Scaler(), variables)


MEMBERS = {
    "linear": mlp,
    "two hidden layers": lambda: mlp(37, 20),
    "boosted classes": lambda: trees(Boosting, BoostedTrees(20), 3),
    "boosted amounts": lambda: trees(Boosting, BoostedTrees(60), 1),
    "votes": lambda: trees(Voting, ExtraTrees(60), 3),
    "another model's logits": lambda: readout(False),
    "another model's probabilities": lambda: readout(True),
}


@pytest.fixture(scope="module", params=MEMBERS)
def member(request):
    return MEMBERS[request.param]()


@pytest.mark.parametrize("name", ["features", "logits"])
def test_numpy_gives_what_the_module_gives(member, name):
    found = host.layer(member.architecture, member.variables, ROWS, name)
    expected = member.layers(ROWS, "target")[0][name]
    assert found.dtype == np.float32 and member.layer(name, ROWS, "target").shape == found.shape
    if member.architecture == Readout(probabilities=True) and name == "logits":
        found, expected = np.exp(found), np.exp(expected)  # a logarithm magnifies rounding near 0
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert name == "logits" or member.feature_count(ROWS) == found.shape[1]


def test_a_rows_result_depends_on_neither_its_batch_nor_its_storage(member):
    together = member.probabilities(ROWS, "target")
    for rows in slice(0, 1), slice(1234, 1235), slice(5, 12), slice(None, None, -1):
        np.testing.assert_array_equal(member.probabilities(ROWS[rows], "target"), together[rows])
    np.testing.assert_array_equal(member.probabilities(sparse.csr_array(ROWS), "target"), together)


def test_large_networks_and_inner_layers_are_left_to_jax():
    large, small = mlp(1100, 1100), mlp(4, 5)
    assert host.layer(large.architecture, large.variables, ROWS, "logits") is None
    assert small.layer("hidden1", ROWS[:3], "target").shape == (3, 4)
