"""The methods that learn from the target's own predictions, and their combination with others."""

import chex
import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxda.errors import InputError
from jaxda.methods import BNM, LDC, MCC, SHOT, WDGRL, AdaBN, SelfTraining, SourceOnly, combine
from jaxda.models.layers import Layers
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.losses import reference
from tests.methods.support import KEY, blobs, changed, init, random_variables, run
from tests.methods.test_objectives import PROGRESS, TARGET, context_for

BATCH = blobs()


def test_shot_labels_rows_by_their_cluster_not_their_prediction():
    clusters = np.array([0, 0, 0, 1, 1, 1])
    logits = 2 * np.eye(3)[[0, 0, 1, 1, 1, 1]]
    target = Layers({"features": np.eye(3)[clusters] + 0.01, "logits": logits})
    method = SHOT(momentum=0.0)
    context = context_for(method, target=target)
    loss = method.adaptation_loss(context._replace(variables=method.remember(context)))
    p = special.softmax(logits, axis=1)
    information = stats.entropy(p.mean(axis=0)) - stats.entropy(p, axis=1).mean()
    expected = 0.3 * reference.cross_entropy(logits, clusters) - information
    assert loss == pytest.approx(expected, rel=1e-4)


def test_self_training_teaches_the_masked_copy_and_not_the_original():
    copy, method = TARGET["features"], SelfTraining(threshold=0.7)
    context = context_for(method, variables={"memory": {"bias": np.zeros((1, 3))}})

    def loss(logits):
        target = Layers({"logits": logits, "perturbed/logits": copy})
        return method.adaptation_loss(context._replace(target=target))

    value, gradient = jax.jit(jax.value_and_grad(loss))(TARGET["logits"])
    labels = special.softmax(2 * TARGET["logits"], axis=1)
    kept = labels.max(axis=1) >= 0.7
    assert 0 < kept.sum() < len(kept)
    each = -(labels * special.log_softmax(copy, axis=1)).sum(axis=1)
    assert value == pytest.approx(2 * PROGRESS * np.mean(each * kept), rel=1e-4)
    assert not gradient.any()


def test_self_training_favours_the_classes_that_get_too_few_labels():
    method, target = SelfTraining(), Layers({"logits": 9 * np.eye(3)[[0, 0, 0, 0, 1, 1]]})
    context = context_for(method, target=target, variables={"memory": {"bias": np.zeros((1, 3))}})
    np.testing.assert_allclose(
        method.remember(context)["memory"]["bias"], [[-0.1, 0, 0.1]], 0, 1e-5
    )


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        return nn.Dense(3, name="head")(nn.BatchNorm(not train, momentum=0.5, name="norm")(x))


def test_adabn_undoes_an_offset_and_changes_no_weight():
    batch = BATCH._replace(target=BATCH.source + 10)
    first = Trainer(Normalised(), SourceOnly(), Optimizer(0.05))
    source, _ = run(first, init(first, KEY, batch, 40), batch, 40)
    second = first.replace(method=AdaBN())
    start = init(second, KEY, batch, 40, source.model.network)
    end, _ = run(second, start, batch, 40)
    assert all("target_stats" in path for path in changed(start.model, end.model))
    expected = first.predict(source, batch.source, "source")
    np.testing.assert_allclose(second.predict(end, batch.target), expected, atol=0.01)
    np.testing.assert_array_equal(second.predict(end, batch.source, "source"), expected)


def test_a_combined_loss_is_the_sum_of_its_parts():
    parts = WDGRL(weight=0.5), MCC(weight=2.0), BNM(weight=3.0)
    context = context_for(parts[0])
    extras = sum(part.weight * part.adaptation_loss(context) for part in parts[1:])
    expected = float(parts[0].loss(context)[0] + extras)
    assert combine(*parts).loss(context)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("main", [WDGRL(), LDC()], ids=["wdgrl", "ldc"])
def test_an_added_loss_matters_by_its_weight_and_trains_what_the_main_method_does(main):
    module = Stages(mlp([6], 3))
    variables = random_variables(module, BATCH.source)

    def trained(method):
        trainer = Trainer(module, method, Optimizer(0.05, name="sgd"))
        end, _ = run(trainer, init(trainer, KEY, BATCH, 5, variables), BATCH, 5)
        return jax.jit(Trainer.predict)(trainer, end, BATCH.target), end.model.network

    alone, idle, active = map(trained, [main, *(combine(main, MCC(weight=w)) for w in (0.0, 5.0))])
    chex.assert_trees_all_close(alone, idle, atol=1e-5)
    assert np.abs(active[0] - alone[0]).max() > 1e-3
    assert changed(variables, active[1]) == changed(variables, alone[1])


def test_a_method_with_an_adversary_cannot_be_added():
    with pytest.raises(InputError, match="make it the main one"):
        combine(MCC(), WDGRL())
