"""Times `jaxda adapt` on six tables of about 3,000 rows, with its report and an empty cache.

    python -m benchmarks.first_run [--against CHECKOUT] [--rounds 3]

Run it on an idle machine. The checkouts take turns, with this interpreter and its libraries.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import print_table
from jaxda.data.benchmarks.catalogue import data_root

#: Two to seven classes and a quantity, and from 6 to 98 columns, of numbers and of categories.
TABLES = {
    "adult_income": ("private", "self_employed", "classification"),
    "bike_sharing": ("warm_2011", "warm_2012", "regression"),
    "claim_fraud": ("y1994", "y1995", "classification"),
    "electricity": ("y1996_h2", "y1997_h1", "classification"),
    "forest_cover": ("comanche_peak", "rawah", "classification"),
    "wifi_floor": ("phone_13", "phone_14", "classification"),
}
#: A user has set none of these, and an installation has its bytecode.
_SETTINGS = ("JAX_", "XLA_", "OMP_", "GOMP_", "OPENBLAS_", "PYTHONDONTWRITEBYTECODE")


class Seconds(NamedTuple):
    wall: float
    cpu: float


def adapt(checkout: Path, table: str) -> Seconds:
    *domains, task = TABLES[table]
    files = [str(data_root() / "shifts" / table / f"{domain}.csv.gz") for domain in domains]
    command = [sys.executable, "-m", "jaxda", "adapt", *files, "--label=label"]
    command.append(f"--set=data.task={task}")
    environment = {name: x for name, x in os.environ.items() if not name.startswith(_SETTINGS)}
    with tempfile.TemporaryDirectory() as scratch:
        environment |= {"PYTHONPATH": str(checkout), "JAXDA_CACHE": str(Path(scratch, "cache"))}
        before = _clocks()
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        spent = Seconds(*(_clocks() - before))
    if done.returncode:
        raise RuntimeError(f"{checkout} failed on {table}:\n{done.stderr}")
    return spent


def _clocks() -> np.ndarray:
    used = os.times()
    return np.array([time.perf_counter(), used.children_user + used.children_system])


def medians(checkouts: list[Path], table: str, rounds: int) -> list[Seconds]:
    turns = [[adapt(checkout, table) for checkout in checkouts] for _ in range(rounds)]
    return [Seconds(*each) for each in np.median(turns, axis=0)]


def _row(name: str, own: Seconds, other: Seconds | None = None) -> list[object]:
    if other is None:
        return [name, *own]
    return [name, *own, *other, f"{other.wall / own.wall:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="the root of another version's checkout")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the median of these")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()

    checkouts, header = [Path(__file__).parents[1]], ["Table", "Seconds", "CPU"]
    if options.against:
        if not (options.against / "jaxda").is_dir():
            parser.error(f"{options.against} is no checkout of jaxda")
        checkouts.append(options.against.resolve())
        header += ["The other's seconds", "CPU", "Times as fast"]
    for checkout in checkouts:
        compileall.compile_dir(checkout / "jaxda", quiet=1)
    found = {table: medians(checkouts, table, options.rounds) for table in options.only}
    found["Mean"] = [Seconds(*each) for each in np.mean([*found.values()], axis=0)]
    rows = [_row(name, *seconds) for name, seconds in found.items()]
    print_table("`jaxda adapt` with an empty cache", header, rows)


if __name__ == "__main__":
    main()
