"""One flag puts a researcher's method into a paper's table."""

import sys
from pathlib import Path

import pytest

from benchmarks import harness, toy

METHOD = """
import jax.numpy as jnp
from jaxda.methods import Method

class Mine(Method):
    def adaptation_loss(self, context):
        return jnp.asarray({})
"""


@pytest.mark.slow
def test_it_gets_a_row_and_runs_again_once_edited(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(harness, "measured", lambda: tmp_path / "measured")
    monkeypatch.setattr(harness.process, "set_up", lambda: None)
    monkeypatch.setattr(harness.process, "set_up_jax", lambda: None)
    monkeypatch.setattr(toy, "METHODS", {})
    monkeypatch.setattr(toy, "SEEDS", range(2))
    monkeypatch.setattr(sys, "argv", ["toy", "--method", "mine.py:Mine"])

    def trials_after(loss):
        Path("mine.py").write_text(METHOD.format(loss))
        toy.main()
        assert "| mine.py:Mine |" in capsys.readouterr().out
        return len([*tmp_path.glob("measured/trials/*/results.json")])

    assert [trials_after(loss) for loss in (1.0, 1.0, 2.0)] == [2, 2, 4]
