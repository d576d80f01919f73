import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import jaxda
from jaxda.store import tensors
from jaxda.store.checkpoints import fill
from jaxda.store.files import locked


def test_run_folder(project):
    run = project.train("run")
    predictions, results = pd.read_csv(run / "predictions.csv"), project.results("run")
    assert list(predictions) == ["id", "prediction", "confidence", "p_1", "p_2", "p_7"]
    assert predictions["id"].tolist() == list(range(150))
    assert results["target_accuracy"] == np.mean(predictions["prediction"] == project.labels) > 0.9
    assert (results["method"], results["steps"]) == ("wdgrl", 40)
    assert (results["scored_on"], results["selected_by"]) == ("target", "last step")
    assert results["source_scored_on"] == "held-out rows"
    assert [record["step"] for record in project.log("run")] == [10, 20, 30, 40]
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["20", "40"]


def test_the_saved_config_repeats_the_run(project, cli):
    run = project.train("run", "method.name=mmd", "method.plus=bnm", "seed=3")
    assert (
        cli("train", "--config", run / "config.toml", "--workdir", project.folder / "again")[0] == 0
    )
    assert project.weights("again") == project.weights("run")


def test_target_labels_never_reach_the_model(project):
    project.train("labelled", "train.evaluate_every=10")
    project.save("target", project.target, np.random.default_rng(1).permutation(project.labels))
    project.train("shuffled", "train.evaluate_every=10")
    project.save("target", project.target)
    project.train("removed")
    assert project.weights("labelled") == project.weights("shuffled") == project.weights("removed")
    assert project.results("shuffled")["target_accuracy"] < 0.5
    assert project.results("removed")["target_accuracy"] is None


@pytest.mark.parametrize(
    "method", [["method.name=wdgrl"], ["method.name=ldc", "pretrain.steps=30"]]
)
def test_resuming_is_exact(project, method):
    settings = [*method, "train.schedule=constant", "train.batch_size=16"]
    project.train("whole", *settings)
    project.train("parts", *settings, "train.steps=20")
    project.train("parts", *settings)
    assert "Resuming from step" in project.errors
    assert project.weights("parts") == project.weights("whole")
    assert project.log("parts") == project.log("whole")


def test_more_steps_keep_the_stored_schedule(project):
    project.train("run", "train.schedule=cosine")
    ended = project.weights("run")
    project.train("run", "train.schedule=cosine", "train.steps=60")
    assert "still spans the original 40 steps" in project.errors
    assert project.weights("run") == ended  # the cosine had reached zero
    assert project.results("run")["steps"] == 60


def test_a_damaged_checkpoint_falls_back_to_the_one_before(project):
    run = project.train("run")
    weights, log = project.weights("run"), project.log("run")
    for file in (run / "checkpoints" / "40").rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:10])
    project.train("run")
    assert "is damaged" in project.errors and "Resuming from step 20" in project.errors
    assert (project.weights("run"), project.log("run")) == (weights, log)


def test_another_run_in_the_folder_is_refused(project):
    project.train("run")
    status, _, errors = project.attempt("run", "method.weight=2")
    assert status == 2 and "method.weight was 0.1 and is now 2.0" in errors
    project.save("source", project.source + 1, project.labels)
    status, _, errors = project.attempt("run")
    assert status == 2 and "the source data has changed" in errors


def test_a_live_run_folder_is_refused(project):
    with locked(project.folder / "run"):
        status, _, errors = project.attempt("run")
    assert status == 2 and "another job" in errors


def test_the_users_own_files_are_not_overwritten(project):
    (own := project.folder / "results.json").write_text("mine")
    status, _, errors = project.attempt(".")
    assert status == 2 and "not a run folder" in errors and own.read_text() == "mine"


def test_divergence_stops_the_run_and_keeps_a_checkpoint(project):
    settings = ["train.optimizer=sgd", "train.learning_rate=1e4", "train.checkpoint_every=1"]
    status, _, errors = project.attempt("run", "method.name=source_only", *settings)
    kept = max(int(path.name) for path in (project.folder / "run" / "checkpoints").iterdir())
    assert status == 1 and "diverged" in errors and f"of step {kept}, is kept" in errors
    assert not (project.folder / "run" / "results.json").exists()


def test_validation_labels_choose_the_step(project):
    # They are wrong on purpose, so the least trained model does best.
    checked = project.save("checked", project.target, np.roll(project.labels, 1))
    project.train("run", f"data.validation={checked}", "train.evaluate_every=1")
    curve = {record["step"]: record["validation_accuracy"] for record in project.log("run")}
    best = max(reversed(curve), key=curve.get)
    assert best < 40 and project.results("run")["selected_by"] == f"data.validation, at step {best}"
    predicted = jaxda.load(project.folder / "run").predict(project.target)
    assert np.mean(predicted == np.roll(project.labels, 1)) == curve[best]


@pytest.mark.slow
def test_sigterm_saves_and_the_same_command_resumes(project):
    long = ["method.name=source_only", "train.steps=100000000", "train.checkpoint_every=0"]
    command = project.command("run", *long)
    log = project.folder / "run" / "metrics.jsonl"
    errors = ""
    for _ in range(2):
        logged = log.stat().st_size if log.exists() else 0
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
            while job.poll() is None and not (log.exists() and log.stat().st_size > logged):
                time.sleep(0.05)
            job.send_signal(signal.SIGTERM)
            errors = job.communicate()[1]
        assert job.returncode == 75, errors
    steps = [record["step"] for record in project.log("run")]
    assert "Resuming from step" in errors and steps == list(range(10, steps[-1] + 1, 10))


