"""The tasks that `auto` is fitted and judged on."""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import amazon, office31, office_caltech
from benchmarks.harness import between, task_name
from jaxda.config.request import Request
from jaxda.config.settings import from_dotted
from jaxda.data.benchmarks.catalogue import data_root
from jaxda.data.dataset import Dataset
from jaxda.run.read import read_datasets

#: No constant, signal or candidate was chosen with these in view. They are reported on their own.
SET_ASIDE = ("compas", "diabetes_survey", "gesture_phases", "nasa_defects", "nsl_kdd", "twin_gas")
_ONE_STUDY = {"sports_positions": "sports_people"}
_PACS = ("art_painting", "photo", "sketch")
_BACKBONES = ("resnet18", "dinov2")


class Task(NamedTuple):
    """`data_set` is what is left out as a whole, when a rule is fitted to judge this task."""

    family: str
    name: str
    settings: dict[str, Any]
    #: The target's last class is thinned by this factor, and the others by less and less.
    imbalance: float = 1.0
    #: The labels become whether they reach this.
    cut: int | None = None
    #: The source and the target are random halves of one file.
    halved: bool = False
    #: Each of the target's numeric columns is moved and stretched, by about this many deviations.
    drift: float = 0.0
    #: A class that is taken out of the source.
    removed: Any = None

    @property
    def data_set(self) -> str:
        if "/" in self.settings["data.source"].partition(":")[0]:
            folder = Path(self.settings["data.source"]).parent.name
            return _ONE_STUDY.get(folder, folder)
        benchmark = self.settings["data.source"].partition(":")[0]
        # Office-Caltech has photos of Office-31's, and the digits' two sets are one pair.
        return {"office_caltech_surf": "office31", "usps": "mnist"}.get(benchmark, benchmark)

    @property
    def worth(self) -> float:
        """In fitting a rule. Thinned reviews and photos must not outweigh the real ones."""
        return 0.25 if self.family == "unbalanced" else 1.0

    @property
    def request(self) -> Request:
        """Its decisions go by accuracy, unless its settings name another metric."""
        by_accuracy = {"method.metric": self.settings.get("method.metric", "accuracy")}
        return Request(from_dotted(self.settings | {"method.name": "auto"} | by_accuracy))

    def read(self) -> dict[str, Dataset]:
        datasets = read_datasets(self.request.data())
        if self.halved:
            order = np.random.default_rng(0).permutation(len(datasets["source"]))
            halves = zip(datasets.items(), np.array_split(order, 2), strict=True)
            datasets = {role: data.take(rows) for (role, data), rows in halves}
        if self.imbalance != 1:
            for role in {"target", "test"} & datasets.keys():
                datasets[role] = _thinned(datasets[role], self.imbalance)
        if self.removed is not None:
            source = datasets["source"]
            datasets["source"] = source.take(np.flatnonzero(source.labels != self.removed))
        if self.drift:
            datasets["target"] = _drifted(datasets["target"], self.drift)
        if self.cut:
            for role, data in datasets.items():
                datasets[role] = dataclasses.replace(data, labels=np.int64(data.labels >= self.cut))
        return datasets


def tables() -> Iterator[Task]:
    return of_kind("classification")


def of_kind(kind: str) -> Iterator[Task]:
    """Every task of that kind in `shifts/`."""
    for path in sorted(data_root().glob("shifts/*/about.json")):
        about = json.loads(path.read_bytes())
        for pair in about["tasks"] if about["kind"] == kind else ():
            suffix = ".npz" if kind == "signals" else ".csv.gz"
            source, target = (str(path.parent / f"{domain}{suffix}") for domain in pair)
            settings = {"data.source": source, "data.target": target, "data.label": "label"}
            settings |= {"data.task": kind} if kind == "regression" else {}
            yield Task(path.parent.name, "→".join(pair), settings)


def several_sources() -> Iterator[Task]:
    """Of each set with three domains or more, the first two targets, from all its other domains."""
    for family, own in itertools.groupby(tables(), lambda task: task.family):
        for target in [*dict.fromkeys(Path(task.settings["data.target"]) for task in own)][:2]:
            others = [str(x) for x in sorted(target.parent.glob("*.csv.gz")) if x != target]
            settings = {"data.source": others, "data.target": str(target), "data.label": "label"}
            if len(others) > 1:
                yield Task(family, f"others→{target.name.partition('.')[0]}", settings)


