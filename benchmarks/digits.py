"""Table 2 of the LDC paper, and WDGRL on MNIST → USPS. One seed, and the last step."""

from typing import Any

import numpy as np

import jaxda
from benchmarks.harness import Trial, own_methods, print_table, trial
from jaxda.data.read import read

PLAIN = {
    "model.per_image": False,
    "train.augment.invert": 0,
    "train.augment.zoom": 0,
    "train.augment.shift": 0,
}
SHORT = {"train.steps": 300, "train.batch_size": 64, "train.evaluate_every": 0}
SVHN_LDC = {"method.layers": ["conv3", "fc4", "fc5", "logits"], "train.learning_rate": 3e-3}
# The source's config and changes, the target, the adaptation's changes, and the paper's figures.
TASKS: dict[str, tuple[str, dict[str, Any], str, dict[str, Any], str]] = {
    "MNIST→MNIST-M": ("mnist_source", {}, "mnist_m", {}, "49.0 / 84.8 / 81.0"),
    "SVHN→MNIST": ("svhn_source", {}, "mnist", SHORT, "65.6 / 89.5 / 73.5"),
    "SVHN→MNIST-M": ("svhn_source", {}, "mnist_m", SHORT, "49.7 / 71.4 / 54.9"),
    "MNIST→MNIST-M, plain pixels": ("mnist_source", PLAIN, "mnist_m", SHORT, "49.0 / 84.8 / 81.0"),
}


def row(name: str, own: dict[str, dict[str, Any]]) -> list[Any]:
    config, changes, target, budget, published = TASKS[name]
    source = trial(config, changes, keep_model=True)
    task = {
        "model.from": str(source.folder),
        "data.target": f"{target}:train",
        "data.test": f"{target}:test",
    }
    ldc = task | budget | (SVHN_LDC if config == "svhn_source" else {})
    return [
        name,
        unadapted(source, f"{target}:test"),
        trial("ldc_digits", ldc).last,
        trial("revgrad_digits", task | budget).last,
        *(trial("revgrad_digits", task | budget | method).last for method in own.values()),
        published,
    ]


def unadapted(source: Trial, entry: str) -> float:
    return 100 * float(np.mean(jaxda.load(source.folder).predict(entry) == read(entry).labels))


def main() -> None:
    own = own_methods(__doc__)
    header = ["", "Source only", "LDC", "RevGrad", *own, "Published"]
    print_table("From the same source network", header, [row(name, own) for name in TASKS])
    methods = {name: {"method.name": name} for name in ("source_only", "wdgrl")} | own
    usps = [trial("mnist_usps", method).last for method in methods.values()]
    print_table("WDGRL", ["", *methods, "Published"], [["MNIST→USPS", *usps, "89.8 / 97.0"]])


if __name__ == "__main__":
    main()
