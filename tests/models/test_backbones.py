"""Each backbone, with weights loaded from a file, against PyTorch."""

import jax
import numpy as np
import pytest

from jaxda.models.pretrained import BACKBONES, load_weights
from jaxda.models.stages import Stages
from jaxda.models.weight_files import locate

torch = pytest.importorskip("torch")

from safetensors.torch import load_file, save_file  # noqa: E402

from tests.models import torch_networks  # noqa: E402
from tests.models.torch_networks import channels_first, perturb  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("optimized")]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def images(n, height, width):
    return np.random.default_rng(0).normal(size=(n, height, width, 3)).astype(np.float32)


def embed(name, weights, x):
    return jax.jit(Stages(BACKBONES[name].stages()).apply)(load_weights(name, weights), x)


def save(reference, folder):
    save_file(reference.state_dict(), folder / "model.safetensors")
    return str(folder)


def assert_close(actual, expected, tolerance=1e-4):
    expected = expected.detach().numpy()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("name", "size"), [("alexnet", 224), ("resnet18", 65), ("resnet50", 64)])
def test_torchvision_layout(name, size, tmp_path):
    reference = perturb(getattr(torch_networks, name)()).eval()
    x = images(2, size, size)
    assert_close(embed(name, save(reference, tmp_path), x), reference(channels_first(x)))


def test_resnet_in_transformers_layout(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512]
    )
    reference = perturb(transformers.ResNetForImageClassification(config)).eval()
    reference.save_pretrained(tmp_path)
    x = images(2, 64, 48)
    expected = reference.resnet(channels_first(x)).pooler_output.flatten(1)
    assert_close(embed("resnet18", str(tmp_path), x), expected)


def test_dinov2_on_an_oblong_image(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    reference = perturb(transformers.Dinov2Model(config)).eval()
    reference.embeddings.position_embeddings.data.normal_()  # large enough for errors to show
    reference.save_pretrained(tmp_path)
    x = images(2, 56, 300)
    assert_close(embed("dinov2", str(tmp_path), x), reference(channels_first(x)).pooler_output)


def test_fine_tuning_gradient_reaches_the_stem(tmp_path):
    reference = perturb(torch_networks.resnet18())
    variables = load_weights("resnet18", save(reference, tmp_path))
    network, x = Stages(BACKBONES["resnet18"].stages()), images(4, 64, 64)

    def loss(params):
        y, _ = network.apply(variables | {"params": params}, x, True, mutable="batch_stats")
        return (y**2).sum()

    gradient = jax.jit(jax.grad(loss))(variables["params"])["stem"]["unit1"]["conv"]["kernel"]
    reference(channels_first(x)).square().sum().backward()
    # Loose, because a rounding error can switch a ReLU.
    assert_close(gradient, reference.conv1.weight.grad.permute(2, 3, 1, 0), tolerance=2e-2)


@pytest.mark.pretrained
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained_resnet(name):
    state = load_file(locate(BACKBONES[name].default_weights))
    reference = getattr(torch_networks, name)().eval()
    reference.load_state_dict({k: v for k, v in state.items() if not k.startswith("fc.")})
    x = images(1, 224, 224)
    assert_close(embed(name, None, x), reference(channels_first(x)))


@pytest.mark.pretrained
def test_pretrained_dinov2():
    transformers = pytest.importorskip("transformers")
    reference = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    x = images(1, 224, 224)
    assert_close(embed("dinov2", None, x), reference(channels_first(x)).pooler_output)