def planted() -> Iterator[Task]:
    """Each set's first task, with planted shifts.

    Between halves of its source, only the class shares or only the scales are changed. With over
    two classes, the real target's shares are changed too.
    """
    firsts = {task.family: task for task in reversed([*tables()]) if task.family not in SET_ASIDE}
    sizes = itertools.cycle([(10, 0.5), (1 / 10, 2), (3, 1), (1, 4)])
    for task, (factor, drift) in zip(firsts.values(), sizes, strict=False):
        settings = task.settings | {"data.target": task.settings["data.source"]}
        yield Task("priors", task.family, settings, factor, halved=True)
        yield Task("drift", task.family, settings, halved=True, drift=drift)
        if pd.read_csv(task.settings["data.source"])["label"].nunique() > 2:
            yield Task("thinned", task.family, task.settings, 5)


def reviews(source: str, target: str) -> dict[str, Any]:
    return between("amazon", f"{source}/train", f"{target}/train") | {
        "data.test": f"amazon:{target}/test"
    }


def photos(backbone: str, source: str, target: str) -> dict[str, Any]:
    return between("office31", source, target) | {"model.name": backbone}


def digits(source: str, target: str) -> dict[str, Any]:
    return {
        "data.source": f"{source}:train",
        "data.target": f"{target}:train",
        "data.test": f"{target}:test",
    }


def others() -> Iterator[Task]:
    """Reviews, photos, digits and wines."""
    for pair in amazon.TASKS:
        yield Task("amazon", task_name(*pair), reviews(*pair))
    for backbone, pair in itertools.product(_BACKBONES, office31.TASKS):
        yield Task(backbone, task_name(*pair), photos(backbone, *pair))
    for backbone, pair in itertools.product(_BACKBONES, itertools.permutations(_PACS, 2)):
        source, target = (str(data_root() / "pacs" / style) for style in pair)
        settings = {"data.source": source, "data.target": target, "model.name": backbone}
        yield Task(f"pacs_{backbone}", task_name(*pair), settings)
    for pair in office_caltech.TASKS:
        yield Task("surf", task_name(*pair), between("office_caltech_surf", *pair))
    for pair in itertools.permutations(("red", "white")):
        yield Task("wine", task_name(*pair), between("wine", *pair))
    for pair in itertools.permutations(("mnist", "usps")):
        yield Task("digits", task_name(*pair), digits(*pair))
    unbalanced = [
        ("amazon B→D", reviews("books", "dvd"), 9),
        ("amazon D→K", reviews("dvd", "kitchen"), 1 / 9),
        ("amazon E→K", reviews("electronics", "kitchen"), 4),
        ("amazon K→D", reviews("kitchen", "dvd"), 1 / 4),
        ("resnet18 A→W", photos("resnet18", "amazon", "webcam"), 10),
        ("dinov2 W→A", photos("dinov2", "webcam", "amazon"), 20),
        ("surf C→A", between("office_caltech_surf", "caltech10", "amazon"), 10),
        ("surf A→C", between("office_caltech_surf", "amazon", "caltech10"), 1 / 20),
        ("amazon B→K", reviews("books", "kitchen"), 1 / 6),
        ("amazon K→B", reviews("kitchen", "books"), 3),
        ("dinov2 A→D", photos("dinov2", "amazon", "dslr"), 10),
        ("resnet18 D→A", photos("resnet18", "dslr", "amazon"), 1 / 10),
        ("surf C→W", between("office_caltech_surf", "caltech10", "webcam"), 5),
        ("surf W→A", between("office_caltech_surf", "webcam", "amazon"), 1 / 10),
        ("surf A→W", between("office_caltech_surf", "amazon", "webcam"), 1 / 5),
        ("surf D→C", between("office_caltech_surf", "dslr", "caltech10"), 10),
    ]
    for name, settings, factor in unbalanced:
        yield Task("unbalanced", f"{name} ×{max(factor, 1 / factor):.0f}", settings, factor)
    for pair in itertools.permutations(("red", "white")):
        yield Task("good_wine", task_name(*pair), between("wine", *pair), cut=6)


def _thinned(dataset: Dataset, imbalance: float) -> Dataset:
    assert dataset.labels is not None
    classes, numbers = np.unique(dataset.labels, return_inverse=True)
    kept = imbalance ** -np.linspace(0, 1, len(classes))
    rows = np.flatnonzero(
        np.random.default_rng(0).random(len(numbers)) < (kept / kept.max())[numbers]
    )
    return dataset.take(rows)


def _drifted(table: Dataset, size: float) -> Dataset:
    random, frame = np.random.default_rng(0), table.inputs.copy()
    for name, column in frame.select_dtypes("number").items():
        if column.nunique() > 2:
            offset, stretch = size * random.normal(size=2)
            frame[name] = (
                column + offset * column.std() + (column - column.mean()) * np.expm1(stretch / 4)
            )
    return dataclasses.replace(table, inputs=frame)
