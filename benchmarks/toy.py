"""The WDGRL authors' toy problem, whose domains lie far apart. Every method gets the same data."""

from benchmarks.entries import Entries, cell
from benchmarks.harness import method_settings, print_table, trial

METHODS = {
    "source_only": {"method.name": "source_only"},
    "mmd": method_settings("mmd", weight=1.0, class_weighted=False),
    "dann": method_settings("dann", weight=1.0, ramp=False, discriminator_steps=0),
    "wdgrl": {},
}


def main() -> None:
    entries = Entries.parse(__doc__, METHODS)
    rows, seeds = [], entries.seeds(5)
    for name, method in entries.among(METHODS).items():
        found = [trial("toy", method | {"seed": seed}).last for seed in seeds]
        rows.append([name, *found, cell(found)])
    print_table("Last step", ["", *(f"Seed {seed}" for seed in seeds), "Mean"], rows)


if __name__ == "__main__":
    main()
