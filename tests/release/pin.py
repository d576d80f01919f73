"""Stores what this version offers and writes, for the tests of every later one.

    python -m tests.release.pin

It makes folders named after the version. Once that version is released, never edit them.
"""

import shutil
from pathlib import Path

import pandas as pd

from tests.models import bert_folder
from tests.release import interface, pin_data, pin_pickles, pin_stopped
from tests.release.pinning import command, new_folder, write_toml

TABLES = {"source": "source.csv", "target": "target.csv", "label": "kind", "id": "ticket"}
SPARSE = {"source": "source.svmlight", "target": "target.svmlight", "preprocess": ["idf", "l2"]}
IMAGES = {"source": "source.npz", "target": "target.npz"}
SIGNALS = {"source": "source-signals.npz", "target": "target-signals.npz"}
CLUSTERS = {"source": "even.npz", "target": "skewed.npz"}
TRAIN = {"steps": 30, "batch_size": 8, "learning_rate": 0.03, "log_every": 10}
UNSAVED = TRAIN | {"checkpoint_every": 0}
SMALL = {"hidden": [3]}
TINY = {"name": "../tiny.py:Tiny", "image_size": 4}


def orders(*used, label="kind", **keys):
    columns = "mass", "remark", "guess", "weight", "kind", "price"
    columns += "customer_id", "placed", "late", "bill", "quote"
    ignored = [name for name in columns if name not in (*used, label)]
    return {"source": "may.csv", "target": "july.csv", "label": label, "ignore": ignored} | keys


def auto(data, model=(), **method):
    return {
        "data": data,
        "model": {"hidden": [8], "dropout": 0.0, **dict(model)},
        "method": {"name": "auto", **method},
        "train": UNSAVED | {"steps": 100, "batch_size": 32, "log_every": 100},
    }


def network(name, train=TRAIN, **method):
    return {"data": TABLES, "model": SMALL, "method": {"name": name, **method}, "train": train}


RUNS = {
    "wdgrl": network("wdgrl", weight=0.1, critic_width=2, plus=["mcc"])
    | {"data": TABLES | {"preprocess": ["standardize_per_domain"]}},
    "ldc": network("ldc", TRAIN | {"optimizer": "nesterov"}) | {"pretrain": UNSAVED},
    "dann": network("dann", discriminator_width=2),
    "mdd": network("mdd", rival_width=2),
    "mean_teacher": network("mean_teacher", TRAIN | {"optimizer": "adamw", "warmup": 0.1}),
    "wide_ldc": network("ldc", min_width=4, layers=["logits"]) | {"pretrain": UNSAVED},
    "jan": network("jan"),
    "deepjdot": network("deepjdot"),
    "nnx": network("wdgrl", critic_width=2)
    | {"data": CLUSTERS, "model": {"name": "../tiny_nnx.py:Tiny"}},
    "auto": auto(CLUSTERS),
    "prevalence": auto(orders(prevalence={"ant": 0.5})),
    "clusters": {"data": CLUSTERS, "method": {"name": "clusters"}},
    "tca": {"data": SPARSE, "method": {"name": "tca", "dimensions": 2}},
    "linear": {"data": SPARSE, "method": {"name": "linear", "penalty": 0.01}},
    "boosted_trees": {
        "data": TABLES,
        "method": {"name": "boosted_trees", "rounds": 5, "leaf_rows": 2},
    },
    "extra_trees": {
        "data": TABLES | {"preprocess": ["quantiles_per_domain"]},
        "method": {"name": "extra_trees", "trees": 5},
    },
    "images": {
        "data": IMAGES,
        "model": TINY,
        "method": {"name": "dann", "adabn": True},
        "train": UNSAVED | {"augment": {"flip": True}},
    },
    "deep_images": network("source_only", UNSAVED)
    | {"data": {"source": "source-deep.npz", "target": "target-deep.npz"}, "model": TINY},
    "signals": network("source_only", UNSAVED) | {"data": SIGNALS, "model": {"name": "signalnet"}},
    "summary": {
        "data": SIGNALS | {"preprocess": ["summarize", "standardize"]},
        "method": {"name": "linear"},
    },
    "text": auto(orders("remark", text=["remark"]), {"text_encoder": "bert"}),
    "words": {
        "data": orders("remark", text=["remark"]),
        "model": {"text_encoder": "counts"},
        "method": {"name": "linear"},
    },
    "scores": auto(orders("guess", scores=["guess"]), costs={"ant": 20.0}),
    "sources": auto(orders("mass", "weight", weight="weight", source=["may.csv", "june.csv"])),
    "quantity": auto(orders("mass", label="price", task="regression")),
    "log_scale": auto(orders("placed", label="bill", task="regression")),
    "quotes": auto(orders("quote", label="bill", task="regression", scores=["quote"])),
    "widths": auto({"source": "amounts-0.npz", "target": "amounts-1.npz", "task": "regression"}),
    "rare": auto(orders("customer_id", "placed", label="late")),
    "threshold": auto(orders(label="late", group="customer_id"), threshold={"yes": 0.2}),
}


