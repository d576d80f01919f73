"""A network small enough to work out by hand."""

import dataclasses

import jax
import numpy as np
import pytest

from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Member
from jaxda.models.correction import init_corrections
from jaxda.models.network import Network
from jaxda.problem.problem import Labelled, Problem
from jaxda.report.responses import Sample, sample
from jaxda.report.view import View

# Each row comes twice, so the two halves of the source are the same sample.
SOURCE = np.random.default_rng(0).uniform(1, 2, (20, 2)).astype(np.float32).repeat(2, axis=0)
TARGET = SOURCE[::2] + np.float32([[3, 4]])
LABELS = SOURCE.argmax(axis=1) ^ (np.arange(40) < 2)  # two are wrong, both held out


def view(**changes):
    """The features are 2x, and the logits 6x + 1."""
    eye, zero = np.eye(2, dtype=np.float32), np.zeros(2, np.float32)
    params = {
        "hidden1": {"linear": {"kernel": 2 * eye, "bias": zero}},
        "logits": {"kernel": 3 * eye, "bias": zero + 1},
    }
    member = Member(Network(name="mlp", hidden=(2,)), 2, Scaler(), {"params": params})
    rows = Sample({"source": SOURCE, "target": TARGET}, LABELS, held_out=8)
    return View(dataclasses.replace(member, **changes), rows)


def test_the_terms_of_the_bound():
    bound, slope = view().bound(), 3 * 2**0.5 / 4
    assert bound == pytest.approx((2 / 8, 2 * 5, 0, slope), abs=1e-4)
    assert bound.total == pytest.approx(2 / 8 + 2 * slope * 10)


def test_a_correction_moves_the_target_alone():
    corrections = init_corrections(jax.random.key(0), {"hidden1": SOURCE}, identity_start=True)
    corrections["params"]["hidden1"]["norm2"]["bias"] = np.float32([-6, -8])
    corrected = view(corrections=corrections)
    hidden, logits = corrected.spreads()
    assert hidden == pytest.approx(("hidden1", 2 * SOURCE.std(), 2 * SOURCE.std(), 1))
    assert logits == pytest.approx(("logits", 6 * SOURCE.std(), 6 * SOURCE.std(), None))
    assert corrected.bound().wasserstein == pytest.approx(0, abs=1e-4)


def test_predictions_include_the_targets_bias():
    assert view().predictions[40:].all()
    np.testing.assert_array_equal(
        view(target_bias=(100, 0)).predictions, np.r_[SOURCE.argmax(axis=1), np.zeros(20)]
    )


def test_a_million_rows_are_sampled_with_the_held_out_ones_first():
    numbers = np.arange(1_000_000)
    source, holdout = (Labelled(part[:, None], part % 7) for part in (numbers[50:], numbers[:50]))
    rows, labels, held_out = sample(Problem(None, None, source, holdout, numbers[:, None]))
    assert len(rows["source"]) == len(rows["target"]) == 256
    assert rows["target"].max() > 900_000
    assert held_out == 50 and sorted(rows["source"][:50, 0]) == list(range(50))
    np.testing.assert_array_equal(labels, rows["source"][:, 0] % 7)
