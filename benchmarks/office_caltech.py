"""Office-Caltech: Table 2 of the WDGRL paper, and TCA and GFK on SURF features."""

import itertools

import numpy as np

from benchmarks.entries import Entries, cell
from benchmarks.harness import between, method_settings, print_table, task_name, trial
from jaxda.config.settings import Settings

TASKS = list(itertools.permutations(["amazon", "caltech10", "dslr", "webcam"], 2))
METHODS: dict[str, Settings] = {
    **{name: {"method.name": name} for name in ("source_only", "mmd", "dann", "coral")},
    "wdgrl, the paper's": {"method.class_weighted": False},
    "wdgrl": {},
}
ON_SURF: dict[str, Settings] = {name: {"method.name": name} for name in ("tca", "gfk")}
_MORE = "dan", "rtn", "conditional_mmd", "mdd", "mean_teacher"
ON_DECAF = METHODS | {name: {"method.name": name} for name in _MORE}
ON_DECAF["dann"] = method_settings("dann", ramp=False)


def table(
    title: str,
    entries: Entries,
    *,
    config: str,
    tasks: list[Settings],
    methods: dict[str, Settings],
    published: list[float],
) -> None:
    """`published` are the means of the first methods."""
    found = {
        name: np.array(
            [
                [trial(config, task | own | {"seed": seed}).last for seed in entries.seeds()]
                for task in tasks
            ]
        )
        for name, own in entries.among(methods).items()
    }
    if not found:
        return
    means = {name: accuracies.mean(axis=0) for name, accuracies in found.items()}
    theirs = dict(zip(methods, published, strict=False))
    columns = [name for name in methods | found if name in found or name in theirs]
    rows = []
    for number, task in enumerate(tasks):
        name = task_name(*(task[f"data.{x}"].partition(":")[2] for x in ("source", "target")))
        rows.append([name, *(cell(found[x][number]) if x in found else "" for x in columns)])
    rows.append(["Mean", *(cell(means.get(x), theirs.get(x), 2) for x in columns)])
    print_table(f"{title} (published in brackets)", ["", *columns], rows)


def main() -> None:
    entries = Entries.parse(__doc__, [*ON_SURF, *ON_DECAF])
    table(
        "SURF",
        entries._replace(own={}),
        config="office_caltech_surf",
        tasks=[between("office_caltech_surf", *task) for task in TASKS],
        methods=ON_SURF,
        published=[46.2, 43.1],
    )
    table(
        "ResNet-18 features, last step",
        entries,
        config="office_caltech",
        tasks=[between("office_caltech", *task) for task in TASKS],
        methods=METHODS,
        published=[85.44, 92.03, 87.67, 90.76, 92.74],
    )
    # Layer 6's features are four times the size of those that the settings are for.
    rescaled = {"data.preprocess": ["rescale"]}
    pairs = itertools.permutations(["dslr", "webcam"])
    table(
        "DeCAF layer 6, last step",
        entries,
        config="office_caltech_caffenet",
        tasks=[between("office_caltech_decaf6", *task) | rescaled for task in pairs],
        methods=ON_DECAF,
        published=[97.55, 99.48, 99.48, 98.95, 98.95],
    )


if __name__ == "__main__":
    main()
