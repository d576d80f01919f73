import jax
import numpy as np
import pytest

from jaxda.config.request import resolve
from jaxda.errors import InputError
from jaxda.methods import DAN
from jaxda.methods.source_only import HeadOnly
from jaxda.models.network import Network
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.methods.support import KEY, Batch, changed, init, random_variables, run

DATA = {"data": {"source": "a", "target": "b"}}


def first_update(optimizer, gradient, progress):
    weights = {"w": np.full((1, 2), 10.0)}
    descent = optimizer.build({"w": "extractor"}, progress)
    gradients = optimizer.clipped({"w": np.float32([gradient])})
    return descent.update(gradients, descent.init(weights), weights)[0]["w"][0]


@pytest.mark.parametrize(
    ("optimizer", "progress", "expected"),
    [
        (Optimizer(1.0, name="sgd", warmup=0.2), 0.05, [-0.75, -1]),
        (Optimizer(1.0, name="sgd", warmup=0.2), 0.5, [-3, -4]),
        (Optimizer(1.0, name="sgd", clip=1.0), 0.0, [-0.6, -0.8]),
        (Optimizer(0.1, name="adamw", weight_decay=0.5), 0.0, [-0.1 - 0.5] * 2),
    ],
)
def test_warm_up_clipping_and_decoupled_decay(optimizer, progress, expected):
    np.testing.assert_allclose(first_update(optimizer, [3, 4], progress), expected, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "moving"), [(DAN(), {"layer4", "logits"}), (HeadOnly(), {"logits"})]
)
def test_only_the_chosen_stages_move_and_no_statistics(method, moving):
    network = Network(name="resnet18", finetune=True, finetune_from="layer4", fixed_statistics=True)
    images = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    trainer, batch = Trainer(network.build(2), method), Batch(images, np.arange(4) % 2, images)
    variables = random_variables(trainer.module, images)
    variables["params"] = jax.tree.map(lambda x: x / 20, variables["params"])
    start = jax.device_get(init(trainer, KEY, batch, 2, variables))
    moved = changed(start.model.network, run(trainer, start, batch, 1)[0].model.network)
    assert {tuple(path.split("/")[:2]) for path in moved} == {("params", x) for x in moving}


def test_fine_tuning_trains_the_head_first_unless_told_not_to():
    model = {"name": "resnet18", "finetune": True}
    config = resolve(DATA | {"model": model})
    assert config.pretrain and config.model.fixed_statistics and config.train.warmup
    assert not resolve(DATA | {"model": model | {"head_first": False}}).pretrain
    assert not resolve(DATA | {"model": model, "method": {"adabn": True}}).model.fixed_statistics


def test_a_wrong_stage_is_named():
    with pytest.raises(InputError, match="did you mean 'layer4'"):
        Network(name="resnet18", finetune=True, finetune_from="layer_4").build(2)
