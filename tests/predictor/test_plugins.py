import sys
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest
import tomli_w

import jaxda
from jaxda import InputError
from jaxda.cli import models
from jaxda.config.request import resolve
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.scaling import Scaler
from jaxda.data.tables.options import TableOptions
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Custom, Member
from jaxda.predictor import storage
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Inputs
from jaxda.runtime import plugins

# Leaves a mark beside itself when it is imported.
NET = """
import pathlib
import flax.linen as nn

pathlib.Path(__file__).with_suffix(".imported").touch()

class Net(nn.Module):
    num_classes: int
    widths: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.num_classes, use_bias=False, name="out")(x)
"""


def write(path, text=NET):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture(params=["file", "package"])
def run(request, tmp_path, monkeypatch):
    """A run whose saved model and config name code that could be imported, but must not be."""
    file = write(tmp_path / "named_by_the_model.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    name = f"{file if request.param == 'file' else file.stem}:Net"
    variables = {"params": {"out": {"kernel": np.eye(2, dtype=np.float32)}}}
    member = Member(Custom(name=name), 2, Scaler(), variables)
    inputs = Inputs(TableOptions(), MatrixEncoder(width=2))
    storage.save(
        jaxda.Predictor(Classes(("a", "b")), inputs, Ensemble((member,))),
        tmp_path / "run" / "model",
    )
    data = {"source": ["toy:source"], "preprocess": []}
    config = {"seed": 0, "data": data, "model": {"name": name}, "method": {"name": name}}
    config["train"] = {}
    write(tmp_path / "run" / "config.toml", tomli_w.dumps(config))
    yield tmp_path / "run"
    assert not file.with_suffix(".imported").exists()


def test_opening_a_model_never_imports_what_it_names(run):
    for opens in (
        lambda: jaxda.load(run),
        lambda: models.predict(run, "toy:target", Path("out.csv")),
        lambda: models.export(run, Path("out.jax")),
    ):
        with pytest.raises(InputError, match="imports only code that you name"):
            opens()


def test_nor_does_starting_from_one(run):
    with pytest.raises(InputError, match=r"to import it, set model\.name"):
        resolve({"data": {"target": "toy:target"}, "model": {"from": str(run)}})


def test_only_the_module_that_the_user_names_is_imported(run, tmp_path):
    mine = write(tmp_path / "mine.py")
    predictor = jaxda.load(run, module="mine.py:Net")
    assert predictor.predict(np.array([[0, 1], [1, 0]])).tolist() == ["b", "a"]
    assert mine.with_suffix(".imported").exists()


def test_a_class_is_given_its_options_and_the_class_count(tmp_path):
    module = plugins.build_module(f"{write(tmp_path / 'net.py')}:Net", {"widths": [4, 2]}, 7)
    assert (module.widths, module.num_classes) == ((4, 2), 7)


def test_files_of_one_name_in_two_folders_stay_apart(tmp_path, monkeypatch):
    for number in (1, 2):
        monkeypatch.chdir(write(tmp_path / str(number) / "same.py", f"N = {number}").parent)
        assert plugins.import_object("same.py:N") == number


def test_a_file_imports_its_neighbours_and_leaves_the_search_path_alone(tmp_path):
    write(tmp_path / "a_neighbour.py", "N = 5")
    file, before = write(tmp_path / "main.py", "from a_neighbour import N"), list(sys.path)
    assert plugins.import_object(f"{file}:N") == 5
    assert sys.path == before


def test_a_config_finds_files_in_its_own_folder(tmp_path):
    file = write(tmp_path / "net.py")
    assert plugins.anchor("net:Net", tmp_path) == f"{file}:Net"
    assert plugins.anchor("net.py:Net", tmp_path) == f"{file}:Net"
    assert plugins.import_object(plugins.anchor("flax.linen:Dense", tmp_path)) is nn.Dense


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("net.py:Nett", {}, "did you mean 'Net'"),
        ("absent.py:Net", {}, "cannot import absent.py:Net"),
        ("jaxda.absent:Net", {}, "cannot import jaxda.absent:Net"),
        ("net.py:pathlib", {}, "not a Flax Linen or NNX module"),
        ("net.py:Net", {"depth": 2}, "model.options don't fit"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(write(tmp_path / "net.py").parent)
    with pytest.raises(InputError, match=message):
        plugins.build_module(name, options, 2)
