"""The time and peak memory of `jaxda adapt` and `jaxda predict` on large synthetic inputs.

Run cases are kept, so running it again goes on from where it stopped. It needs Linux or
macOS, and 1.5 GB of disk for a million rows.
"""

import argparse
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.cache import RUNS, measured

# On Linux a child's peak memory starts from its parent's, so this process must stay small.
_CHUNK_ROWS = 10_000
_ENTRIES_PER_ROW = 50
_DOMAINS = ("source", "target")


@dataclasses.dataclass(frozen=True)
class Case:
    """A source and a target, each of this size. The format is `csv` or `svmlight`."""

    format: str
    rows: int
    columns: int


def write_table(path: Path, case: Case, shifted: bool) -> None:
    """Two Gaussian classes. The target is shifted in every other column."""
    direction = np.random.default_rng(0).normal(size=case.columns) * 3 / np.sqrt(case.columns)
    shift = 0.5 * shifted * (np.arange(case.columns) % 2)
    with path.open("wb") as file:
        for random, labels in _chunks(case, shifted):
            x = (
                random.normal(size=(len(labels), case.columns))
                + np.outer(labels, direction)
                + shift
            )
            columns = {f"x{at}": column for at, column in enumerate(x.round(4).T)}
            options = pyarrow.csv.WriteOptions(include_header=file.tell() == 0)
            pyarrow.csv.write_csv(pa.table(columns | {"label": labels}), file, options)


def write_sparse(path: Path, case: Case, shifted: bool) -> None:
    """Word counts. A row has a word from each of 50 bands, and the first bands tell its class."""
    band = case.columns // _ENTRIES_PER_ROW
    with path.open("w") as file:
        for random, labels in _chunks(case, shifted):
            shape = len(labels), _ENTRIES_PER_ROW
            words = random.integers(band, size=shape)
            telling = random.random((len(labels), 5)) < 0.7
            words[:, :5] = (words[:, :5] % 10 * 2 + (telling == labels[:, None])) % band
            words += band * np.arange(_ENTRIES_PER_ROW)
            counts = 1 + random.poisson(0.5 + shifted, shape)
            for label, row, values in zip(labels, words.tolist(), counts.tolist(), strict=True):
                print(label, *map("{}:{}".format, row, values), file=file)


def _chunks(case: Case, shifted: bool) -> Iterator[tuple[np.random.Generator, np.ndarray]]:
    random = np.random.default_rng(1 + shifted)
    for start in range(0, case.rows, _CHUNK_ROWS):
        yield random, random.integers(2, size=min(_CHUNK_ROWS, case.rows - start))


def measure(*arguments: str | Path) -> dict[str, float]:
    """Runs a jaxda command as a user would: with no tuned allocator, and nothing precompiled."""
    tuned = ("MALLOC_", "JAX_COMPILATION_CACHE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(tuned)}
    command = [sys.executable, "-m", "jaxda", *arguments]
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"jaxda {arguments[0]} ended with status {child.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": time.perf_counter() - started, "gigabytes": peak / 1e9}


def run(case: Case, overrides: Sequence[str], root: Path) -> dict[str, Any]:
    folder = (
        root
        / f"{case.format}-{case.rows}x{case.columns}-{zlib.crc32(repr(overrides).encode()):08x}"
    )
    record = folder.with_suffix(".json")
    if not record.exists():
        # A run that resumed from a checkpoint would look faster than it is.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        figures = _measure_case(case, overrides, folder)
        record.write_text(json.dumps(dataclasses.asdict(case) | figures, indent=2))
        shutil.rmtree(folder)
    return json.loads(record.read_text())


def _measure_case(case: Case, overrides: Sequence[str], folder: Path) -> dict[str, Any]:
    source, target = (folder / f"{domain}.{case.format}" for domain in _DOMAINS)
    write = write_table if case.format == "csv" else write_sparse
    write(source, case, shifted=False)
    write(target, case, shifted=True)
    flags = [f"--set={override}" for override in ("method.name=wdgrl", *overrides)]
    flags += ["--label=label"] * (case.format == "csv")
    adapt = measure("adapt", source, target, "--workdir", folder / "run", *flags)
    predict = measure("predict", folder / "run", target, "--output", folder / "predictions.csv")
    results = json.loads((folder / "run" / "results.json").read_text())
    return {"adapt": adapt, "predict": predict, "results": results}


def _row(record: dict[str, Any]) -> list[str]:
    costs = [record[command] for command in ("adapt", "predict")]
    return [
        f"{record['format']}, {record['rows']:,} × {record['columns']:,}",
        f"{record['results']['steps']:,}",
        *(cell for x in costs for cell in (f"{x['seconds']:.0f}", f"{x['gigabytes']:.2f}")),
        f"{record['results']['target_accuracy']:.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, nargs="*", default=[100_000, 1_000_000], help="of each table")
    add("--columns", type=int, default=100, help="of the tables")
    add("--sparse-rows", type=int, nargs="*", default=[100_000], help="of each sparse matrix")
    add("--sparse-columns", type=int, default=100_000, help="of the sparse matrices")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to jaxda adapt")
    add("--workdir", type=Path, default=RUNS / "scale")
    flags = parser.parse_args()
    if flags.sparse_columns < 2 * _ENTRIES_PER_ROW:
        parser.error(f"--sparse-columns must be at least {2 * _ENTRIES_PER_ROW}")
    cases = [Case("csv", rows, flags.columns) for rows in flags.rows]
    cases += [Case("svmlight", rows, flags.sparse_columns) for rows in flags.sparse_rows]
    records = [run(case, flags.set, flags.workdir / measured().name) for case in cases]

    from benchmarks.harness import print_table  # only now, since JAX comes with it

    print_table(
        f"Wall time and peak resident memory, on {os.cpu_count()} cores",
        ["Each domain", "Steps", "adapt, s", "adapt, GB", "predict, s", "predict, GB", "Accuracy"],
        map(_row, records),
    )


if __name__ == "__main__":
    main()