def test_corrections_are_stored_apart_and_name_their_network(project):
    base = project.train("base", "method.name=source_only")
    ldc = "method.name=ldc", f"model.from={base}", "train.batch_size=16"
    first = project.train("first", *ldc)
    project.save("target", project.target + 1)
    second = project.train("second", *ldc)
    assert project.weights("base").items() < project.weights("second").items()

    def predict(run, **options):
        return jaxda.load(run, **options).predict_proba(project.target)

    correction = second / "model" / "correction.safetensors"
    np.testing.assert_array_equal(predict(base, correction=correction), predict(second))
    assert np.abs(predict(first) - predict(second)).max() > 1e-3
    as_source = jaxda.load(second).predict_proba(project.target, domain="source")
    np.testing.assert_array_equal(as_source, predict(base))
    other = project.train("other", "method.name=source_only", "seed=1")
    with pytest.raises(jaxda.InputError, match="corrects the network"):
        jaxda.load(other, correction=correction)


@pytest.mark.slow
def test_a_correction_of_the_pixels_is_stored_and_reported(project, cli):
    images = np.random.default_rng(0).integers(0, 256, (30, 16, 16, 3), np.uint8)
    project.save("source", images, np.arange(30) % 3)
    target = project.save("target", 255 - images // 2)
    small = "model.name=lenet", "model.image_size=16", "train.batch_size=6", "train.steps=5"
    ldc = "method.name=ldc", 'method.layers=["pixels"]', "pretrain.steps=5", "pretrain.batch_size=6"
    run = project.train("run", *small, *ldc)
    model, written = jaxda.load(run), pd.read_csv(run / "predictions.csv").filter(regex="^p_")
    np.testing.assert_allclose(model.predict_proba(target), written, atol=1e-5)
    assert np.abs(model.predict_proba(target, domain="source") - written).max(axis=None) > 1e-3
    status, _, errors = cli("report", run)
    assert status == 0, errors


def test_shot_needs_no_source_data(project):
    base = project.train("base", "method.name=source_only")
    (project.folder / "source.npz").unlink()
    project.config.write_text(project.config.read_text().replace('source = "source.npz"', ""))
    project.train("run", "method.name=shot", f"model.from={base}")
    results = project.results("run")
    assert results["source_accuracy"] is None and results["target_accuracy"] > 0.9
    assert project.weights("run") != project.weights("base")


@pytest.mark.parametrize("method", ["wdgrl", "tca"])
def test_a_moved_run_predicts_the_same_in_a_new_process(project, method):
    run = project.train("run", f"method.name={method}", "data.preprocess=standardize_per_domain")
    moved, output = shutil.move(run, project.folder / "elsewhere"), project.folder / "out.csv"
    command = ["predict", moved, project.folder / "target.npz", "--output", output]
    subprocess.run([sys.executable, "-m", "jaxda", *map(str, command)], check=True, cwd="/")
    pd.testing.assert_frame_equal(
        pd.read_csv(output), pd.read_csv(moved / "predictions.csv"), atol=1e-5
    )
    model = jaxda.load(moved)
    np.testing.assert_array_equal(
        model.predict_proba(project.target[7:8]), model.predict_proba(project.target)[7:8]
    )


def test_a_damaged_or_newer_model_is_refused(project):
    model = project.train("run") / "model"
    (network,) = model.glob("network-*")
    network.write_bytes(network.read_bytes()[:-4] + bytes(4))
    with pytest.raises(jaxda.InputError, match=f"{network.name} is damaged"):
        jaxda.load(model)
    (model / "model.json").write_text('{"format": 99}')
    with pytest.raises(jaxda.InputError, match="upgrade jaxda"):
        jaxda.load(model)


def test_a_newer_correction_or_run_folder_is_refused(project):
    run = project.train("run")
    tensors.write(path := project.folder / "fix.safetensors", {"x": np.ones(1)}, {"format": 2})
    with pytest.raises(jaxda.InputError, match=r"fix\.safetensors has format 2"):
        jaxda.load(run, correction=path)
    with pytest.raises(jaxda.InputError, match="is not a correction"):
        jaxda.load(run, correction=next(run.glob("model/network-*")))
    (run / "run.json").write_text('{"format": 4}')
    status, _, errors = project.attempt("run")
    assert status == 2 and "run.json has format 4" in errors


def test_a_new_target_does_not_inherit_the_old_ones_class_shares(project):
    base = project.train("base", "method.name=source_only")
    manifest = json.loads((path := base / "model" / "model.json").read_bytes())
    manifest["members"][0]["target_bias"] = [99, 0, 0]
    path.write_text(json.dumps(manifest))
    assert set(jaxda.load(base).predict(project.target)) == {1}
    project.train("run", "method.name=source_only", f"model.from={base}")
    assert project.results("run")["target_accuracy"] > 0.9


def test_a_key_that_the_network_ignores_gets_a_warning(project):
    project.train("run", "model.finetune=true")
    assert project.results("run")["warnings"] == ["model.finetune has no effect on mlp"]


def test_a_checkpoint_of_another_network_is_refused():
    with pytest.raises(jaxda.InputError, match="the checkpoint has no b-c"):
        fill({"a": 0, "b": {"c": 0}}, {"a": np.ones(1)})


@pytest.mark.parametrize("pattern", ["network-*", "model.json"])
def test_a_model_folder_that_lacks_a_file_names_it(project, pattern):
    (file,) = (project.train("run") / "model").glob(pattern)
    file.unlink()
    with pytest.raises(jaxda.InputError, match=f"lacks its file {file.name}"):
        jaxda.load(project.folder / "run")
