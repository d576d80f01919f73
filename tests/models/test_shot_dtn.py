import jax
import numpy as np
import pytest

from jaxda.models.architectures import Network


def reference():
    from torch import nn

    from tests.models.torch_networks import FlattenChannelsLast

    def strided(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 5, 2, 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()

    body = [*strided(3, 64), *strided(64, 128), *strided(128, 256)]
    bottleneck = FlattenChannelsLast(), nn.LazyLinear(256, bias=False), nn.BatchNorm1d(256)
    return nn.Sequential(*body, *bottleneck), nn.utils.parametrizations.weight_norm(
        nn.Linear(256, 10)
    )


def test_logits_equal_pytorch():
    torch = pytest.importorskip("torch")
    from tests.models import torch_networks
    from tests.models.test_digits import from_torch

    torch.manual_seed(0)
    images = np.random.default_rng(0).integers(256, size=(4, 16, 16, 3), dtype=np.uint8)
    x = torch_networks.channels_first((images / 127.5 - 1).astype(np.float32))
    body, head = reference()
    body(x)  # sizes the lazy layer
    module = Network(name="shot_dtn").build(10)
    variables = from_torch(torch_networks.perturb(body), module.names[1:])
    scale, direction = (
        head.parametrizations.weight.original0,
        head.parametrizations.weight.original1,
    )
    with torch.no_grad():
        scale.uniform_(1, 2)
        own = {"kernel": direction.T, "scale": scale[:, 0], "bias": head.bias}
        variables["params"]["logits"] = {key: array.numpy() for key, array in own.items()}
        expected = head(body.eval()(x))
    np.testing.assert_allclose(jax.jit(module.apply)(variables, images), expected, atol=1e-3)


def test_dropout_takes_whole_channels():
    module, _ = Network(name="shot_dtn").build(10).split("conv1")
    images = np.random.default_rng(0).integers(256, size=(50, 8, 8, 3), dtype=np.uint8)
    variables = module.init(jax.random.key(0), images)
    rngs = {"dropout": jax.random.key(1)}
    found, _ = module.apply(variables, images, True, rngs=rngs, mutable="batch_stats")
    assert np.mean(~found.any(axis=(1, 2))) == pytest.approx(0.1, abs=0.02)
