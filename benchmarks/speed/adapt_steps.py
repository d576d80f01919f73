"""adapt's training step. TensorFlow gets a process of its own, and may have another interpreter."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.speed.runner import Outputs, Runner, Unavailable
from benchmarks.speed.steps import Training, layers_of
from benchmarks.speed.updates import CHECKED_STEPS

_WORKER = "-m", "benchmarks.speed.adapt_worker"


class AdaptSteps(Runner):
    first_calls = CHECKED_STEPS

    def __init__(self, training: Training, python: str | None) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.worker = subprocess.Popen(
            [python or sys.executable, *_WORKER],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )
        method, pool = training.method, training.pool
        settings = {
            "method": type(method).__name__,
            "weight": method.weight,
            "rate": training.optimizer.learning_rate,
            "layers": layers_of(training.start()),
            "pool": (_dense(pool.source), pool.labels, _dense(pool.target)),
            "rows": training.feed.rows(0, 1000),
        }
        self._send(settings)

    def first(self) -> Outputs:
        return self._send(("first",))

    def time(self, calls: int) -> float:
        return self._send(("time", calls))

    def time_and_memory(self) -> tuple[float, int | None]:
        return self._send(("time_and_memory",))

    def close(self) -> None:
        self.worker.communicate()  # it ends when its input does
        self.log.close()

    def _send(self, message: Any) -> Any:
        assert self.worker.stdin and self.worker.stdout
        try:
            pickle.dump(message, self.worker.stdin)
            self.worker.stdin.flush()
            return pickle.load(self.worker.stdout)
        except (BrokenPipeError, EOFError):
            self.worker.communicate()
            self.log.seek(0)
            cause = self.log.read().decode().strip().rpartition("\n")[2]
        if cause.startswith("ModuleNotFoundError"):
            raise Unavailable("adapt is not installed; see --adapt-python")
        raise RuntimeError(cause)


def _dense(rows: Any) -> Any:
    return rows.toarray() if hasattr(rows, "toarray") else rows
