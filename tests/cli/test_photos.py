import signal
import tomllib

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jaxda
from jaxda.models.network import backbone_module
from jaxda.problem import embedding
from tests.methods.support import random_variables


@pytest.fixture
def photos(tmp_path):
    """Class folders under `images/`, and a flat target of four red and four blue photos."""
    random = np.random.default_rng(0)
    for folder, colour in [
        ("source/images/red", 0),
        ("source/images/blue", 2),
        ("target", 0),
        ("target", 2),
    ]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for number in range(4):
            pixels = random.integers(0, 60, (40, 40, 3), np.uint8)
            pixels[..., colour] += 190
            Image.fromarray(pixels).save(tmp_path / folder / f"{colour}{number}.PNG")
    return tmp_path


@pytest.fixture
def random_backbone(monkeypatch, tmp_path):
    """ResNet-18 with random weights. The value lists the size of each batch that it embeds."""
    weights = random_variables(backbone_module("resnet18"), np.zeros((1, 32, 32, 3), np.uint8))
    weights = jax.tree.map(lambda x: 3 * x / x[..., 0].size ** 0.5 if x.ndim > 1 else x, weights)
    for home in ("jaxda.problem.embedding", "jaxda.config.schema"):
        monkeypatch.setattr(f"{home}.load_weights", lambda *_, **__: weights)
    monkeypatch.setattr("jaxda.config.request.published", lambda *_, **__: {})
    monkeypatch.setattr("jaxda.training.inference._PHOTO_VALUES", 1000)  # as for full-size photos
    monkeypatch.setenv("JAXDA_CACHE", str(tmp_path / "cache"))
    seen, embed = [], embedding.Embedder.embed

    def counting(self, dataset, encoder):
        seen.append(len(dataset))
        return embed(self, dataset, encoder)

    monkeypatch.setattr(embedding.Embedder, "embed", counting)
    return seen


def adapt_photos(cli, folder, name, *settings):
    settings = ["model.name=resnet18", "model.image_size=32", "train.batch_size=8", *settings]
    arguments = [word for setting in settings for word in ("--set", setting)]
    status, _, errors = cli(
        "adapt", folder / "source", folder / "target", "--workdir", folder / name, *arguments
    )
    assert status == 0, errors
    return pd.read_csv(folder / name / "predictions.csv")


@pytest.mark.slow
def test_a_frozen_backbone_sees_each_image_once(photos, random_backbone, cli):
    predictions = adapt_photos(cli, photos, "first", "method.name=source_only", "train.steps=100")
    assert predictions["id"][0] == "00.PNG"
    assert predictions["prediction"].tolist() == ["red"] * 4 + ["blue"] * 4
    adapt_photos(cli, photos, "second", "method.name=ldc", "pretrain.steps=5", "train.steps=5")
    assert sum(random_backbone) == 16
    assert cli("predict", photos / "first", photos / "target", "--output", photos / "p.csv")[0] == 0
    assert (photos / "p.csv").read_bytes() == (photos / "first" / "predictions.csv").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["train.augment.flip=true", "model.finetune=true"])
def test_augmenting_or_fine_tuning_turns_the_cache_off(photos, random_backbone, cli, setting):
    brief = "train.steps=2", "pretrain.steps=1"
    adapt_photos(cli, photos, "run", "method.name=source_only", *brief, setting)
    assert not random_backbone
    trained = jaxda.load(photos / "run").members[0].variables["params"]["stem"]
    original = embedding.load_weights()["params"]["stem"]

    unchanged = jax.tree.all(jax.tree.map(np.array_equal, trained, original))
    assert unchanged == ("augment" in setting)


@pytest.mark.slow
def test_a_run_takes_what_is_published_with_its_weights_and_keeps_it(
    photos, random_backbone, cli, monkeypatch
):
    for crop, steps in (0.5, 1), (0.75, 2):
        notes = {"revision": "a" * 40, "crop": crop}
        monkeypatch.setattr("jaxda.config.request.published", lambda *_, notes=notes, **__: notes)
        adapt_photos(cli, photos, "run", "method.name=source_only", f"train.steps={steps}")
        model = tomllib.loads((photos / "run" / "config.toml").read_text())["model"]
        assert (model["revision"], model["crop"]) == ("a" * 40, 0.5)
        assert jaxda.load(photos / "run").inputs.encoder.crop_fraction == 0.5


def test_embed_stops_on_sigterm_and_keeps_what_it_has_done(
    photos, random_backbone, cli, monkeypatch
):
    def until_stopped(self, dataset, encoder):
        if len(random_backbone) == 1 and not stops:
            stops.append(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
        return embed(self, dataset, encoder)

    stops, embed = [], embedding.Embedder.embed
    monkeypatch.setattr(embedding.Embedder, "embed", until_stopped)
    monkeypatch.setattr(embedding, "_IMAGES_PER_COMMIT", 4)
    arguments = "embed", photos / "source", "--backbone", "resnet18", "--output", photos / "x.npz"
    assert cli(*arguments)[0] == 75 and not (photos / "x.npz").exists()
    assert cli(*arguments)[0] == 0 and random_backbone == [4, 4]


@pytest.mark.pretrained
def test_embed(photos, cli):
    assert (
        cli("embed", photos / "source", "--backbone", "resnet18", "--output", photos / "x.npz")[0]
        == 0
    )
    with np.load(photos / "x.npz") as file:
        features, labels = file["features"], file["labels"]
        assert features.shape == (8, 512) and file["ids"][0].endswith("blue/20.PNG")
    distances = np.linalg.norm(features[:, None] - features, axis=2) + np.diag(np.full(8, np.inf))
    assert labels[distances.argmin(axis=1)].tolist() == ["blue"] * 4 + ["red"] * 4
