import jax
import numpy as np
import pytest

from jaxda.models import digits
from jaxda.models.stages import Stages


def images(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def from_torch(reference, names):
    """The variables of a torch.nn.Sequential, whose every convolution or linear starts a stage."""
    names, params, stats = iter(names), {}, {}
    for layer in reference:
        state = {key: value.numpy().copy() for key, value in layer.state_dict().items()}
        if "running_mean" in state:
            stage = next(reversed(params))
            params[stage]["norm"] = {"scale": state["weight"], "bias": state["bias"]}
            stats[stage] = {"norm": {"mean": state["running_mean"], "var": state["running_var"]}}
        elif state:
            weight = state.pop("weight")
            if weight.ndim == 4:
                params[next(names)] = {"conv": {"kernel": weight.transpose(2, 3, 1, 0), **state}}
            else:
                params[next(names)] = {"dense": {"kernel": weight.T, **state}}
    return {"params": params, "batch_stats": stats}


@pytest.mark.parametrize(
    ("name", "size", "channels"),
    [("lenet", 28, 3), ("lenet", 31, 1), ("svhnnet", 16, 3), ("convnet", 28, 1)],
)
def test_outputs_equal_pytorch(name, size, channels):
    torch = pytest.importorskip("torch")
    from tests.models import torch_networks

    torch.manual_seed(0)
    x = images(8, size, size, channels)
    reference = getattr(torch_networks, name)(channels)
    reference(torch_networks.channels_first(x))  # sizes the lazy layer
    network = Stages(getattr(digits, name)())
    variables = from_torch(torch_networks.perturb(reference), network.names)
    apply = jax.jit(network.apply, static_argnames=("train", "mutable"))
    for train in False, True:
        expected = reference.train(train)(torch_networks.channels_first(x)).detach().numpy()
        actual, state = apply(variables, x, train=train, mutable="batch_stats")
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=3e-4 * expected.max())
    # PyTorch's running variance is the unbiased one, so only the means are comparable.
    for stage, stats in from_torch(reference, network.names)["batch_stats"].items():
        mean = state["batch_stats"][stage]["norm"]["mean"]
        np.testing.assert_allclose(mean, stats["norm"]["mean"], atol=1e-5)


def test_convnet_starts_as_the_wdgrl_authors_did():
    init = jax.jit(Stages(digits.convnet()).init)
    layer = init(jax.random.key(0), images(1, 8, 8, 1))["params"]["conv2"]["conv"]
    deviation = np.sqrt(2 / (5 * 5 * 32))
    assert np.abs(layer["kernel"]).max() == pytest.approx(2 * deviation, rel=0.01)
    np.testing.assert_allclose(layer["bias"], 0.1)
