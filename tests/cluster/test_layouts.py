"""One device, four devices and two processes train the same model."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tests.cluster.support import TWO_PROCESSES, ended, running
from tests.project import Project

pytestmark = pytest.mark.slow

# Adam would turn a gradient that is only rounding into a whole step.
COMMON = ["train.optimizer=sgd", "train.schedule=constant", "train.batch_size=16"]
CASES = {
    "wdgrl": [
        *("method.name=wdgrl", "model.dropout=0.2"),
        *("method.weight=1", "method.critic_learning_rate=1e-4"),  # the critic has Adam
    ],
    "mmd": ["method.name=mmd"],
    "coral": ["method.name=coral", "method.weight=1"],
    "ldc": ["method.name=ldc", "pretrain.steps=10", "pretrain.optimizer=sgd"],
    "images": [
        *("method.name=ddc", "model.name=lenet", "model.hidden=[]", "train.steps=3"),
        *("train.learning_rate=1e-3", "data.source=../photos.npz", "data.target=../photos.npz"),
    ],
}
LAYOUTS = {"one": ([], 1), "four": ([], 4), "two": (TWO_PROCESSES, 1)}
DEVICES = {"one": 1, "four": 4, "two": 2}


class Runs(Project):
    def on(self, layout, runs):
        launcher, devices = LAYOUTS[layout]
        commands = [
            ["train", *map(str, self.arguments(name, *COMMON, *settings))]
            for name, settings in runs.items()
        ]
        worker = [sys.executable, Path(__file__).with_name("worker.py"), json.dumps(commands)]
        with running([*launcher, *worker], JAX_NUM_CPU_DEVICES=str(devices)) as job:
            status, output = ended(job)
        assert status == 0, output
        return output

    def arrays(self, name):
        files = sorted(self.weights(name).items())
        return [x for _, raw in files for _, x in sorted(safetensors.numpy.load(raw).items())]

    def assert_agree(self, name, reference):
        for ours, theirs in zip(self.arrays(name), self.arrays(reference), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-5)
        for ours, theirs in zip(self.log(name), self.log(reference), strict=True):
            assert ours.keys() == theirs.keys()
            for key in ours.keys() - {"phase", "seconds"}:
                assert ours[key] == pytest.approx(theirs[key], rel=1e-3, abs=1e-5), key


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each case on each layout, and one run that is handed from each layout to the next."""
    runs = Runs(tmp_path_factory.mktemp("layouts"), cli=None)
    photos = np.random.default_rng(0).integers(0, 256, (40, 28, 28, 3), np.uint8)
    runs.save("photos", photos, np.arange(40) % 2)
    for layout, steps in zip(LAYOUTS, (10, 20, 40), strict=True):
        cases = {
            f"{layout}-{name}": [x.replace("..", str(runs.folder)) for x in settings]
            for name, settings in CASES.items()
        }
        handed = {"handed": [*CASES["wdgrl"], f"train.steps={steps}"]}
        runs.output = runs.on(layout, cases | handed)
    return runs


@pytest.mark.parametrize("layout", ["four", "two"])
@pytest.mark.parametrize("case", CASES)
def test_layouts_agree_to_rounding(runs, layout, case):
    assert runs.results(f"{layout}-{case}")["devices"] == DEVICES[layout]
    runs.assert_agree(f"{layout}-{case}", f"one-{case}")


def test_the_methods_differ_by_more_than_rounding(runs):
    with pytest.raises(AssertionError):
        runs.assert_agree("one-mmd", "one-coral")


def test_a_checkpoint_resumes_on_another_layout(runs):
    assert runs.output.count("Resuming from step 20") == 1
    runs.assert_agree("handed", "one-wdgrl")


@pytest.mark.parametrize("process", [0, 1])
def test_a_process_reads_half_of_each_streamed_batch(runs, process):
    assert runs.output.count(f"process {process} read 8 images") == 2 * 3  # domains × steps
