import ast
import runpy
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jaxda
from jaxda.config.request import Request
from jaxda.run.run import Run
from jaxda.store.folder import RunFolder
from tests.methods.support import import_nnx

EXAMPLES = Path(__file__).parent.parent / "examples"
# Without adaptation, a network of this size gets under 40% of the rotated digits right.
ADAPTED = 0.48

pytestmark = pytest.mark.slow


@pytest.fixture
def main_of(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda name: runpy.run_path(str(EXAMPLES / name))["main"]


def test_own_module_as_an_object(main_of):
    assert main_of("own_module.py")() > ADAPTED


def test_own_module_by_import_path(tmp_path):
    request = Request.from_file(EXAMPLES / "own_module.toml", ["model.options.width=48"])
    assert Run.fit(request, RunFolder(tmp_path)).result.scores.accuracy > ADAPTED
    predictor = jaxda.load(tmp_path, module=f"{EXAMPLES / 'own_module.py'}:GatedNet")
    assert predictor.transform("digits:rotated").shape == (898, 48)


def test_own_method_as_an_object(main_of):
    main = main_of("own_method.py")
    assert main() > ADAPTED > main(weight=0.0)


def test_own_method_by_import_path(tmp_path):
    finished = Run.fit(Request.from_file(EXAMPLES / "own_method.toml"), RunFolder(tmp_path))
    assert finished.result.scores.accuracy > ADAPTED
    # Prediction has no need of the method's code.
    assert jaxda.load(tmp_path).predict("digits:rotated").shape == (898,)


def test_a_run_goes_on_when_its_modules_file_has_moved_but_not_once_it_is_edited(tmp_path, cli):
    command = ["train", "--workdir", tmp_path / "run", "--set", "train.steps=2", "--config"]
    assert cli(*command, EXAMPLES / "own_module.toml")[0] == 0
    code = Path(shutil.copy(EXAMPLES / "own_module.py", tmp_path))
    shutil.copy(EXAMPLES / "rotated_digits.py", tmp_path)
    config = shutil.copy(EXAMPLES / "own_module.toml", tmp_path)
    assert cli(*command, config)[0] == 0

    code.write_text(code.read_text() + "EDITED = True\n")
    status, _, errors = cli(*command, config)
    assert status == 2 and "the model's code has changed" in errors


def test_own_method_beside_wdgrl_and_after_an_edit(tmp_path, cli):
    code = Path(shutil.copy(EXAMPLES / "own_method.py", tmp_path))
    shutil.copy(EXAMPLES / "rotated_digits.py", tmp_path)
    config = shutil.copy(EXAMPLES / "own_method_sweep.toml", tmp_path)
    command = ["sweep", "--config", config, "--workdir", tmp_path / "out"]
    command += ["--set", "train.steps=20", "--set", "sweep.seed=[0]"]
    assert cli(*command)[0] == 0
    table = pd.read_csv(tmp_path / "out/sweep.csv")
    assert table["method.name"].tolist() == 2 * ["wdgrl"] + 2 * ["own_method.py:Moments"]

    code.write_text(code.read_text().replace("jnp.square", "jnp.abs"))
    status, _, errors = cli(*command)
    assert status == 2 and "the method's code has changed" in errors
    for member in tmp_path.glob("out/members/*own_method*"):
        shutil.rmtree(member)
    status, _, errors = cli(*command)
    assert status == 0 and "2 of 4 members to train" in errors


def test_own_loop(main_of):
    (source, unadapted), (wdgrl, by_wdgrl), (ldc, by_ldc) = main_of("own_loop.py")().values()
    assert min(by_wdgrl, by_ldc) > unadapted + 0.1
    assert np.all(wdgrl.model.network["batch_stats"]["BatchNorm_0"]["mean"] != 0)
    jax.tree.map(np.testing.assert_array_equal, ldc.model.network, source.model.network)


def test_multilabel(main_of):
    import_nnx()
    scores = main_of("multilabel.py")()
    assert scores["WDGRL"] > scores["source only"] + 0.15


def test_segmentation(main_of, optimized):
    scores = main_of("segmentation.py")()
    assert min(scores["WDGRL"], scores["LDC"]) > scores["source only"] + 0.15


@pytest.mark.pretrained
def test_pretrained_ldc(main_of, optimized, tmp_path):
    import_nnx()
    scores = main_of("pretrained_ldc.py")(tmp_path)
    assert all(1 - after < (1 - before) / 2 for before, after in scores.values())
    assert {path.stem for path in tmp_path.iterdir()} == set(scores)


def test_exported_photos(main_of, tmp_path, cli):
    random = np.random.default_rng(0)
    for number in range(8):
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (3, 4, 3), np.uint8))
        coarse.resize((48, 32)).save(folder / f"{number}.png")
    photos, export = sorted(tmp_path.glob("photos/*/*")), tmp_path / "photos.jax"
    classifier = jaxda.DomainAdaptiveClassifier(
        "source_only", "lenet", steps=10, config={"model.image_size": 16, "train.batch_size": 4}
    )
    classifier.fit(photos, [p.parent.name for p in photos], X_target=photos).save(tmp_path / "m")
    assert cli("export", tmp_path / "m", "--output", export)[0] == 0

    labels, confidences = zip(*main_of("exported_photos.py")(export, *photos), strict=True)
    expected = classifier.predict_proba(photos).max(axis=1)
    assert list(labels) == classifier.predict(photos).tolist() and np.ptp(expected) > 0.01
    np.testing.assert_allclose(confidences, expected, atol=1e-3)


@pytest.mark.parametrize(
    "name",
    ["own_module", "own_method", "own_loop", "multilabel", "segmentation", "pretrained_ldc"],
)
def test_only_public_names_are_used(name):
    public = {"jaxda": jaxda.__all__, "jaxda.methods": jaxda.methods.__all__}
    for node in ast.walk(ast.parse((EXAMPLES / f"{name}.py").read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxda"):
            assert {alias.name for alias in node.names} <= set(public[node.module])
        elif isinstance(node, ast.Attribute) and (owner := ast.unparse(node.value)) in public:
            assert node.attr in public[owner]
