import importlib.metadata
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxda.config.request import Request

CONFIGS = Path(__file__).parents[2] / "configs"


def assert_refused(outcome, cause):
    status, _, errors = outcome
    assert status == 2
    assert cause in errors and len(errors.splitlines()) == 1


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("train.learning_rat=1", "did you mean 'train.learning_rate'"),
        ("steps=1", "did you mean 'train.steps'"),
        ("data.augment.flip=true", "train.augment.flip"),
        ("method.gama=1", "did you mean 'method.gamma'"),
        ("method.name=wgdrl", "did you mean 'wdgrl'"),
        ("model.name=resnet19", "did you mean 'resnet18'"),
        ("method.layers=hiden1", "did you mean 'hidden1'"),
        ("method.plus=ldc", "make it the main one"),
        ("method.plus=mine.py:Mine", "make mine.py:Mine the method.name"),
        ("train.steps=many", "train.steps = 'many'"),
        ("train.learning_rate=nan", "train.learning_rate"),
        ("method.weight=-1", "method.weight = -1"),
        ("train=3", "train is a table"),
        ("method=wdgrl", "method is a table"),
        ("nonsense", "KEY=VALUE"),
        ("data.target=absent.npz", "absent.npz does not exist"),
        ("model.name=lenet", "lenet takes images"),
        ("model.from=nowhere", "finished run"),
        ("method.adabn=true", "needs a network with BatchNorm"),
        ("model.hidden=100000000", "limit of 250,000,000"),
    ],
)
def test_a_wrong_setting(project, setting, cause):
    assert_refused(project.attempt("run", setting), cause)


def test_mismatched_widths(project):
    project.save("target", project.target[:, :3])
    assert_refused(project.attempt("run"), "target.npz has 3")


def test_input_that_is_not_finite(project):
    project.target[5, 2] = np.nan
    project.save("target", project.target)
    assert_refused(project.attempt("run"), "target.npz: row 5, column 2")


def test_a_source_with_one_class(project):
    project.save("source", project.source, np.ones(150, int))
    assert_refused(project.attempt("run"), "source.npz has one class")
    assert not (project.folder / "run").exists()


def test_a_missing_or_broken_config(project):
    project.config.write_text("[data\n")
    assert_refused(project.attempt("run"), "job.toml")
    project.config.unlink()
    assert_refused(project.attempt("run"), "job.toml cannot be opened")


def test_predictions_never_replace_their_input(project, cli):
    run, target = project.train("run"), project.folder / "target.npz"
    assert_refused(cli("predict", run, target, "--output", target), "overwrite the input")


def test_svmlight_files_share_one_feature_space(project):
    (project.folder / "s.svmlight").write_text("+1 0:1\n-1 1:1\n" * 20)
    (project.folder / "t.svmlight").write_text("+1 0:1 5:0.01\n-1 1:1 5:0.01\n" * 20)
    project.config.write_text(
        project.config.read_text()
        .replace("source.npz", "s.svmlight")
        .replace("target.npz", "t.svmlight")
    )
    project.train("run", "method.name=source_only")
    assert project.results("run")["target_recall"] == {"-1": 1.0, "1": 1.0}


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.toml")), ids=lambda path: path.stem)
def test_the_shipped_configs_are_valid(project, path):
    if "[sweep]" in path.read_text():
        pytest.skip("the sweep's tests read it")
    overrides = []
    if "\nfrom =" in path.read_text():
        overrides = [f"model.from={project.train('base', 'method.name=source_only')}"]
    assert Request.from_file(path, overrides).resolve().data.target in path.read_text()


def test_the_version_is_the_packages(cli):
    assert cli("--version")[:2] == (0, f"jaxda {importlib.metadata.version('jaxda')}\n")


def test_help_does_not_import_jax():
    code = "import sys, jaxda.cli; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
