"""`jaxda check` on a series: false alarms, planted faults, real losses, late labels, and time.

A model is adapted from one period of each stream in `shifts/` to the next, and checks all the later
ones. The other tables there make short series too: the rest of the target, then each other domain.
A period's loss is against the run's target, by the true labels of both.
"""

import argparse
import copy
import dataclasses
import json
import logging
import resource
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.loop import changes
from jaxda.cli import process
from jaxda.config.request import Request
from jaxda.config.settings import from_dotted
from jaxda.data.benchmarks.catalogue import data_root
from jaxda.data.dataset import Dataset
from jaxda.data.read import read
from jaxda.data.tables.options import TableOptions
from jaxda.monitor.periods import Period
from jaxda.monitor.result import Check
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.result import Scores
from jaxda.run.run import Run

PARTS = ("streams", "restarted", "tables", "other_tables", "time")
#: Under the first loss an alarm is false, and from the second the loss is real: in points of
#: accuracy, or as a share of the error.
SLIGHT = {"accuracy": 0.02, "mae": 0.1}
REAL = {"accuracy": 0.1, "mae": 0.5}
#: Labels arrive so many periods late.
DELAYS = (1, 3)
#: Nothing is fitted on these, here or elsewhere.
SET_ASIDE = ("twin_gas", "nsl_kdd", "gesture_phases", "nasa_defects", "diabetes_survey", "compas")
OF_ANY = {"shuffled": lambda x, random: x.iloc[random.permutation(len(x))].set_axis(x.index)}
OF_NUMBERS = changes.OF_NUMBERS | {
    "−9999 in 10%": lambda x, random: x.mask(random.random(len(x)) < 0.1, -9999)
}
OF_CATEGORIES = changes.OF_CATEGORIES | {
    "one category": lambda x, random: x.where(x == x.mode()[0], x.mode()[0])
}
FAULTS = OF_NUMBERS | OF_ANY, OF_CATEGORIES | OF_ANY


class Series(NamedTuple):
    """A fitted model, its true scores on its target, and the later periods."""

    name: str
    model: Predictor
    scores: Scores
    periods: list[Dataset]


def fitted(
    name: str, source: Dataset, target: Dataset, later: list[Dataset], method: str
) -> Series:
    about = json.loads((data_root() / "shifts" / name / "about.json").read_bytes())
    settings = {"data.source": "source", "data.target": "target", "data.label": "label"}
    settings |= {"data.task": about.get("answer", about["kind"]), "method.name": method}
    run = Run.fit(Request(from_dotted(settings)), datasets={"source": source, "target": target})
    return Series(name, run.predictor, run.result.scores, later)


def files_of(folder: Path) -> list[Dataset]:
    return [read(str(x), TableOptions(label="label")) for x in sorted(folder.glob("*.csv.gz"))]


def streams(method: str, start: int) -> Iterator[Series]:
    for folder in sorted(data_root().glob("shifts/stream_*")):
        source, target, *later = files_of(folder)[start:]
        yield fitted(folder.name, source, target, later, method)


def tables(method: str, half: int) -> Iterator[Series]:
    """Every second set, each with its first task."""
    abouts = {x.parent: json.loads(x.read_bytes()) for x in data_root().glob("shifts/*/about.json")}
    folders = [x for x in sorted(abouts) if abouts[x]["kind"] in ("classification", "regression")]
    for folder in [x for x in folders if not x.name.startswith(SET_ASIDE)][half::2]:
        domains = {Path(x.name).name.partition(".")[0]: x for x in files_of(folder)}
        source, target = map(domains.pop, abouts[folder]["tasks"][0])
        target, rest = changes.halves(target, 0)
        yield fitted(folder.name, source, target, [rest, *domains.values()], method)


def unlabelled(table: Dataset) -> Dataset:
    return dataclasses.replace(table, labels=None, numeric_labels=None)


def checked(
    model: Predictor, periods: Sequence[Dataset], on_target: Scores | None = None
) -> list[Check]:
    monitor = model.monitor(on_target)
    return [monitor.check(Period(period.name, period))[0] for period in periods]


def by_period(series: Series) -> pd.DataFrame:
    """The loss, and the alarm and the estimate with no labels, with late ones, and with all."""
    main, periods = series.model.output.main, series.periods
    labelled = checked(series.model, periods)
    truth = np.array([check.measured[main] for check in labelled])
    before = getattr(series.scores, main)
    loss = before - truth if main == "accuracy" else truth / before - 1
    found = {"none": checked(series.model, [*map(unlabelled, periods)]), "own": labelled}
    found["own, and the target's"] = checked(series.model, periods, series.scores)
    for delay in DELAYS:
        found[f"{delay} late"] = [*_with_late_labels(series, delay)]
    rows = []
    for labels, checks in found.items():
        for check, true, lost in zip(checks, truth, loss, strict=True):
            value, low, high = check.estimates.get(main, [np.nan] * 3)
            scale = 100 if main == "accuracy" else 100 / true
            row = {"set": series.name, "main": main, "labels": labels, "alarm": bool(check.alarms)}
            row |= {"slight": lost < SLIGHT[main], "real": lost >= REAL[main]}
            row |= {"error": scale * abs(value - true), "width": scale * (high - low)}
            rows.append(row | {"holds": low <= true <= high})
    return pd.DataFrame(rows)


