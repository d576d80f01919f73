"""`auto`'s weights for regression, and the candidates that it goes on to train."""

import numpy as np
import pytest

from jaxda.auto.evidence import Evidence
from jaxda.auto.fitted import RULE
from jaxda.auto.regression import CovariateShift, RegressionJudge
from jaxda.auto.regression_weights import weights
from jaxda.config.request import Request
from jaxda.estimator.examples import as_datasets
from jaxda.run.job import Job

TRUTH = np.random.default_rng(0).normal(size=20_000)


def predictions(*noises, seed=1):
    return TRUTH[:, None] + np.random.default_rng(seed).normal(0, noises, (len(TRUTH), len(noises)))


def test_with_no_shift_independent_models_count_by_their_precision():
    held_out, precisions = predictions(0.2, 0.3, 0.6), np.array([0.2, 0.3, 0.6]) ** -2
    found = weights(held_out, TRUTH, held_out)
    np.testing.assert_allclose(found, precisions / precisions.sum(), atol=0.02)


def test_a_copy_of_a_model_shares_its_weight():
    held_out = predictions(0.3, 0.3)[:, [0, 0, 1]]
    np.testing.assert_allclose(weights(held_out, TRUTH, held_out), [0.25, 0.25, 0.5], atol=0.02)


def test_the_best_on_the_source_loses_its_weight_where_it_goes_astray():
    held_out = predictions(0.25, 0.35, 0.35, 0.35)
    target = predictions(0.25, 0.35, 0.35, 0.35, seed=2) + np.array([3, 0, 0, 0])
    assert weights(held_out, TRUTH, held_out)[0] > 0.35
    assert weights(held_out, TRUTH, target)[0] < 0.02


def test_a_far_better_fit_is_followed_beyond_the_source():
    """On a linear law, a line and a network go on where two forests stay level."""
    held_out, shortfalls = predictions(0.05, 0.06, 0.15, 0.15), np.array([0, 0.2, 1, 1])
    assert weights(held_out, TRUTH, held_out - shortfalls) @ shortfalls < shortfalls.mean() / 3


@pytest.mark.parametrize("noises", [(0.0,), (0.0, 0.0), (0.0, 1e4), (1.0, 1.0)])
@pytest.mark.parametrize("rows", [1, 100])
def test_exact_models_and_single_rows_get_weights_too(noises, rows):
    held_out = predictions(*noises)[:rows]
    found = weights(held_out, TRUTH[:rows], held_out + np.arange(len(noises)))
    assert found.min() >= 0 and found.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("rows", "noise", "is_offset", "steps"),
    [
        (2000, 0.5, False, {}),
        (2000, 0.05, False, {"source_only-long": 4000}),
        (200, 0.05, False, {}),
        (200, 0.5, True, {"per_domain": 1000, "extra_trees-quantiles": 1000}),
    ],
)
def test_dearer_candidates_are_trained_only_where_they_can_pay(rows, noise, is_offset, steps):
    labels, outputs = TRUTH[:rows], predictions(noise)[:rows]
    data = {"source": "X", "target": "X_target", "task": "regression"}
    request = Request({"data": data, "method": {"name": "auto"}})
    datasets = as_datasets(outputs, labels, outputs + 0.1, request.data().table_options)
    job = Job.plan(request, datasets=datasets)
    evidence = Evidence(
        kind="table",
        labels=labels,
        source={"source_only": outputs},
        target={},
        held_out_labels=labels,
        held_out={"linear": outputs},
        per_domain=(),
        families={},
        geometry=CovariateShift(1.0, is_offset),
    )
    further = RegressionJudge(job.config, job.task.problem, RULE).further(None, evidence)
    found = {each.name: each.config(job.config, 0).train.steps for each in further}
    assert found == steps
