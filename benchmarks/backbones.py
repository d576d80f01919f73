"""`auto` on Office-31 with larger frozen backbones, beside fine-tuned records. One seed."""

import numpy as np

from benchmarks.harness import between, print_table, task_name, trial
from benchmarks.office31 import CROP, TASKS

BACKBONES = {
    "timm/resnet50.tv_in1k": {
        "model.name": "resnet50",
        "model.weights": "timm/resnet50.tv_in1k",
        **CROP,
    },
    "facebook/dinov2-base": {"model.name": "dinov2_base", "train.precision": "bfloat16"},
}
SCORES = {"baseline": "baseline_target_accuracy", "auto": "target_accuracy"}


def main() -> None:
    rows = []
    for name, backbone in BACKBONES.items():
        settings = backbone | {"method.name": "auto"}
        runs = [trial("office31", between("office31", *task) | settings) for task in TASKS]
        for model, key in SCORES.items():
            found = [100 * run.results[key] for run in runs]
            rows.append([name, model, *found, float(np.mean(found))])
    print_table("Accuracy", ["", "", *(task_name(*task) for task in TASKS), "Mean"], rows)


if __name__ == "__main__":
    main()
