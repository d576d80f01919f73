"""Where a step's time goes on the CPU, by XLA's own trace: python -m benchmarks.speed.profile"""

import collections
import re
import tempfile
from pathlib import Path

import jax

from benchmarks.harness import print_table
from benchmarks.speed import amazon, images
from benchmarks.speed.steps import Steps, Training
from jaxda.cli import process
from jaxda.methods import SourceOnly

_INSTRUCTION = re.compile(r"%(\S+) = \(?(\w+\[[\d,]*\]).*?(?:op_name=\"([^\"]*)\".*)?$", re.M)
_CONTAINERS = "while", "conditional", "call"  # their time is that of the operations in them


def show(title: str, training: Training, calls: int) -> None:
    steps = Steps(training)
    steps.first()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            steps.run(calls)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    known = {
        name: (origin.rpartition("/")[2] or name, shape)
        for name, shape, origin in _INSTRUCTION.findall(steps.compiled.as_text())
        if not name.startswith(_CONTAINERS)
    }
    spent = collections.Counter[tuple[str, str]]()
    for line in (line for plane in trace.planes for line in plane.lines):
        for event in (event for event in line.events if event.name in known):
            spent[known[event.name]] += event.duration_ns / calls / 1e6
    rows = [[*kind, f"{ms:.2f}"] for kind, ms in spent.most_common(12)]
    total = ["all operations", "", f"{spent.total():.2f}"]
    print_table(title, ["Operation", "Result", "ms a step"], [*rows, total])


def main() -> None:
    process.set_up()
    process.set_up_jax()
    show("WDGRL on Amazon", amazon.training(), calls=100)
    show("LeNet, batch 256", images.training("lenet", SourceOnly(), 256), calls=10)


if __name__ == "__main__":
    main()
