import chex
import pytest

from jaxda.methods import DDC, LDC, SourceOnly
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from jaxda.training import prefix
from jaxda.training.optimizer import Optimizer
from jaxda.training.prefix import cache_prefix
from jaxda.training.trainer import Trainer
from tests.methods.support import KEY, blobs, init, random_variables, run

POOL = blobs()
STAGES = mlp([7, 6, 5], 3, dropout=0.3)
TRAINED, FROZEN = Stages(STAGES), Stages(STAGES, frozen=("hidden1", "hidden2"))
VARIABLES = random_variables(TRAINED, POOL.source)


@pytest.mark.parametrize(
    ("module", "method", "first", "width"),
    [
        (FROZEN, SourceOnly(), "hidden2", 6),
        (FROZEN, DDC(layers=("features", "hidden1")), "hidden1", 7),
        (TRAINED, LDC(), "hidden3", 5),
        (TRAINED, LDC(layers=("hidden2", "logits")), "hidden2", 6),
    ],
)
def test_cuts_before_the_first_stage_that_trains_or_is_read(module, method, first, width):
    pool = POOL if method.uses_target else POOL._replace(target=None)
    trainer, cached = cache_prefix(Trainer(module, method), VARIABLES, pool, visits=13)
    assert (trainer.module.names[0], cached.source.shape) == (first, (12, width))
    assert (cached.target is None) == (pool.target is None)


@pytest.mark.parametrize(
    ("module", "visits", "room"),
    [(TRAINED, 100, 1 << 20), (FROZEN, 12, 1 << 20), (FROZEN, 100, 24 * 6 * 4 - 1)],
    ids=["nothing frozen", "no row recurs", "too large"],
)
def test_leaves_things_alone(module, visits, room, monkeypatch):
    monkeypatch.setattr(prefix, "CACHE_BYTES", room)
    trainer, pool = cache_prefix(Trainer(module, DDC()), VARIABLES, POOL, visits)
    assert trainer.module is module and pool is POOL


def test_training_behind_a_frozen_prefix_is_unchanged_dropout_included():
    whole = Trainer(FROZEN, DDC(), Optimizer(0.05, name="sgd"))
    rest, cached = cache_prefix(whole, VARIABLES, POOL, visits=100)
    start = init(rest, KEY, cached, 3, VARIABLES)
    assert rest.module.names == ("hidden2", "hidden3", "logits")
    chex.assert_trees_all_close(run(rest, start, cached, 3), run(whole, start, POOL, 3), atol=1e-5)
