"""Times jaxda's losses, steps and commands beside its peers' and the hardware's floor."""

import argparse
import contextlib
import dataclasses
import json
import os
import platform
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

from benchmarks.speed import (
    amazon,
    commands,
    encoders,
    hardware,
    images,
    kernels,
    methods,
    plot,
    tables,
    waits,
)
from benchmarks.speed.contest import Case, Outcome, hold
from benchmarks.speed.setting import set_up
from jaxda.errors import InputError

_FOLDER = Path(__file__).parents[2] / "runs" / "benchmarks" / "speed"
_PEERS = "PyTorch", "torch.compile", "ott-jax", "skada", "adapt"
_SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[Case]]] = {
    "kernels": lambda options: kernels.cases(options.quick),
    "methods": lambda options: methods.cases(options.quick, options.adapt_python),
    "amazon": lambda options: amazon.cases(options.adapt_python),
    "images": lambda options: images.cases(options.quick),
    "encoders": lambda options: iter(()) if options.quick else encoders.cases(),
    "waits": lambda options: iter(()) if options.quick else waits.cases(),
    "commands": lambda options: commands.cases(options.quick),
    "memory": lambda options: commands.memory_cases(options.quick),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="+", choices=_SECTIONS, default=list(_SECTIONS))
    add("--match", default="", metavar="REGEX", help="only the cases with this in their title")
    add("--without", nargs="+", choices=_PEERS, default=[], help="peers to leave out")
    add("--quick", action="store_true", help="a few small cases, one turn, no torch.compile")
    add("--rounds", type=int, default=7, help="timed turns for each contestant")
    add("--adapt-python", type=os.path.abspath, metavar="FILE", help="an interpreter with adapt")
    add("--output", type=Path, metavar="DIR", help="by default, runs/benchmarks/speed")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.quick:
        options.rounds, options.without = 1, [*options.without, "torch.compile"]
    options.output = options.output or (_FOLDER / "quick" if options.quick else _FOLDER)
    return options


def run_section(name: str, options: argparse.Namespace) -> Iterator[Outcome]:
    for case in _SECTIONS[name](options):
        if not re.search(options.match, case.title, re.IGNORECASE):
            continue
        started = time.perf_counter()
        left_out = tuple(options.without)
        entries = [entry for entry in case.entries if not entry.peer.startswith(left_out)]
        outcome = hold(
            case._replace(entries=entries), options.rounds, 0.03 if options.quick else 0.1
        )
        times = (f"{x.name} {tables.duration(x.seconds) or x.absent}" for x in outcome.results)
        spent = time.perf_counter() - started
        print(f"[{spent:3.0f} s] {case.title}: {'; '.join(times)}", file=sys.stderr)
        yield outcome


def describe(seconds: float) -> dict[str, str]:
    versions = [f"Python {platform.python_version()}"]
    for package in "jax", "flax", "optax", "torch", "transformers", "ott-jax", "skada":
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    flops, traffic = hardware.peak_flops() / 1e9, hardware.bytes_per_second(1 << 28) / 1e9
    return {
        "Command": f"`{shlex.join(['python', '-m', 'benchmarks.speed', *sys.argv[1:]])}`",
        "Duration": f"{seconds:.0f} s",
        "Hardware": hardware.describe(),
        "Measured peaks": f"{flops:,.0f} GFLOP/s in float32, {traffic:,.0f} GB/s to main memory",
        "Software": ", ".join(versions),
    }


def write(folder: Path, setting: dict[str, str], sections: tables.Sections) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cases = [
        {
            "section": name,
            "case": case.title,
            "rows": case.rows,
            "work": [phase._asdict() for phase in case.work],
            "floor": floor and floor._asdict(),
            "target": case.target and case.target._asdict(),
            "results": [dataclasses.asdict(result) for result in results],
        }
        for name, outcomes in sections.items()
        for case, results, floor in outcomes
    ]
    (folder / "results.json").write_text(json.dumps({"setting": setting, "cases": cases}, indent=1))
    text = tables.markdown(setting, sections)
    (folder / "results.md").write_text(text, encoding="utf-8")
    outcomes = [outcome for outcomes in sections.values() for outcome in outcomes]
    plot.draw(outcomes, setting["Hardware"], folder / "results.png")
    print(text)


def main() -> None:
    options, started = parse(), time.perf_counter()
    sections: tables.Sections = {}
    notes = {}
    with tempfile.TemporaryDirectory() as scratch:
        set_up(scratch)
        try:
            for name in options.sections:
                try:
                    for outcome in run_section(name, options):
                        sections.setdefault(name, []).append(outcome)
                except InputError as error:  # its data has not been fetched
                    notes[f"Section {name} left out"] = str(error)
                    print(error, file=sys.stderr)
        finally:  # a failure or Ctrl-C keeps what was measured before it
            if sections:
                write(options.output, describe(time.perf_counter() - started) | notes, sections)
    results = [x for outcomes in sections.values() for outcome in outcomes for x in outcome.results]
    if not results:
        raise SystemExit("No case was run.")
    if any(result.agrees is False or result.absent.startswith("failed") for result in results):
        raise SystemExit("A peer failed, or disagrees with jaxda: see the Check column.")


if __name__ == "__main__":
    main()
