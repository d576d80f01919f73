"""The rule that judges a data set owes nothing to that set's labels."""

import numpy as np

from benchmarks.fit_auto import Fitter
from benchmarks.tasks import Task
from benchmarks.trials import Trial
from tests.auto.test_judgement import EVEN, World


def trial(name, offset, spoil=False):
    world = World(EVEN, gap=3, offset=np.array([offset, 0, 0, 0]))
    noisy = world.unmoved + np.random.default_rng(0).normal(size=world.unmoved.shape)
    evidence = world.evidence(one=world.bayes(world.unmoved), other=world.bayes(noisy))
    truth = np.roll(world.truth, spoil)
    return Trial(Task(name, name, {"data.source": f"{name}:x"}), evidence, evidence.target, truth)


def test_a_left_out_sets_labels_change_no_constant():
    others = [trial("a", 1), trial("b", 2), trial("c", 3)]
    sound, spoiled = (Fitter([*others, trial("d", 2.5, spoil)]) for spoil in (False, True))
    assert sound.fit(without="d") == spoiled.fit(without="d")
    assert sound.fit() != spoiled.fit()
