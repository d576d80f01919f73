"""A plain learner's arrays predict what the library that fitted them does."""

import numpy as np
import pytest
from scipy import sparse

from jaxda.config.methods import BoostedTrees, ExtraTrees, Linear
from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.learners.linear import Logistic
from jaxda.learners.trees import Boosting, Voting, _round_down
from jaxda.problem.problem import Labelled

SOLVERS = [(Logistic, Linear()), (Boosting, BoostedTrees(30)), (Voting, ExtraTrees(30))]
RANDOM = np.random.default_rng(0)


def dense(count):
    """Some columns take few values, so that rows fall exactly on the same side of a split."""
    return np.float32(np.c_[RANDOM.normal(size=(count, 3)), RANDOM.integers(-1, 2, (count, 3))])


def wide(count):
    """Wide enough to stay sparse in prediction."""
    rows = sparse.random_array((count, 20_000), density=0.001, rng=RANDOM, dtype=np.float32)
    return sparse.hstack([sparse.csr_array(dense(count)), rows], format="csr")


def constant(count):
    return np.ones((count, 6), np.float32)


@pytest.mark.parametrize(("solver", "settings"), SOLVERS, ids=lambda x: getattr(x, "__name__", ""))
@pytest.mark.parametrize(
    ("make", "present", "classes"),
    [
        (dense, [0, 1], 2),
        (dense, [0, 1, 2, 3], 4),
        (dense, [1, 3], 4),
        (wide, [0, 1, 2], 3),
        (constant, [0, 1, 2], 3),
    ],
    ids=["two classes", "four", "absent ones", "sparse", "no split"],
)
def test_the_arrays_match_the_library(solver, settings, make, present, classes):
    rows, new = make(400), make(300)
    score = rows[:, :6] @ RANDOM.normal(size=(6, len(present))) + RANDOM.gumbel(
        size=(400, len(present))
    )
    data = Labelled(
        rows, np.array(present)[score.argmax(axis=1)], weights=RANDOM.uniform(0.5, 2, 400)
    )
    solution = solver(settings, data, classes, 0)
    member = Member(solution.architecture, classes, Scaler(), solution.variables())
    for x in (rows, new):
        expected = solution.probabilities(x)
        np.testing.assert_allclose(member.probabilities(x, "target"), expected, atol=1e-5)
    assert make is constant or expected.std(axis=0).max() > 0.02


def test_a_threshold_between_two_floats_keeps_them_apart():
    low = np.float32(0.1)
    high = np.nextafter(low, np.float32(1))
    (rounded,) = _round_down(np.array([0.1 * float(low) + 0.9 * float(high)]))
    assert low <= rounded < high


def test_trees_past_the_limit_are_refused_before_they_grow():
    with pytest.raises(InputError, match=r"limit is .*; lower method\.rounds"):
        Boosting(BoostedTrees(rounds=10**7), Labelled(dense(9), np.arange(9) % 3), 3, 0)
