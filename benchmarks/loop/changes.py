"""Whether a planted fault is named first, and whether `check` cries wolf."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.tasks import Task
from jaxda.data.dataset import Dataset
from jaxda.data.tables.columns import Scaled
from jaxda.problem.summary import Summary
from jaxda.workflows import survey
from jaxda.workflows.check import check
from jaxda.workflows.read import prepare
from jaxda.workflows.run import Finished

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


def planted(task: Task, run: Finished) -> Iterator[tuple[str, str, bool]]:
    """The kind of pair, the fault, and whether its column is first in `shifts`."""
    predictor, data = run.product.predictor, task.read()
    encoder, nothing = predictor.inputs.encoder, survey.Survey([], None, np.zeros(0))
    for seed in range(DRAWS):
        random = np.random.default_rng([seed, len(data["target"])])
        pairs = {"halves": halves(data["source"], seed), "real": [data["source"], data["target"]]}
        for kind, (before, after) in pairs.items():
            usual = Summary.of_table(before, predictor.inputs)
            for fault, name, broken in _faults(after, encoder.columns, random):
                summaries, importance = (
                    (usual, Summary.of_table(broken, predictor.inputs)),
                    predictor.reference.importance,
                )
                found = survey.compare(nothing, predictor, summaries, importance, ("a", "b"), None)
                yield kind, fault, [shift.column for shift in found.shifts[:1]] == [name]


def _faults(
    table: Dataset, columns: Sequence, random: np.random.Generator
) -> Iterator[tuple[str, str, Dataset]]:
    """Each in a random column, of those where no one value has 80% of the rows."""
    frame: pd.DataFrame = table.inputs
    varied = [
        c for c in columns if frame[c.name].value_counts(dropna=False).max() < 0.8 * len(frame)
    ]
    for faults, of_numbers in ((OF_NUMBERS, True), (OF_CATEGORIES, False)):
        names = [column.name for column in varied if isinstance(column, Scaled) == of_numbers]
        for fault, spoil in faults.items() if names else ():
            name = str(random.choice(names))
            spoiled = frame.assign(**{name: spoil(frame[name], random)})
            yield fault, name, dataclasses.replace(table, inputs=spoiled)


def false_alarms(task: Task, run: Finished) -> Iterator[tuple[bool, bool]]:
    """For random halves of the target: whether `check` names a column, and says to adapt again."""
    predictor = run.product.predictor
    for seed in range(DRAWS):
        data = task.read()
        data["target"], later = halves(data["target"], seed)
        own = prepare(run.config, data, predictor)
        _, reference = survey.of_run(
            predictor, own, predictor.model.probabilities(own.problem.target, "target")
        )
        unlabelled = dataclasses.replace(later, labels=None)
        results, _ = check(dataclasses.replace(predictor, reference=reference), unlabelled)
        yield bool(results["shifts"]), results["adapt_again"]


def later_files(task: Task, run: Finished, others: Sequence[Task]) -> Iterator[list[float]]:
    """On each third domain of the set: the accuracy, `check`'s estimate and range, the run's."""
    own = {task.settings["data.source"], task.settings["data.target"]}
    thirds = {x.settings["data.target"]: x for x in others if x.family == task.family}
    for other in (x for entry, x in thirds.items() if entry not in own):
        results, _ = check(run.product.predictor, other.read()["target"])
        estimate = results["estimated_target_accuracy"], *results["estimated_range"]
        yield [results["target_accuracy"], *estimate, results["run_estimated_accuracy"]]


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
