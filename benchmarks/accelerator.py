"""Every check and benchmark that needs an accelerator, in one file. It downloads nothing.

Each part has a process and a time limit of its own, and the file is rewritten after each.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import accelerator_parts as parts
from benchmarks.cache import ROOT, RUNS

#: With the seconds that each may take. They add up to under ten minutes.
PARTS: dict[str, tuple[Callable[[Path, bool], dict[str, Any]], int]] = {
    "devices": (parts.devices, 20),
    "agreement": (parts.agreement, 120),
    "resuming": (parts.resuming, 60),
    "bfloat16": (parts.bfloat16, 60),
    "steps": (parts.steps, 70),
    "sweep": (parts.sweep, 120),
    "fine_tuning": (parts.fine_tuning, 110),
    "overlap": (parts.overlap, 30),
}


def attempt(name: str, small: bool) -> dict[str, Any]:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "benchmarks.accelerator", name, "--inside", scratch]
        try:
            subprocess.run(
                [*command, *["--small"] * small],
                cwd=ROOT,
                capture_output=True,
                check=True,
                timeout=PARTS[name][1],
            )
            found = json.loads(Path(scratch, "found.json").read_bytes())
        except subprocess.SubprocessError as error:
            said = (getattr(error, "stderr", None) or b"").decode(errors="replace")
            found = {"passed": False, "error": f"{type(error).__name__}: {said[-1000:]}"}
    return found | {"seconds": round(time.perf_counter() - started, 1)}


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
