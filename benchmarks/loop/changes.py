"""Whether a planted fault is named first, and whether `check` cries wolf."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.tasks import Task
from jaxda.data.dataset import Dataset
from jaxda.data.tables.columns import Scaled
from jaxda.monitor import shifts
from jaxda.monitor.periods import Period
from jaxda.monitor.result import Check
from jaxda.monitor.summary import Summary
from jaxda.run.run import Run
from jaxda.run.task import prepare

DRAWS = 4
OF_NUMBERS = {
    "all 0": lambda x, random: x * 0,
    "90% missing": lambda x, random: x.mask(random.random(len(x)) < 0.9),
    "× 1000": lambda x, random: x * 1000,
    "+ 2 deviations": lambda x, random: x + 2 * x.std(),
}
OF_CATEGORIES = {
    "90% missing": OF_NUMBERS["90% missing"],
    "respelled": lambda x, random: "new " + x.astype("str"),
}


def halves(table: Dataset, seed: int) -> list[Dataset]:
    order = np.random.default_rng(seed).permutation(len(table))
    return [table.take(np.sort(rows)) for rows in np.array_split(order, 2)]


def planted(task: Task, run: Run) -> Iterator[tuple[str, str, bool]]:
    """The kind of pair, the fault, and whether its column is first in `shifts`."""
    predictor, data = run.predictor, task.read()
    inputs, importance = predictor.inputs, predictor.reference.importance
    for seed in range(DRAWS):
        random = np.random.default_rng([seed, len(data["target"])])
        pairs = {"halves": halves(data["source"], seed), "real": [data["source"], data["target"]]}
        for kind, (before, after) in pairs.items():
            usual = Summary.from_table(before, predictor.inputs)
            for fault, name, broken in faults(after, inputs.encoder.columns, random):
                found = shifts.compare(
                    usual, Summary.from_table(broken, inputs), inputs, importance
                )
                yield kind, fault, [shift.column for shift in found[:1]] == [name]


def faults(
    table: Dataset,
    columns: Sequence,
    random: np.random.Generator,
    kinds: Sequence[Mapping[str, Callable]] = (OF_NUMBERS, OF_CATEGORIES),
) -> Iterator[tuple[str, str, Dataset]]:
    """Each in a random column, of those where no one value has 80% of the rows."""
    frame: pd.DataFrame = table.inputs
    varied = [
        c for c in columns if frame[c.name].value_counts(dropna=False).max() < 0.8 * len(frame)
    ]
    for spoilers, of_numbers in zip(kinds, (True, False), strict=True):
        names = [column.name for column in varied if isinstance(column, Scaled) == of_numbers]
        for fault, spoil in spoilers.items() if names else ():
            name = str(random.choice(names))
            spoiled = frame.assign(**{name: spoil(frame[name], random)})
            yield fault, name, dataclasses.replace(table, inputs=spoiled)


def false_alarms(task: Task, run: Run) -> Iterator[tuple[bool, bool]]:
    """For random halves of the target: whether `check` names a column, and says to adapt again."""
    predictor = run.predictor
    for seed in range(DRAWS):
        data = task.read()
        data["target"], later = halves(data["target"], seed)
        own = prepare(run.config, data, predictor)
        outputs = predictor.model.probabilities(own.problem.target, "target")
        half = dataclasses.replace(run, task=own, outputs=outputs).with_reference()
        found = _checked(half, dataclasses.replace(later, labels=None))
        yield bool(found.shifts), bool(found.alarms)


def later_files(task: Task, run: Run, others: Sequence[Task]) -> Iterator[list[float]]:
    """On each third domain of the set: the accuracy, `check`'s estimate and range, the run's."""
    own = {task.settings["data.source"], task.settings["data.target"]}
    thirds = {x.settings["data.target"]: x for x in others if x.family == task.family}
    for other in (x for entry, x in thirds.items() if entry not in own):
        found = _checked(run, other.read()["target"])
        estimate, of_run = found.estimates["accuracy"], found.run_estimates["accuracy"]
        yield [found.scores.accuracy, *estimate, of_run.value]


def _checked(run: Run, later: Dataset) -> Check:
    return run.predictor.monitor().check(Period(later.name, later))[0]


def show(
    firsts: Sequence[tuple[str, str, bool]], alarms: Sequence[tuple[bool, bool]], later: Sequence
) -> None:
    found = collections.defaultdict(list)
    for kind, fault, is_first in firsts:
        found[kind, fault].append(is_first)
        found[kind, "Any"].append(is_first)
    rows = [
        [
            fault,
            len(found["real", fault]),
            *(f"{np.mean(found[k, fault]):.0%}" for k in ("halves", "real")),
        ]
        for fault in [*OF_NUMBERS | OF_CATEGORIES, "Any"]
    ]
    header = ["Fault", "Trials", "Between random halves", "On top of a real shift"]
    print_table("A planted fault is ranked first", header, rows)

    truth, estimate, low, high, unchanged = 100 * np.transpose(later)
    named, again = np.sum(alarms, axis=0)
    rows = [
        ["Random halves: a column is named", f"{named} of {len(alarms)}"],
        ["Random halves: `adapt_again`", f"{again} of {len(alarms)}"],
        [
            f"A third domain, {len(later)} times: the estimate's error",
            np.abs(estimate - truth).mean(),
        ],
        ["The same, had the run's estimate been kept", np.abs(unchanged - truth).mean()],
        ["The range holds", f"{np.mean((low <= truth) & (truth <= high)):.0%}"],
        ["Its width", np.mean(high - low)],
    ]
    print_table("jaxda check", ["Measure", "Figure"], rows)
