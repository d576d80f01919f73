import base64
import csv
import dataclasses
import html
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

from jaxda.cli import app
from jaxda.config.request import Request
from jaxda.errors import InputError
from jaxda.run.report import write_first_report, write_report
from jaxda.run.run import Run
from jaxda.store.folder import RunFolder
from tests.report.browser import on_a_phone

SCRIPT = "<script>alert(1)</script>"
LABELS = [SCRIPT, "$x^$", "_hidden", "猫 مرحبا", "w" * 300]
SECTIONS = ["verdict", "shares", "examples", "training", "maps", "distance", "layers", "bound"]
FOLDER_ONLY = ["verdict", "shares", "examples", "training"]
NETWORK = """
import flax.linen as nn

class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.relu(nn.Conv(4, (3, 3), name="conv")(x / 255.0))
        return nn.Dense(2, name="head")(x.mean(axis=(1, 2)))
"""


def train(folder, source, target, method, model=None, name="run", **data):
    steps = {"steps": 20, "batch_size": 8, "learning_rate": 0.02}
    steps |= {"log_every": 5, "evaluate_every": 10, "checkpoint_every": 0}
    data |= {"target": str(folder / target)} | ({"source": str(folder / source)} if source else {})
    settings = {"data": data, "model": model or {"hidden": [8]}, "method": {"name": method}}
    request = Request(settings | {"train": steps, "pretrain": steps})
    return folder / name, Run.fit(request, RunFolder(folder / name)).task


def page(run, **options):
    return write_report(run, **options).read_text(encoding="utf-8")


def sections(text):
    return [x for x in re.findall(r'<section id="(\w+)"', text) if x != "changes"]


def words(text):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", text.partition("<body>")[2])).split())


