"""What every learner must do, from a fit in memory to a run folder and its report."""

import dataclasses
import json

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxda
from jaxda.config.request import Request
from jaxda.data.dataset import Dataset
from jaxda.learners.base import Session
from jaxda.run.job import Job

NETWORK = {"model": {"hidden": [8]}, "train": {"steps": 60, "learning_rate": 0.03}}
# Whether each adapts, and whether it takes row weights.
LEARNERS = {
    "source_only": (False, True),
    "coral": (True, True),
    "tca": (True, False),
    "linear": (False, True),
    "boosted_trees": (False, True),
    "extra_trees": (False, True),
}
PLAIN = ["linear", "boosted_trees", "extra_trees"]
LABELS = np.arange(150) % 3


def blobs(seed):
    return np.float32(6 * np.eye(4)[LABELS] + np.random.default_rng(seed).normal(size=(150, 4)))


def job(name, source, target, labels=LABELS):
    data = {"source": "X", "target": "X_target", "holdout": 0}
    request = Request({"data": data, "method": {"name": name}, **NETWORK})
    datasets = {"source": Dataset("X", source, labels), "target": Dataset("X_target", target)}
    return Job.plan(request, None, datasets)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_and_its_pure_function_agrees(name, form):
    model = job(name, form(blobs(0)), form(blobs(1))).fit().model
    probabilities = model.probabilities(form(blobs(1)), "target")
    assert np.mean(probabilities.argmax(axis=1) == LABELS) > 0.95
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    pure = jax.jit(model.function("target"))(blobs(1))
    np.testing.assert_allclose(pure, probabilities, atol=1e-4)
    alone = model.probabilities(form(blobs(1)[7:8]), "target")
    np.testing.assert_array_equal(alone, probabilities[7:8])


@pytest.mark.parametrize("name", LEARNERS)
def test_the_target_shapes_it_just_if_it_says_that_it_adapts(name):
    one, other = job(name, blobs(0), blobs(1)), job(name, blobs(0), 3 * blobs(2) ** 2)
    same = np.array_equal(*(x.fit().model.probabilities(blobs(3), "target") for x in (one, other)))
    assert one.learner.adapts is (not same) is LEARNERS[name][0]


@pytest.mark.parametrize("name", [name for name, (_, weighs) in LEARNERS.items() if weighs])
def test_row_weights_decide_between_rows_that_disagree(name):
    """Each row comes with two labels, and one of them counts nine times as much."""
    rows, labels = np.tile(blobs(0), (2, 1)), np.r_[LABELS, (LABELS + 1) % 3]
    made = job(name, rows, blobs(1), labels)
    for first, expected in [(1.8, LABELS), (0.2, (LABELS + 1) % 3)]:
        source = made.task.problem.source._replace(
            weights=np.float32([first, 2 - first]).repeat(150)
        )
        problem = dataclasses.replace(made.task.problem, source=source)
        model = made.learner.fit(problem, Session()).model
        assert np.mean(model.probabilities(blobs(1), "target").argmax(axis=1) == expected) > 0.9


def table(seed):
    """One class shows only in a category, and one only in that a number is missing."""
    size = np.where(LABELS == 2, np.nan, np.random.default_rng(seed).normal(size=150))
    colour = np.where(LABELS == 1, "red", "blue")
    return pd.DataFrame({"size": size, "colour": colour, "kind": np.array([*"abc"])[LABELS]})


@pytest.mark.parametrize("name", LEARNERS)
def test_a_run_on_categories_and_missing_values_is_stored_resumed_and_exported(name, tmp_path, cli):
    source, target, run = tmp_path / "s.csv", tmp_path / "t.csv", tmp_path / "run"
    table(0).to_csv(source, index=False)
    table(1).to_csv(target, index=False)
    config = tmp_path / "job.toml"
    config.write_text(
        'data = { source = "s.csv", target = "t.csv", label = "kind" }\n'
        f'method.name = "{name}"\nmodel.hidden = [8]\n'
        "train = { steps = 60, learning_rate = 0.03 }"
    )
    command = "train", "--config", config, "--workdir", run
    assert cli(*command)[0] == 0
    assert json.loads((run / "results.json").read_bytes())["target_accuracy"] > 0.95
    files = {path: path.read_bytes() for path in (run / "predictions.csv", *run.glob("model/*"))}
    assert {path.suffix for path in files} == {".csv", ".json", ".safetensors"}

    assert cli("predict", run, target, "--output", tmp_path / "again.csv")[0] == 0
    assert (tmp_path / "again.csv").read_bytes() == files[run / "predictions.csv"]
    assert cli(*command)[0] == 0
    assert {path: path.read_bytes() for path in files} == files

    assert cli("export", run, "--output", tmp_path / "model.jax")[0] == 0
    call = jax.export.deserialize(bytearray((tmp_path / "model.jax").read_bytes())).call
    cells = np.float32(np.c_[table(1)["size"], LABELS == 1])
    np.testing.assert_allclose(call(cells), jaxda.load(run).predict_proba(target), atol=1e-4)


@pytest.mark.parametrize("name", PLAIN)
def test_adapt_writes_a_plain_learners_report(name, project):
    files = project.folder / "source.npz", project.folder / "target.npz"
    run = project.folder / "run"
    status, _, errors = project.cli("adapt", *files, "--workdir", run, f"--set=method.name={name}")
    assert status == 0, errors
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "This run did not adapt" in page and 'id="maps"' not in page
    assert project.cli("report", run)[0] == 0
    assert 'id="maps"' in (run / "report.html").read_text(encoding="utf-8")


def test_a_sweep_compares_plain_learners(project):
    names = f"sweep.method.name={json.dumps(PLAIN)}"
    arguments = project.arguments("out", names, "sweep.method.trees=[5, 10]")
    assert project.cli("sweep", *arguments)[0] == 0
    table = pd.read_csv(project.folder / "out/sweep.csv")
    assert table["method.name"].tolist() == [*PLAIN, "extra_trees"]
    assert (table["mean"] > 0.9).all()


def test_a_gradient_method_cannot_start_from_trees(project):
    trees = project.train("trees", "method.name=extra_trees")
    status, _, errors = project.attempt("next", f"model.from={trees}")
    assert status == 2 and "made of trees" in errors
