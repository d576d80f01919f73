"""A method has one set of defaults, whatever the way in, the network or the data."""

import dataclasses

import numpy as np
import pytest

from jaxda import DomainAdaptiveClassifier, Trainer
from jaxda.config.methods import LEARNERS, build_method
from jaxda.config.request import Request
from jaxda.errors import InputError
from jaxda.estimator.parameters import to_settings
from jaxda.methods import CORAL, LDC, MCC, METHODS, WDGRL, combine
from jaxda.models.network import MODELS, Network
from jaxda.problem.profile import Profile
from tests.methods.support import blobs

CLASSES = METHODS | LEARNERS
DATA = {"source": "a.npz", "target": "b.npz"}
PROFILE = Profile(kind="vectors", rows=100, classes=3, commonest=0.4)


def by_each_way_in(name, model="mlp", **keys):
    """The methods that a config, `adapt` and the estimator build."""
    dotted = {f"method.{key}": value for key, value in keys.items()}
    overrides = [f"method.name={name}", f"model.name={model}"]
    overrides += [f"{key}={str(value).lower()}" for key, value in dotted.items()]
    estimator = DomainAdaptiveClassifier(name, model, config=dotted)
    written = {"data": DATA, "model": {"name": model}, "method": {"name": name, **keys}}
    configs = [
        Request(written).resolve(),
        Request.to_adapt(["a.npz"], "b.npz", None, overrides).resolve(PROFILE),
        Request(to_settings(**estimator.get_params(deep=False)), chooses=True).resolve(PROFILE),
    ]
    return [build_method(config.method) for config in configs]


@pytest.mark.parametrize("name", CLASSES)
def test_a_name_means_its_class(name):
    for model in MODELS:
        assert by_each_way_in(name, model) == 3 * [CLASSES[name]()], model


@pytest.mark.parametrize("name", METHODS)
def test_setting_one_key_changes_that_key_alone(name):
    default = METHODS[name]()
    for key, value in dataclasses.asdict(default).items():
        if isinstance(value, bool):
            other = not value
        elif isinstance(value, int):
            other = value + 1
        elif isinstance(value, float):
            other = value / 2
        else:
            continue
        for written in (value, other):
            expected = dataclasses.replace(default, **{key: written})
            assert by_each_way_in(name, **{key: written}) == 3 * [expected], key


def test_an_extra_method_has_its_classs_defaults():
    for method in by_each_way_in("wdgrl", plus="coral"):
        assert (method.main, method.extras) == (WDGRL(), (CORAL(),))


@pytest.mark.parametrize(
    ("network", "layers"),
    [
        ("lenet", ("conv2", "fc3", "fc4", "logits")),
        ("svhnnet", ("conv3", "fc4", "fc5", "logits")),
        ("convnet", ("features", "logits")),
        ("alexnet", ("features", "logits")),
        ("mlp", ("features", "logits")),
    ],
)
def test_ldcs_layers_follow_the_network_unless_they_are_named(network, layers):
    module = Network(name=network).build(3)
    assert Trainer(module, LDC()).method == LDC(layers=layers)
    assert Trainer(module, combine(LDC(), MCC())).method == combine(LDC(layers=layers), MCC())
    assert Trainer(module, LDC(layers=("logits",))).method.layers == ("logits",)


def test_an_object_and_its_name_train_the_same_model():
    source, labels, target, _ = blobs(30)
    by_name, by_object = (
        DomainAdaptiveClassifier(method, steps=10, config={"model.hidden": [4]})
        .fit(source, labels, X_target=target)
        .predict_proba(target)
        for method in ("wdgrl", WDGRL())
    )
    np.testing.assert_array_equal(by_name, by_object)


@pytest.mark.parametrize("weight", [3, 5000, 1e6, np.float32(1000)])
def test_coral_refuses_a_weight_that_is_meant_for_the_papers_loss(weight):
    with pytest.raises(InputError, match="set relative to false"):
        CORAL(weight=weight)
    assert CORAL(weight=weight, relative=False).weight == weight


def test_an_old_coral_config_stops_with_the_step_that_makes_it_run(project):
    old = "method.name=coral", "method.weight=5000"
    status, _, errors = project.attempt("run", *old)
    assert status == 2 and "job.toml: CORAL's weight is 5000" in errors
    step = "method.relative=false", "method.mean_weight=0", "method.class_weighted=false"
    config = Request.from_file(project.config, [*old, *step]).resolve()
    papers = CORAL(5000, relative=False, mean_weight=0.0, class_weighted=False)
    assert build_method(config.method) == papers


def test_dann_as_an_extra_stops_with_the_step_that_makes_it_run():
    with pytest.raises(InputError, match="set its discriminator_steps to 0"):
        build_method({"name": "mmd", "plus": "dann"})
    method = build_method({"name": "mmd", "plus": {"dann": {"discriminator_steps": 0}}})
    assert method.extras[0].adversary_steps == 0
