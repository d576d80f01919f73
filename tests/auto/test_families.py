"""Each kind of input has its own candidates. Every one of them trains, and the result predicts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from jaxda import DomainAdaptiveClassifier
from jaxda.auto import portfolio
from jaxda.config.request import Request
from jaxda.estimator.examples import as_datasets
from jaxda.run.job import Job

pytestmark = pytest.mark.slow

LABELS = np.arange(120) % 3


def vectors(seed):
    return np.float32(5 * np.eye(4)[LABELS] + np.random.default_rng(seed).normal(size=(120, 4)))


def wide(seed):
    noise = np.random.default_rng(seed).normal(size=(120, 300))
    return np.float32(2 * (np.arange(300) % 3 == LABELS[:, None]) + noise + seed)


def counts(seed):
    words = np.arange(300) % 30
    rates = 0.02 + 2 * (words == LABELS[:, None]) + (words == 10 + seed)
    return sparse.csr_array(np.random.default_rng(seed).poisson(rates).astype(np.float32))


def images(seed):
    bands = np.arange(16)[None, :, None] // 5 == LABELS[:, None, None]
    stripe = np.arange(16) < 4 * seed
    noise = np.random.default_rng(seed).integers(0, 60, (120, 16, 16))
    return np.uint8(180 * (bands | stripe) + noise)


def trained(model):
    return {c["name"] for c in model.selection_["candidates"] if c["signals"]}


@pytest.mark.usefixtures("optimized")
def test_the_default_estimator_on_a_table():
    source, target = (pd.DataFrame(vectors(x) + 3 * x, columns=[*"abcd"]) for x in (0, 1))
    model = DomainAdaptiveClassifier().fit(source, LABELS, X_target=target)
    assert trained(model) >= {"source_only", "per_domain", "clusters", "clusters-free"}
    assert "wdgrl+self_training" not in trained(model)  # the closed form suits these rows
    assert trained(model) >= {"linear", "boosted_trees", "extra_trees", "extra_trees-quantiles"}
    assert model.score(target, LABELS) > 0.95
    assert model.transform(target).shape[1] == len(model.get_feature_names_out()) >= 256


@pytest.mark.parametrize(
    ("make", "config", "expected"),
    [
        (wide, {}, {"linear-per_domain", "clusters", "wdgrl+self_training", "bnm", "shot"}),
        (counts, {}, {"linear", "wdgrl", "wdgrl+self_training", "wdgrl+self_training-soft"}),
        (images, {"model.image_size": 16, "train.batch_size": 8}, {"adabn", "shot"}),
    ],
    ids=["wide", "counts", "images"],
)
def test_the_other_kinds(make, config, expected):
    model = DomainAdaptiveClassifier(steps=40, learning_rate=0.01, config=config)
    model.fit(make(0), LABELS, X_target=make(1))
    assert trained(model) >= {"source_only", *expected}
    assert model.score(make(1), LABELS) > 0.9


def test_a_table_with_many_categories_is_still_a_table():
    frame = pd.DataFrame(vectors(0).repeat(30, axis=0), columns=[*"abcd"])
    frame["postcode"] = [f"P{row % 1200}" for row in range(len(frame))]
    request = Request({"data": {"source": "s", "target": "t"}, "method": {"name": "auto"}})
    datasets = as_datasets(frame, LABELS.repeat(30), frame, request.data().table_options)
    job = Job.plan(request, None, datasets)
    problem = job.task.problem
    assert sparse.issparse(problem.target) and portfolio.kind_of(problem) == "table"
    assert "boosted_trees" in [each.name for each in portfolio.plain(job.config, problem)]
    assert "per_domain" in [
        each.name for each in portfolio.networks(job.config, problem, None, False)
    ]
