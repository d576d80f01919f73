"""Finding, reading and checking weight files. None of this needs PyTorch or a network."""

import json
import re
import struct

import huggingface_hub
import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from jaxda.errors import DiskError, InputError
from jaxda.models import weight_files
from jaxda.models.pretrained import BACKBONES, load_weights, published
from jaxda.models.stages import Pixels, Stages


def resnet18_tensors():
    """A state dict with torchvision's names and shapes."""
    tensors = {"fc.weight": np.zeros((1000, 512), np.float16)}

    def add(conv, norm, *shape):
        tensors[f"{conv}.weight"] = np.zeros(shape, np.float16)
        for value, name in enumerate(["weight", "bias", "running_mean", "running_var"]):
            tensors[f"{norm}.{name}"] = np.full(shape[0], value, np.float16)
        tensors[f"{norm}.num_batches_tracked"] = np.array(7)

    add("conv1", "bn1", 64, 3, 7, 7)
    for layer, (inputs, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, unit in (0, 1), (0, 2), (1, 1), (1, 2):
            at, fan_in = f"layer{layer}.{block}", inputs if (block, unit) == (0, 1) else width
            add(f"{at}.conv{unit}", f"{at}.bn{unit}", width, fan_in, 3, 3)
        if layer > 1:
            at = f"layer{layer}.0.downsample"
            add(f"{at}.0", f"{at}.1", width, inputs, 1, 1)
    return tensors


def write(tensors, path):
    save_file(tensors, path)
    return str(path)


@pytest.mark.parametrize("prefix", ["", "module."])
def test_half_precision_weights_load_from_a_folder(prefix, tmp_path):
    tensors = resnet18_tensors()
    tensors["conv1.weight"][5, 2, 1, 0] = 9
    write({prefix + name: array for name, array in tensors.items()}, tmp_path / "any.safetensors")
    variables = load_weights("resnet18", str(tmp_path))
    assert variables["params"]["stem"]["unit1"]["conv"]["kernel"][1, 0, 2, 5] == 9
    assert variables["batch_stats"]["layer2"]["block0"]["shortcut"]["norm"]["var"][0] == 3
    assert {leaf.dtype for leaf in jax.tree.leaves(variables)} == {np.dtype(np.float32)}


def test_bfloat16_is_read_exactly(tmp_path):
    header = json.dumps({"w": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    path = tmp_path / "w.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<2H", 0x3FC0, 0xC2F7))
    assert weight_files.read(path)["w"].tolist() == [1.5, -123.5]


@pytest.mark.parametrize(
    ("backbone", "change", "cause"),
    [
        ("dinov2", {}, "no floating-point tensor 'encoder.layer.0"),
        ("resnet18", {"conv1.weight": np.zeros((64, 1, 7, 7))}, "(64, 1, 7, 7), not (64, 3, 7, 7)"),
        ("resnet18", {"layer1.2.conv1.weight": np.zeros(1)}, "such as 'layer1.2.conv1.weight'"),
    ],
)
def test_another_architecture_is_refused(backbone, change, cause, tmp_path):
    path = write(resnet18_tensors() | change, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=f"other.safetensors.*{backbone}.*{re.escape(cause)}"):
        load_weights(backbone, path)


@pytest.mark.parametrize("length", [0, 20, -1])
def test_a_truncated_file_is_named(length, tmp_path):
    path = tmp_path / "cut.safetensors"
    write({"w": np.zeros(100)}, path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"cut\.safetensors, which is truncated"):
        load_weights("resnet18", str(path))


@pytest.mark.parametrize(
    ("files", "weights", "message"),
    [
        ([], "weights/absent.safetensors", "no weights at weights.absent.safetensors"),
        ([], "./absent", "no weights at absent"),
        ([], ".", "put the weights at model.safetensors"),
        (["model.pth"], "model.pth", "reads only safetensors"),
        (["pytorch_model.bin"], ".", "reads only safetensors"),
        (["a.safetensors", "b.safetensors"], ".", "a.safetensors, b.safetensors"),
    ],
)
def test_a_path_without_usable_weights(files, weights, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in files:
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=message):
        load_weights("resnet18", weights)


def test_alexnet_asks_for_weights():
    with pytest.raises(InputError, match=r"set model\.weights"):
        load_weights("alexnet")


def test_a_mistyped_backbone():
    with pytest.raises(InputError, match="did you mean 'dinov2'"):
        load_weights("dino2")


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty Hub cache, with every download failing."""

    def fail(*args, **kwargs):
        raise ConnectionError("no route to host")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path


def test_a_failed_download_gives_the_address_the_cause_and_a_way_out(hub_cache):
    address = "timm/resnet18.a1_in1k/resolve/main/model.safetensors"
    with pytest.raises(DiskError, match=f"{address}.*no route to host\n.*model.weights"):
        load_weights("resnet18")


def test_cached_weights_need_no_network(hub_cache):
    repository = hub_cache / "models--someone--network"
    file = repository / "snapshots" / ("a" * 40) / "model.safetensors"
    file.parent.mkdir(parents=True)
    file.touch()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    assert weight_files.locate("someone/network") == file


@pytest.mark.parametrize(
    ("name", "features", "parameters"),
    [  # the published counts, less the ImageNet classifier or DINOv2's mask token
        ("alexnet", 4096, 61_100_840 - 4_097_000),
        ("resnet18", 512, 11_689_512 - 513_000),
        ("resnet50", 2048, 25_557_032 - 2_049_000),
        ("dinov2", 384, 22_056_576 - 384),
        ("dinov2_base", 768, 86_580_480 - 768),
    ],
)
def test_backbones_have_their_published_size_for_any_batch(name, features, parameters):
    network = Stages(BACKBONES[name].stages())
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 224, 224, 3"), np.float32)
    y, variables = jax.eval_shape(network.init_with_output, jax.random.key(0), x)
    assert y.shape == (x.shape[0], features)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == parameters


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.json", {"pretrained_cfg": {"crop_pct": 0.8, "mean": [0.5] * 3, "std": [0.2] * 3}}),
        (
            "preprocessor_config.json",
            {"image_mean": [0.5] * 3, "image_std": [0.2] * 3}
            | {"size": {"shortest_edge": 280}, "crop_size": {"height": 224}},
        ),
    ],
    ids=["timm", "transformers"],
)
def test_the_revision_and_the_expected_input_are_read(hub_cache, file, content):
    folder = hub_cache / "models--someone--network" / "snapshots" / ("b" * 40)
    folder.mkdir(parents=True)
    (folder / "model.safetensors").touch()
    (folder / file).write_text(json.dumps(content))
    expected = {"crop": 0.8, "mean": [0.5] * 3, "std": [0.2] * 3}
    assert published("resnet18", str(folder)) == expected
    on_hub = published("resnet18", "someone/network", revision="b" * 40)
    assert on_hub == expected | {"revision": "b" * 40}


def test_stored_constants_outrank_the_usual_mean():
    variables = {"constants": {"mean": np.float32([0.5, 0, 1])}}
    white = Pixels(std=(0.5,)).apply(variables, np.full((1, 1, 1, 3), 255))
    np.testing.assert_allclose(white.ravel(), [1, 2, 0])
