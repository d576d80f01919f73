"""The WDGRL authors' toy problem, whose domains lie far apart. Every method gets the same data."""

from benchmarks.harness import method_settings, own_methods, print_table, spread, trial

SEEDS = range(5)
METHODS = {
    "source_only": {"method.name": "source_only"},
    "mmd": method_settings("mmd", weight=1.0, class_weighted=False),
    "dann": method_settings("dann", weight=1.0, ramp=False, discriminator_steps=0),
    "wdgrl": {},
}


def main() -> None:
    rows = []
    for name, method in (METHODS | own_methods(__doc__)).items():
        found = [trial("toy", method | {"seed": seed}).last for seed in SEEDS]
        rows.append([name, *found, spread(found)])
    print_table("Last step", ["", *(f"Seed {seed}" for seed in SEEDS), "Mean"], rows)


if __name__ == "__main__":
    main()
