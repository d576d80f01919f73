"""Every check and benchmark that needs an accelerator, in one file. It downloads nothing.

Each part has a process and a time limit of its own, and the file is rewritten after each.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.accelerator import core, runs
from benchmarks.cache import ROOT, RUNS

#: With the seconds that each may take. They add up to 500.
PARTS: dict[str, tuple[Callable[[Path, bool], dict[str, Any]], int]] = {
    "devices": (core.devices, 15),
    "agreement": (core.agreement, 90),
    "kernels": (core.kernels, 65),
    "steps": (core.steps, 35),
    "resuming": (runs.resuming, 65),
    "bfloat16": (runs.bfloat16, 35),
    "sweep": (runs.sweep, 90),
    "fine_tuning": (runs.fine_tuning, 85),
    "overlap": (runs.overlap, 20),
}


def attempt(name: str, small: bool) -> dict[str, Any]:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "benchmarks.accelerator", name, "--inside", scratch]
        log = Path(scratch, "log")
        try:
            run_group([*command, *["--small"] * small], log, seconds=PARTS[name][1])
            found = json.loads(Path(scratch, "found.json").read_bytes())
        except subprocess.SubprocessError as error:
            said = log.read_text(errors="replace")
            found = {"passed": False, "error": f"{type(error).__name__}: {said[-1000:]}"}
    return found | {"seconds": round(time.perf_counter() - started, 1)}


def run_group(command: list[str], log: Path, seconds: float) -> None:
    """No process that it starts outlives it, since one would keep the device from the next part."""
    with log.open("wb") as output:
        job = subprocess.Popen(
            command, cwd=ROOT, stdout=output, stderr=output, start_new_session=True
        )
    try:
        if status := job.wait(seconds):
            raise subprocess.CalledProcessError(status, command)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
        job.wait()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accelerator", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default, all: {', '.join(PARTS)}")
    parser.add_argument("--output", type=Path, default=RUNS / "accelerator.json")
    parser.add_argument("--small", action="store_true", help="sizes for a rehearsal on the CPU")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if options.inside:
        found = PARTS[options.parts[0]][0](options.inside, options.small)
        (options.inside / "found.json").write_text(json.dumps(found))
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends the running part
    results: dict[str, Any] = {}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for name in options.parts or PARTS:
        results[name] = attempt(name, options.small) | {"small": options.small}
        options.output.write_text(json.dumps(results, indent=1))
        print(name, json.dumps(results[name]), flush=True)
    if failed := [name for name, found in results.items() if found.get("passed") is False]:
        raise SystemExit(f"These failed: {', '.join(failed)}. See {options.output}")


if __name__ == "__main__":
    main()
