"""The WDGRL authors' toy problem, whose domains lie far apart. Every method gets the same data."""

from benchmarks.harness import own_methods, print_table, spread, trial

SEEDS = range(5)
METHODS = {
    "source_only": {"method.name": "source_only"},
    **{name: {"method.name": name, "method.weight": 1.0} for name in ("mmd", "dann")},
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