def _with_late_labels(series: Series, delay: int) -> Iterator[Check]:
    """Each period's check on the day that it arrives."""
    monitor = series.model.monitor()
    for now in range(len(series.periods)):
        if now >= delay:
            monitor.check(Period("", series.periods[now - delay]))
        today = copy.copy(monitor)
        for period in series.periods[max(now - delay + 1, 0) : now + 1]:
            check, _ = today.check(Period("", unlabelled(period)))
        yield check


def planted(series: Series, every: int) -> pd.DataFrame:
    """Each fault in a random column of each period, with no labels."""
    rows = []
    random = np.random.default_rng(zlib.crc32(series.name.encode()))
    columns = [x for x in series.model.inputs.encoder.columns if x.kind != "date"]
    for period in series.periods[::every]:
        for fault, column, broken in changes.faults(unlabelled(period), columns, random, FAULTS):
            (check,) = checked(series.model, [broken])
            named = any(repr(column) in repr(alarm.arguments) for alarm in check.alarms)
            rows.append({"fault": fault, "alarm": bool(check.alarms), "named": named})
    return pd.DataFrame(rows)


def of(flags: pd.Series) -> str:
    return f"{flags.sum()} of {len(flags)}"


def show(title: str, every: Sequence[Series], *, by_set: bool) -> None:
    periods = pd.concat(map(by_period, every))
    groups = [*(periods.groupby("set") if by_set else ()), ("All", periods)]
    rows = [
        [name, labels, of(own.alarm[own.slight]), of(own.alarm[own.real])]
        for name, group in groups
        for labels, own in group.groupby("labels", sort=False)
    ]
    print_table(f"{title}: alarms", ["Set", "Labels", "On a slight loss", "On a real loss"], rows)

    estimated = periods[~periods.labels.str.startswith("own") & periods.error.notna()]
    rows = [
        [name, labels, own.error.mean(), of(own.holds), own.width.mean()]
        for (name, labels), own in estimated.groupby(
            ["set" if by_set else "main", "labels"], sort=False
        )
    ]
    header = ["Set", "Labels", "Error", "The range holds", "Its width"]
    print_table(f"{title}: estimates, in points or in percent of the true error", header, rows)

    faults = pd.concat(planted(series, 2 if by_set else 99) for series in every)
    groups = [*faults.groupby("fault", sort=False), ("Any", faults)]
    rows = [[fault, of(own.alarm), of(own.named)] for fault, own in groups]
    print_table(f"{title}: planted faults", ["Fault", "An alarm", "It names the column"], rows)


def cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "jaxda", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def show_times(every: Sequence[Series]) -> None:
    rows = []
    for series in every:
        files = [period.name for period in series.periods[:12]]
        with tempfile.TemporaryDirectory() as scratch:
            storage.save(series.model, model := Path(scratch, "model"))
            flags = "--workdir", Path(scratch, "check")
            # The first fills the cache of compiled programs.
            _, one, twelve = (cpu_seconds("check", model, *files[:n], *flags) for n in (1, 1, 12))
        rows.append([series.name, one, twelve, f"{twelve / one:.2f}"])
    print_table("CPU seconds, from the shell", ["Set", "One period", "Twelve", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--table-method", default="boosted_trees")
    arguments = parser.parse_args()
    parts = set(arguments.only)
    process.set_up()
    process.set_up_jax()
    logging.getLogger("jaxda").setLevel(logging.ERROR)
    if not any(data_root().glob("shifts/stream_*")):
        raise SystemExit("there are no shifts/stream_* under JAXDA_DATA")
    first = [*streams(arguments.method, 0)] if parts & {"streams", "time"} else []
    if "streams" in parts:
        show("The streams", first, by_set=True)
    if "restarted" in parts:
        show("The streams, from their ninth period", [*streams(arguments.method, 8)], by_set=True)
    for half, part in enumerate(("tables", "other_tables")):
        if part in parts:
            title = part.replace("_", " ").capitalize()
            show(title, [*tables(arguments.table_method, half)], by_set=False)
    if "time" in parts:
        show_times(first)


if __name__ == "__main__":
    main()
