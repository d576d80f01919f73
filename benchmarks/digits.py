"""Table 2 of the LDC paper, and WDGRL on MNIST → USPS. One seed, and the last step."""

from typing import Any

import numpy as np

import jaxda
from benchmarks.harness import Trial, own_methods, print_table, trial
from jaxda.data.read import read

Settings = dict[str, Any]

# By source network, the changes to the adaptation's configs.
BUDGETS: dict[str, Settings] = {"mnist_source": {}, "svhn_source": {"train.steps": 700}}
CORRECTED: dict[str, Settings] = {
    "mnist_source": {},
    "svhn_source": {"method.layers": ["pixels", "conv1", "conv2", "conv3", "logits"]},
}
# The source's config, the target, and the paper's figures.
TASKS = {
    "MNIST→MNIST-M": ("mnist_source", "mnist_m", "49.0 / 84.8 / 81.0"),
    "SVHN→MNIST": ("svhn_source", "mnist", "65.6 / 89.5 / 73.5"),
    "SVHN→MNIST-M": ("svhn_source", "mnist_m", "49.7 / 71.4 / 54.9"),
}
USPS: dict[str, Settings] = {
    "source_only": {"method.name": "source_only"},
    "wdgrl": {},
    "wdgrl + self_training": {"method.plus": "self_training"},
}


def continuing(source: Trial, target: str) -> Settings:
    return {
        "model.from": str(source.folder),
        "data.target": f"{target}:train",
        "data.test": f"{target}:test",
    }


def row(name: str, own: dict[str, Settings]) -> list[Any]:
    config, target, published = TASKS[name]
    source = trial(config, {}, keep_model=True)
    task = continuing(source, target) | BUDGETS[config]
    return [
        name,
        unadapted(source, f"{target}:test"),
        trial("ldc_digits", task | CORRECTED[config]).last,
        trial("revgrad_digits", task).last,
        *(trial("revgrad_digits", task | method).last for method in own.values()),
        published,
    ]


def unadapted(source: Trial, entry: str) -> float:
    return 100 * float(np.mean(jaxda.load(source.folder).predict(entry) == read(entry).labels))


def main() -> None:
    own = own_methods(__doc__)
    header = ["", "Source only", "LDC", "RevGrad", *own, "Published"]
    print_table("From the same source network", header, [row(name, own) for name in TASKS])

    taught = trial("mean_teacher_digits", continuing(trial("svhn_source", {}, True), "mnist"))
    print_table("From that network too", ["", "mean_teacher"], [["SVHN→MNIST", taught.last]])

    usps = [trial("mnist_usps", method).last for method in (USPS | own).values()]
    print_table("WDGRL", ["", *USPS, *own, "Published"], [["MNIST→USPS", *usps, "89.8 / 97.0"]])


if __name__ == "__main__":
    main()
