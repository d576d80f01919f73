"""Decodes and transfers the coming batches while the device takes a step."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from jaxda.methods.base import Batch


class Prefetch:
    """`read(step)`, begun `depth` steps early, up to `end`. An error is raised at its own step."""

    def __init__(self, read: Callable[[int], Batch], depth: int, end: int) -> None:
        self._read, self._depth, self._end = read, depth, end
        self._thread = ThreadPoolExecutor(1)
        self._begun: dict[int, Future[Batch]] = {}

    def __call__(self, step: int) -> Batch:
        self._begun = {
            coming: self._begun.get(coming) or self._thread.submit(self._read, coming)
            for coming in range(step, min(step + self._depth + 1, self._end))
        }
        return self._begun.pop(step).result()
