"""One flag puts a researcher's method into a paper's table."""

import sys
from pathlib import Path

import pytest

from benchmarks import harness, toy
from jaxda.config.settings import read_toml

METHOD = """
import jax.numpy as jnp
from jaxda.methods import Method

class Mine(Method):
    def adaptation_loss(self, context):
        return jnp.asarray({})
"""


@pytest.mark.slow
def test_it_alone_trains_with_its_settings_and_runs_again_once_edited(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(harness, "measured", lambda: tmp_path / "measured")
    monkeypatch.setattr(harness.process, "set_up", lambda: None)
    monkeypatch.setattr(harness.process, "set_up_jax", lambda: None)
    own = ["--set", "train.steps=30", "--set", "method.weight=0.25", "--seeds", "3", "7"]
    monkeypatch.setattr(sys, "argv", ["toy", "--method", "mine.py:Mine", *own])

    def trials_after(loss):
        Path("mine.py").write_text(METHOD.format(loss))
        toy.main()
        assert "| mine.py:Mine |" in capsys.readouterr().out
        return len([*tmp_path.glob("measured/trials/*/results.json")])

    assert [trials_after(loss) for loss in (1.0, 1.0, 2.0)] == [2, 2, 4]
    configs = [read_toml(x) for x in tmp_path.glob("measured/trials/*/config.toml")]
    found = {(x["seed"], x["train"]["steps"], x["method"]["weight"]) for x in configs}
    assert found == {(3, 30, 0.25), (7, 30, 0.25)}
