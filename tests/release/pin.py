"""Stores what this version offers and writes, for the tests of every later one.

    python -m tests.release.pin

It makes a folder named after the version. Once that version is released, never edit the folder.
"""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from sklearn.datasets import dump_svmlight_file

import jaxda
from tests.release import interface

ROWS = 24
TABLES = {"source": "source.csv", "target": "target.csv", "label": "kind", "id": "ticket"}
SPARSE = {"source": "source.svmlight", "target": "target.svmlight", "preprocess": ["idf", "l2"]}
IMAGES = {"source": "source.npz", "target": "target.npz"}
TRAIN = {"steps": 30, "batch_size": 8, "learning_rate": 0.03, "log_every": 10}
SMALL = {"hidden": [3]}

RUNS = {
    "wdgrl": {
        "data": TABLES | {"preprocess": ["standardize_per_domain"]},
        "model": SMALL,
        "method": {"name": "wdgrl", "weight": 0.1, "critic_width": 2, "plus": ["mcc"]},
        "train": TRAIN,
    },
    "ldc": {
        "data": TABLES,
        "model": SMALL,
        "method": {"name": "ldc"},
        "pretrain": TRAIN | {"checkpoint_every": 0},
        "train": TRAIN | {"optimizer": "nesterov", "checkpoint_every": 1000},
    },
    "auto": {
        "data": {"source": "even.npz", "target": "skewed.npz"},
        "model": {"hidden": [8], "dropout": 0.0},
        "method": {"name": "auto"},
        "train": TRAIN | {"steps": 100, "batch_size": 32, "log_every": 100, "checkpoint_every": 0},
    },
    "tca": {"data": SPARSE, "method": {"name": "tca", "dimensions": 2}},
    "images": {
        "data": IMAGES,
        "model": {"name": "../tiny.py:Tiny", "image_size": 4},
        "method": {"name": "dann", "adabn": True},
        "train": TRAIN | {"checkpoint_every": 0, "augment": {"flip": True}},
    },
}


def write_data(domain, shift):
    random = np.random.default_rng(shift)
    classes = np.arange(ROWS) % 3
    x = 2 * np.eye(3)[classes] + random.normal(0.4 * shift, 0.7, (ROWS, 3))
    table = pd.DataFrame(x.round(2), columns=["a", "b", "c"]).assign(
        ticket=[f"{domain[0]}{row}" for row in range(ROWS)],
        town=random.choice(["Oslo", "Lima", "Köln"], ROWS),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=ROWS), "D"),
        kind=np.array(["cat", "dog", "007"])[classes],
    )
    table.loc[2, "a"] = np.nan
    table.to_csv(f"{domain}.csv", index=False)
    dump_svmlight_file(np.maximum(2 * x, 0).round(), classes - 1, f"{domain}.svmlight")
    pixels = 100 + 25 * x[:, None, None, :] + random.normal(0, 5, (ROWS, 5, 6, 3))
    np.savez(f"{domain}.npz", pixels.clip(0, 255).astype(np.uint8), classes)


def write_clusters(name, counts, turn):
    """With these, `auto` delivers several members and a bias for the target's class shares."""
    classes = np.repeat(np.arange(3), counts)
    angles = 2 * np.pi * classes / 3 + turn
    x = np.random.default_rng(0).normal(3 * np.c_[np.cos(angles), np.sin(angles)], 0.6)
    np.savez(f"{name}.npz", x.astype(np.float32), classes)


def train(name, *settings, config=None):
    command = ["train", "--config", f"{config or name}.toml", "--workdir", name]
    command += [word for setting in settings for word in ("--set", setting)]
    subprocess.run([sys.executable, "-m", "jaxda", *command], check=True)


def write_runs():
    for name, config in RUNS.items():
        Path(f"{name}.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
        train(name)
    shutil.rmtree("auto/candidates")

    # A second correction for the same network, kept on its own.
    train("other", "model.from=ldc", "train.steps=10", config="ldc")
    shutil.move("other/model/correction.safetensors", "other.safetensors")
    shutil.move("other/predictions.csv", "other.csv")
    shutil.rmtree("other")


def forget_this_machine():
    here = Path.cwd()
    for path in (*here.glob("*/config.toml"), *here.rglob("*.json"), *here.rglob("*.txt")):
        text = path.read_text(encoding="utf-8").replace(f"{here}/", "../")
        path.write_text(text.replace(f"{here.parent}/", "../../"), encoding="utf-8")
    for path in here.glob("*/.lock"):
        path.unlink()


def main():
    folder = Path(__file__).resolve().parent / jaxda.__version__
    folder.mkdir()
    with contextlib.chdir(folder):
        parts = ("config", "networks", "commands", "python")
        listing = tomli_w.dumps({part: getattr(interface, part)() for part in parts})
        Path("interface.toml").write_text(listing, encoding="utf-8")
        write_data("source", 0)
        write_data("target", 1)
        write_clusters("even", [50, 50, 50], 0)
        write_clusters("skewed", [75, 50, 25], 0.5)
        write_runs()
        forget_this_machine()


if __name__ == "__main__":
    main()
