"""Times the contestants of one case in turns, so that a change in load falls on all of them."""

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.speed.hardware import Floor, Work, floor
from benchmarks.speed.runner import Outputs, Runner, Unavailable

_SLOW_CALL, _LONG_CALL = 2.0, 5.0  # seconds


class Entry(NamedTuple):
    """A contestant.

    Attributes:
        variant: tells apart two ways of using one peer.
        other_work: how its work differs from jaxda's, in which case results are not compared.
    """

    peer: str
    build: Callable[[], Runner]
    variant: str = ""
    other_work: str = ""


class Target(NamedTuple):
    """A ratio over the fastest variant of the peers `over`, or else a limit in seconds or bytes."""

    ratio: float | None = None
    over: tuple[str, ...] = ("PyTorch",)
    seconds: float | None = None
    memory: float | None = None


class Case(NamedTuple):
    """One piece of work. Its first entry is jaxda's.

    Attributes:
        work: the phases that no contestant can avoid.
        rows: places it on a curve.
        tolerance: the relative error that a peer's results may have.
    """

    name: str
    entries: Sequence[Entry]
    work: Sequence[Work] = ()
    target: Target | None = None
    rows: int | None = None
    tolerance: float = 2e-3

    @property
    def title(self) -> str:
        return self.name if self.rows is None else f"{self.name}, {self.rows:,} rows a side"


@dataclasses.dataclass
class Result:
    """One contestant's figures. `turns` holds seconds a call, and `gap` is a relative error."""

    peer: str
    variant: str
    other_work: str
    absent: str = ""
    turns: list[float] = dataclasses.field(default_factory=list)
    seconds: float | None = None
    compile_seconds: float | None = None
    peak_bytes: int | None = None
    gap: float | None = None
    agrees: bool | None = None

    @property
    def name(self) -> str:
        return f"{self.peer}, {self.variant}" if self.variant else self.peer


class Outcome(NamedTuple):
    case: Case
    results: list[Result]
    floor: Floor | None


class _Started(NamedTuple):
    runner: Runner
    result: Result
    outputs: Outputs
    seconds: float


def hold(case: Case, rounds: int, turn_seconds: float) -> Outcome:
    results = [Result(entry.peer, entry.variant, entry.other_work) for entry in case.entries]
    with contextlib.ExitStack() as stack:
        ours = _start(case.entries[0], results[0], stack)
        field = [ours]
        for entry, result in zip(case.entries[1:], results[1:], strict=True):
            with _excused(result):
                field.append(_start(entry, result, stack))
        for peer in field[1:]:
            _compare(ours.outputs, peer.outputs, peer.result, case.tolerance)
        _take_turns(field, rounds, turn_seconds)
    return Outcome(case, results, floor(case.work) if case.work else None)


def _start(entry: Entry, result: Result, stack: contextlib.ExitStack) -> _Started:
    runner = stack.enter_context(contextlib.closing(entry.build()))
    started = time.perf_counter()
    outputs = runner.first()
    return _Started(runner, result, outputs, time.perf_counter() - started)


@contextlib.contextmanager
def _excused(result: Result) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        result.absent = f"{error.name} is not installed"
    except Unavailable as error:
        result.absent = str(error)
    except Exception as error:  # such as a missing C++ compiler, which must not cost the whole run
        result.absent = f"failed: {type(error).__name__}: {str(error).strip()[:200]!r}"


def _compare(ours: Outputs, theirs: Outputs, result: Result, tolerance: float) -> None:
    if result.other_work or not theirs:
        return
    gaps = {
        name: float(np.linalg.norm(ours[name] - array) / np.linalg.norm(ours[name]))
        for name, array in theirs.items()
    }
    # Adam turns a gradient that is only rounding into a whole step.
    result.agrees = all(gap < tolerance * (10 if "update" in x else 1) for x, gap in gaps.items())
    result.gap = float(np.max([*gaps.values()]))


def _take_turns(field: list[_Started], rounds: int, turn_seconds: float) -> None:
    schedule = []
    for runner, result, _, _ in field:
        seconds, result.peak_bytes = runner.time_and_memory()
        if seconds > _LONG_CALL:
            result.turns.append(seconds)
            schedule.append((runner, result, 1, runner.long_turns - 1))
        else:
            schedule.append((runner, result, *_calibrate(runner, seconds, rounds, turn_seconds)))
    for index in range(rounds):
        for runner, result, calls, turns in schedule:
            if index < turns:
                time.sleep(0.03)  # the last contestant's threads spin for a while
                result.turns.append(runner.time(calls) / calls)
    for runner, result, _, first_seconds in field:
        result.seconds = statistics.median(result.turns)
        result.compile_seconds = runner.compile_seconds
        if result.compile_seconds is None:
            result.compile_seconds = max(first_seconds - runner.first_calls * result.seconds, 0)


def _calibrate(runner: Runner, seconds: float, rounds: int, turn_seconds: float) -> tuple[int, int]:
    """The calls that fill a turn, and the turns to take, which are fewer if one call is long."""
    if seconds > turn_seconds:
        return 1, rounds if seconds < _SLOW_CALL else min(rounds, 3)
    calls = math.ceil(turn_seconds / seconds / 4)
    return math.ceil(turn_seconds * calls / runner.time(calls)), rounds
