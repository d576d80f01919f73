"""Accuracy with bfloat16 products, beside float32's with the same seeds."""

import numpy as np

from benchmarks.harness import between, print_table, trial

_REVIEWS = {"data.preprocess": ["log1p"], "train.steps": 1000, "train.evaluate_every": 0}
TASKS = {
    "Amazon reviews, WDGRL": ("amazon", _REVIEWS),
    "Rotated digits, WDGRL": ("demo", {}),
    "Office-31 D→W, LDC, embedded by DINOv2": (
        "office31",
        between("office31", "dslr", "webcam") | {"model.name": "dinov2"},
    ),
}
SEEDS = range(3)


def main() -> None:
    rows = []
    for name, (config, settings) in TASKS.items():
        full, half = (
            [trial(config, settings | {"train.precision": x, "seed": seed}).last for seed in SEEDS]
            for x in ("float32", "bfloat16")
        )
        changes = ", ".join(f"{change:+.1f}" for change in np.subtract(half, full))
        rows.append([name, f"{np.mean(full):.2f}", f"{np.mean(half):.2f}", changes])
    print_table("Last step", ["", "float32", "bfloat16", "Change for each seed"], rows)


if __name__ == "__main__":
    main()
