"""JAN and DeepJDOT with their defaults, beside source-only."""

import numpy as np

from benchmarks import amazon
from benchmarks.harness import between, print_table, task_name, trial

METHODS = "source_only", "jan", "deepjdot"
SEEDS = range(3)
# The defaults were chosen without the last two.
AMAZON = ("books", "electronics"), ("dvd", "kitchen"), ("electronics", "books")


def main() -> None:
    methods = [{"method.name": name} for name in METHODS]
    digits = [np.mean([trial("demo", x | {"seed": seed}).last for seed in SEEDS]) for x in methods]
    rows = [["Digits, rotated by 30°", *digits]]
    for task in AMAZON:
        rows.append([f"Amazon {task_name(*task)}", *(amazon.run(*task, x).last for x in methods)])
    # There is little shift to undo here, and the class priors differ.
    photos = between("office_caltech", "dslr", "webcam")
    rows.append(
        ["Office-Caltech D→W", *(trial("office_caltech", photos | x).last for x in methods)]
    )
    print_table("At the last step", ["", *METHODS], rows)


if __name__ == "__main__":
    main()
