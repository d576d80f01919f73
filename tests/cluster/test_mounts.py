"""File systems that lack a feature, or fail for a while."""

import errno
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import soak
from jaxda.cli import compiled
from jaxda.problem.feature_cache import through_cache
from jaxda.runtime import allocator
from jaxda.store import checkpoints
from tests.cluster.support import ended, running


def test_a_mount_that_cannot_rename_folders(project, monkeypatch):
    calm = project.train("calm")

    def files_only(rename):
        def limited(old, new, **options):
            if Path(old).is_dir():
                raise OSError(errno.EMFILE, "Too many open files")
            return rename(old, new, **options)

        return limited

    for name in "rename", "replace":
        monkeypatch.setattr(os, name, files_only(getattr(os, name)))
    project.train("run", "train.steps=20")
    assert soak.outputs(project.train("run")) == soak.outputs(calm)


def test_a_checkpoint_that_cannot_be_read_now_is_neither_passed_over_nor_deleted(
    project, monkeypatch
):
    run, restore = project.train("run"), checkpoints._restore

    def time_out(*_, **__):
        raise TimeoutError(errno.ETIMEDOUT, "Connection timed out")

    monkeypatch.setattr(
        checkpoints, "_restore", lambda x: time_out() if run in x.parents else restore(x)
    )
    with monkeypatch.context() as down:
        down.setattr(shutil, "copytree", time_out)
        status, _, errors = project.attempt("run", "train.steps=60")
    assert status == 1 and "Connection timed out" in errors
    assert sorted(x.name for x in (run / "checkpoints").iterdir()) == ["20", "40"]
    project.train("run", "train.steps=60")
    assert "Resuming from step 40" in project.errors


def test_embedding_goes_on_without_its_cache(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("JAXDA_CACHE", str(tmp_path))

    def features():
        return through_cache(
            "net", "", ["a", "b", "c"], lambda x: np.float32(x)[:, None], "rows", 2
        )

    assert features().tolist() == [[0], [1], [2]]
    (file,) = tmp_path.glob("embeddings/*")
    file.write_bytes(b"no database" * 100)
    assert features().tolist() == [[0], [1], [2]] and "going on without it" in caplog.text


def test_the_oldest_compiled_programs_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "MOST_BYTES", 25)
    for age in range(4):
        (tmp_path / f"{age}-cache").write_bytes(bytes(10))
        os.utime(tmp_path / f"{age}-cache", (100 - age,) * 2)
    compiled.trim(tmp_path)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["0-cache", "1-cache"]


@pytest.mark.parametrize(("mode", "is_used"), [(0o755, True), (0o775, False), (0o1777, False)])
def test_compiled_programs_are_kept_where_nobody_else_may_write(
    mode, is_used, tmp_path, monkeypatch
):
    (cache := tmp_path / "cache").mkdir()
    cache.chmod(mode)
    monkeypatch.setenv("JAXDA_CACHE", str(cache))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    folder = compiled.private_folder()
    assert folder.is_relative_to(cache if is_used else tmp_path / "home")
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(("given", "expected"), [(None, "false"), ("true", "true")])
def test_a_command_takes_a_gpus_memory_as_it_needs_it(given, expected, monkeypatch):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.setattr(os, "environ", {name: given} if given else {})
    allocator.set_up()
    assert os.environ[name] == expected


@pytest.mark.slow
def test_a_compiled_program_that_was_cut_short_is_written_again(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    code = "from jaxda.cli import process; process.set_up(); import jax; jax.jit(abs)(1.0)"

    def compile_once():
        with running([sys.executable, "-c", code], JAXDA_CACHE=str(tmp_path)) as job:
            assert ended(job) == (0, "")
        (file,) = tmp_path.glob("compiled/*-cache")
        return file

    compile_once().write_bytes(b"cut")
    assert compile_once().stat().st_size > 100


@pytest.mark.slow
def test_a_job_fails_at_once_without_the_accelerator_that_it_asks_for(project):
    with running(project.command("run"), JAX_PLATFORMS="cuda", CUDA_VISIBLE_DEVICES="") as job:
        status, output = ended(job)
    assert status == 1 and "no device for JAX_PLATFORMS=cuda" in output
    assert "Traceback" not in output and not (project.folder / "run").exists()