def train(name, *settings, config=None):
    flags = [f"--set={setting}" for setting in settings]
    command("train", "--config", f"{config or name}.toml", "--workdir", name, *flags)


def refine(run, label):
    """With half of the rows, so that a later version can go on. Three are of a new class."""
    sheet = pd.read_csv(f"{run}/to_label.csv").head(24)
    sheet[label] = pd.read_csv("july.csv")[label][sheet["id"]].to_numpy()
    if label == "kind":
        sheet.loc[sheet["x"].nlargest(3).index, label] = "dog"
    sheet.to_csv("filled.csv", index=False)
    command("refine", run, "filled.csv", "--workdir", f"{run}-refined")
    Path("filled.csv").unlink()


def write_data():
    pin_data.write_domain("source", 0)
    pin_data.write_domain("target", 1)
    pin_data.write_clusters("even", [50, 50, 50], 0)
    pin_data.write_clusters("skewed", [75, 50, 25], 0.5)
    for seed in range(2):
        pin_data.write_amounts(f"amounts-{seed}", seed)
    for seed, month in enumerate(("may", "june", "july")):
        pin_data.write_orders(month, seed)
    pd.read_csv("july.csv").assign(x=0).to_csv("august.csv", index=False)
    bert_folder.write(Path("bert"), [*pin_data.FILLER, *sum(pin_data.WORDS, [])])  # noqa: RUF017


def write_runs():
    for name, config in RUNS.items():
        write_toml(name, config)
        train(name)
    refine("sources", "kind")
    refine("quantity", "price")
    refine("log_scale", "bill")
    refine("rare", "late")
    for run in "sources", "quantity":
        command("check", f"{run}-refined", "august.csv", "--workdir", f"{run}-refined/check")

    for run in "rare", "log_scale", "images":
        module = ["--module", TINY["name"]] * (run == "images")
        command("export", run, "--output", f"{run}/export/model.onnx", *module)
        for model in Path(run).glob("export/*.onnx"):  # jaxda never opens it
            model.unlink()

    # A second correction for the same network, kept on its own.
    train("other", "model.from=ldc", "train.steps=10", config="ldc")
    shutil.move("other/model/correction.safetensors", "other.safetensors")
    shutil.move("other/predictions.csv", "other.csv")

    # `pin_stopped` keeps candidates, and the pages are made again from the rest.
    for folder in "other", *Path().glob("*/candidates"):
        shutil.rmtree(folder)
    for page in Path().rglob("report.html"):
        page.unlink()


def main():
    with new_folder():
        parts = ("config", "networks", "commands", "python")
        write_toml("interface", {part: getattr(interface, part)() for part in parts})
        write_data()
        write_runs()
        pin_pickles.write()
    pin_stopped.auto()
    pin_stopped.sweep()


if __name__ == "__main__":
    main()