def table(shift):
    labels = np.arange(40) % len(LABELS)
    x = 3 * np.eye(5)[labels] + np.random.default_rng(shift).normal(size=(40, 5))
    x[:, 0] += 3 * shift
    frame = pd.DataFrame(x.round(3), columns=[SCRIPT, *"abcd"])
    ids = [f'/home/ann smith/<img src="{row}">.jpg' for row in range(40)]
    return frame.assign(id=ids, kind=np.array(LABELS)[labels])


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for shift, name in enumerate(("source.csv", "target.csv")):
        table(shift).to_csv(folder / name, index=False)
    table(1).drop(columns="kind").to_csv(folder / "unlabelled.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def control(tables):
    return train(tables, "source.csv", "target.csv", "source_only", label="kind", id="id")


@pytest.fixture(scope="module")
def ldc(tables):
    return train(tables, "source.csv", "target.csv", "ldc", name="ldc", label="kind", id="id")


@pytest.fixture(scope="module")
def auto(tables, control, ldc):
    """A run of `auto`, put together from two others."""
    folder = shutil.copytree(ldc[0], tables / "auto")
    for name, (own, _) in {"source_only": control, "ldc": ldc}.items():
        shutil.copytree(own / "model", folder / "candidates" / name)
    plain = {"chosen": False, "veto": None, "validation_score": 0.5, "target_accuracy": None}
    plain["signals"] = dict.fromkeys(("source_accuracy", "confidence", "agreement"), 0.5)
    results = json.loads((folder / "results.json").read_text(encoding="utf-8")) | {
        "method": "auto",
        "chosen": "ldc",
        "metric": "accuracy",
        "selected_by": "data.validation, at step 20",
        "estimated_target_accuracy": 0.812,
        "estimated_range": [0.7, 0.9],
        "source_only_target_accuracy": 0.123,
        "label_shift": {
            "size": 0.2,
            "suspected": True,
            "target_shares": dict.fromkeys(LABELS, 0.2),
        },
        "verdict": {"adapted": True, "outcome": "It helped.", "accuracy": "Good.", "trust": "Do."},
        "warnings": [f"every target row is predicted as {SCRIPT}", f"see {tables}/x.csv"],
        "candidates": [
            plain | {"name": "source_only"},
            plain | {"name": "ldc", "chosen": True},
            plain | {"name": "mcc", "veto": f"it only says {SCRIPT}", "signals": {}},
        ],
    }
    (folder / "figures.json").unlink()  # as 0.1.0 stored a run
    (folder / "results.json").write_text(json.dumps(results), encoding="utf-8")
    return page(folder, show_examples=True)


def test_auto_leads_with_its_verdict(auto):
    assert sections(auto) == [*SECTIONS[:3], "candidates", *SECTIONS[3:]]
    assert sections(auto.partition("<details>")[0]) == SECTIONS[:3]
    for expected in (
        "It helped. Accuracy on the target is probably about 81% (70% to 90%). Good. Do.",
        "Your labelled target examples decided",
        f"Warning: every target row is predicted as {SCRIPT}",
        "81%likely 70% to 90%",
        "Without adapting12.3%",
        f"Ruled out: it only says {SCRIPT}",
        "“Before” is the control",
        "The candidate mcc has no map",
    ):
        assert expected in words(auto)
    assert re.findall(r"t-SNE map, method: (\w+)", auto) == ["source_only", "ldc"]


def test_the_page_holds_no_markup_or_folder_of_the_users(auto, tables):
    assert "<script" not in auto
    assert all(x.startswith("data:") for x in re.findall(r'(?:src|href)="([^"]*)', auto))
    assert str(tables) not in auto and "ann smith" not in auto


def test_a_run_without_a_control_says_that_it_cannot_tell(control):
    folder, task = control
    text = page(folder, task=task)
    assert sections(text) == SECTIONS
    assert "can’t tell" in text and '"auto"' in words(text) and "Before: the input" in text
    assert "decided" not in text
    assert text == page(folder), "reading the data again gives the same page"


def test_ldc_is_compared_with_its_uncorrected_network(control, ldc):
    before, after = (
        json.loads((folder / "results.json").read_text(encoding="utf-8"))["target_accuracy"]
        for folder, _ in (control, ldc)
    )
    assert before != after
    text = words(page(ldc[0]))
    assert f"{before:.1%} right without its corrections and {after:.1%} right with them" in text
    assert "A correction is what was added" in text


def test_the_first_page_has_ldcs_effect_and_the_examples_but_no_picture(ldc):
    folder, task = ldc
    run = dataclasses.replace(Run.open(folder), task=task)
    text = write_first_report(folder, run).read_text(encoding="utf-8")
    assert sections(text) == SECTIONS[:3] and "data:image" not in text
    assert "right without its corrections" in words(text)


def test_examples_are_the_least_confident_and_their_content_is_on_request(control):
    folder, _ = control
    with (folder / "predictions.csv").open(encoding="utf-8") as file:
        worst = np.argsort([float(line["confidence"]) for line in csv.DictReader(file)])[:12]
    cell = f"a: {table(1)['a'][worst[0]]}"
    text = words(page(folder))
    assert re.findall(r'<img src="(\d+)">.jpg', text) == list(map(str, worst))
    assert cell not in text
    assert CliRunner().invoke(app, ["report", str(folder), "--show-examples"]).exit_code == 0
    assert cell in words((folder / "report.html").read_text(encoding="utf-8"))


def test_source_free_without_target_labels(tables, control):
    start = {"from": str(control[0])}
    text = page(train(tables, None, "unlabelled.csv", "shot", start, name="shot")[0])
    assert sections(text) == [s for s in SECTIONS if s not in ("distance", "bound")]
    assert "there is no source" in text and "measured with target labels" not in text


@pytest.mark.parametrize(("rows", "classes", "method"), [(4, 2, "source_only"), (80, 40, "tca")])
def test_tiny_data_many_classes_and_lost_data(tmp_path, rows, classes, method):
    x = np.random.default_rng(0).normal(size=(2, rows, 40))
    np.savez(tmp_path / "source.npz", x=x[0], y=np.arange(rows) % classes)
    np.savez(tmp_path / "target.npz", x=x[1])
    folder, _ = train(tmp_path, "source.npz", "target.npz", method)
    text = words(page(folder, show_examples=True))
    many = ("without steps", "K is not known", "30 more", "Of the 40 classes, these 32")
    assert all(x in text for x in (many if rows > 4 else ["too few examples"]))

    np.savez(tmp_path / "target.npz", x=x[1] + 1)
    text = page(folder, show_examples=True)
    assert sections(text) == FOLDER_ONLY and "the target data has changed" in text
    (tmp_path / "source.npz").unlink()
    text = page(folder)
    assert sections(text) == FOLDER_ONLY and "can no longer be read" in text
    assert str(tmp_path) not in text


def test_a_linear_model_on_wide_sparse_rows(tmp_path):
    for seed, name in enumerate(("source.svmlight", "target.svmlight")):
        x = sparse.random_array((30, 50_000), density=1e-4, format="csr", rng=seed)
        dump_svmlight_file(x, np.arange(30) % 2, str(tmp_path / name))
    folder, _ = train(tmp_path, "source.svmlight", "target.svmlight", "source_only", {"hidden": []})
    text = page(folder, show_examples=True)
    assert sections(text) == SECTIONS and "K is not known" not in text


def test_images_and_a_module_of_the_users_own(tmp_path):
    for domain, level in (("source", 50), ("target", 150)):
        for row in range(18):
            (folder := tmp_path / domain / "ab"[row % 2]).mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), level + 4 * row).save(folder / f"{row}.png")
    (tmp_path / "net.py").write_text(NETWORK)
    model = {"name": f"{tmp_path}/net.py:Net", "image_size": 64}  # so it runs in several batches
    folder, _ = train(tmp_path, "source", "target", "source_only", model)

    text = page(folder)
    assert sections(text) == FOLDER_ONLY and "--module" in text and str(tmp_path) not in text
    text = page(folder, module=model["name"], show_examples=True)
    assert sections(text) == SECTIONS and "K is not known" not in text
    shown = re.findall(r'image/jpeg;base64,([^"]+)"[^>]*>\s*<bdi>./(\d+)\.png', text)
    assert len(shown) == 12
    for data, row in shown:
        level = np.mean(Image.open(io.BytesIO(base64.b64decode(data))))
        assert level == pytest.approx(150 + 4 * int(row), abs=1.5)


def test_an_unfinished_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        write_report(tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_it_on_a_narrow_phone(auto, tmp_path):
    seen = on_a_phone(auto, tmp_path)
    assert seen["overflow"] == 0
    assert len(seen["decoded"]) > 10 and all(seen["decoded"])
    assert all(label[:30] in seen["text"] for label in LABELS)
