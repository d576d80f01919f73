import ast
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxda
from jaxda.runs.config.resolve import load_config
from jaxda.runs.folder import RunFolder
from jaxda.selection.running import run

EXAMPLES = Path(__file__).parent.parent / "examples"
# Without adaptation, a network of this size gets under 40% of the rotated digits right.
ADAPTED = 0.48


@pytest.fixture
def main_of(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda name: runpy.run_path(str(EXAMPLES / name))["main"]


def test_own_module_as_an_object(main_of):
    assert main_of("own_module.py")() > ADAPTED


def test_own_module_by_import_path(tmp_path):
    config = load_config(EXAMPLES / "own_module.toml", ["model.options.width=48"])
    assert run(config, RunFolder(tmp_path))[0]["target_accuracy"] > ADAPTED
    predictor = jaxda.load(tmp_path, module=f"{EXAMPLES / 'own_module.py'}:GatedNet")
    assert predictor.transform("digits:rotated").shape == (898, 48)


def test_own_method_as_an_object(main_of):
    main = main_of("own_method.py")
    assert main() > ADAPTED > main(weight=0.0)


def test_own_method_by_import_path(tmp_path):
    results, _ = run(load_config(EXAMPLES / "own_method.toml"), RunFolder(tmp_path))
    assert results["target_accuracy"] > ADAPTED
    # Prediction has no need of the method's code.
    assert jaxda.load(tmp_path).predict("digits:rotated").shape == (898,)


def test_own_loop(main_of):
    (source, unadapted), (wdgrl, by_wdgrl), (ldc, by_ldc) = main_of("own_loop.py")().values()
    assert min(by_wdgrl, by_ldc) > unadapted + 0.1
    assert np.all(wdgrl.model.network["batch_stats"]["BatchNorm_0"]["mean"] != 0)
    jax.tree.map(np.testing.assert_array_equal, ldc.model.network, source.model.network)


@pytest.mark.parametrize("name", ["own_module.py", "own_method.py", "own_loop.py"])
def test_only_public_names_are_used(name):
    public = {"jaxda": jaxda.__all__, "jaxda.methods": jaxda.methods.__all__}
    for node in ast.walk(ast.parse((EXAMPLES / name).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxda"):
            assert {alias.name for alias in node.names} <= set(public[node.module])
        elif isinstance(node, ast.Attribute) and (owner := ast.unparse(node.value)) in public:
            assert node.attr in public[owner]
