"""What a run makes of a wrapped network, and of one that can't adapt."""

import numpy as np
import pytest

import jaxda
from jaxda import migrate
from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Custom, Member
from tests.methods.support import blobs, random_variables
from tests.training.test_own_networks import Wrapper

DATA = blobs(rows=60)


def test_what_was_stored_of_a_wrapped_network_keeps_its_features():
    stored = {"data": {}, "model": {"name": "a.py:Net"}, "train": {}, "method": {"name": "ldc"}}
    assert migrate.config(stored)["model"]["unwrap"] is False
    architecture = Custom.model_validate({"kind": "custom", "name": "a.py:Net", "options": {}})
    variables = random_variables(Wrapper(), DATA.source)
    member = Member(architecture, 3, Scaler(), variables, custom_module=Wrapper())
    np.testing.assert_array_equal(member.layer("features", DATA.source, "source"), DATA.source / 2)


@pytest.mark.slow
def test_a_new_run_adapts_inside_it():
    classifier = jaxda.DomainAdaptiveClassifier("ddc", Wrapper(), steps=2)
    classifier.fit(DATA.source, DATA.labels, X_target=DATA.target)
    assert classifier.transform(DATA.target).shape == (60, 5)
    assert isinstance(classifier.predictor_.module(), Wrapper)


def test_a_run_that_could_adapt_nothing_is_refused():
    classifier = jaxda.DomainAdaptiveClassifier("ddc", steps=2, config={"model.hidden": []})
    with pytest.raises(jaxda.InputError, match="DDC can reach no parameter"):
        classifier.fit(DATA.source, DATA.labels, X_target=DATA.target)
