"""Table 1 of the LDC paper, with every method on a frozen ResNet-18 and its default settings."""

import numpy as np

from benchmarks.harness import between, print_table, spread, task_name, trial

TASKS = [
    ("amazon", "webcam"),
    ("dslr", "webcam"),
    ("webcam", "dslr"),
    ("amazon", "dslr"),
    ("dslr", "amazon"),
    ("webcam", "amazon"),
]
SEEDS = (0, 1, 2)
PUBLISHED_MEANS = {
    "source_only": 71.7,
    "ldc": 79.7,
    "tca": 65.8,
    "gfk": 66.7,
    "ddc": 69.3,
    "dann": 74.9,
    "dan": 71.7,
    "rtn": 73.7,
    "wdgrl": "",
}


def main() -> None:
    rows = []
    for method, published in PUBLISHED_MEANS.items():
        accuracy = np.array(
            [
                [
                    trial(
                        "office31",
                        between("office31", *task) | {"method.name": method, "seed": seed},
                    ).last
                    for seed in SEEDS
                ]
                for task in TASKS
            ]
        )
        rows.append([method, *map(spread, accuracy), spread(accuracy.mean(axis=0)), published])
    header = ["", *(task_name(*task) for task in TASKS), "Mean", "Published"]
    print_table("Last step; mean ± deviation over three seeds", header, rows)

    model = trial("office31", {}, keep_model=True).folder / "model"
    for file in sorted(model.glob("*.safetensors")):
        print(f"{file.name}: {file.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
