import json
import sys

import numpy as np

CONFIG = """
[data]
source = "source.npz"
target = "target.npz"

[model]
hidden = [8]

[train]
steps = 40
learning_rate = 0.03
log_every = 10
checkpoint_every = 20
"""


class Project:
    """Two files of blobs with labels 1, 2 and 7, and a config for them."""

    def __init__(self, folder, cli):
        self.folder, self.cli, self.config = folder, cli, folder / "job.toml"
        random = np.random.default_rng(0)
        classes = np.arange(150) % 3
        self.labels = np.array([1, 2, 7])[classes]
        self.source = (4 * np.eye(4)[classes] + random.normal(size=(150, 4))).astype(np.float32)
        self.target = (4 * np.eye(4)[classes] + random.normal(0.5, size=(150, 4))).astype(
            np.float32
        )
        self.save("source", self.source, self.labels)
        self.save("target", self.target, self.labels)
        self.config.write_text(CONFIG)

    def save(self, name, *arrays):
        np.savez(self.folder / f"{name}.npz", *arrays)
        return self.folder / f"{name}.npz"

    def arguments(self, name, *settings):
        overrides = [word for setting in settings for word in ("--set", setting)]
        return ["--config", self.config, "--workdir", self.folder / name, *overrides]

    def command(self, name, *settings):
        return [sys.executable, "-m", "jaxda.train", *map(str, self.arguments(name, *settings))]

    def attempt(self, name, *settings):
        return self.cli("train", *self.arguments(name, *settings))

    def train(self, name, *settings):
        status, _, self.errors = self.attempt(name, *settings)
        assert status == 0, self.errors
        return self.folder / name

    def results(self, name):
        return json.loads((self.folder / name / "results.json").read_text())

    def log(self, name):
        lines = (self.folder / name / "metrics.jsonl").read_text().splitlines()
        return [{**json.loads(line), "seconds": None} for line in lines]

    def weights(self, name):
        files = (self.folder / name / "model").glob("*.safetensors")
        return {f.name: f.read_bytes() for f in files if not f.name.startswith("reference")}
