"""The page of a series of checks. Its charts are SVG, which needs no plotting library."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxda.monitor.result import Check
from jaxda.report import advice, check, page
from jaxda.report.notebook import Report
from jaxda.report.page import Tile
from jaxda.report.wording import number

_CLASSES = 32
_MOST_TICKS = 5
_SUFFIX = re.compile(r"(\.[a-z]{2,7}){1,2}$")


class Point(NamedTuple):
    """One period in a chart. Its places are in percent, from the left and from the top.

    Attributes:
        estimate: with the two ends of its range.
        text: its figures, in words.
    """

    x: float
    estimate: tuple[float, ...] | None
    measured: float | None
    has_alarm: bool
    name: str
    text: str


class Chart(NamedTuple):
    """One metric through the periods.

    Attributes:
        ticks: their labels, by their places.
        of_run: the place of the run's own estimate.
    """

    title: str
    points: list[Point]
    ticks: dict[float, str]
    of_run: float | None


class CheckReport(Report):
    """The `Report` of a series."""

    def __init__(self, series: Sequence[Check]) -> None:
        self._series = series
        self._results = check.as_json(series)

    def __repr__(self) -> str:
        answer, last = check.headline(self._series), self._series[-1]
        step = check.next_step(last, advice.PYTHON)
        return "\n".join([answer.outcome, *answer.details, *check.changes(last), step.text])

    def _page(self) -> str:
        return render(self._series, "The model", advice.PYTHON)


def render(series: Sequence[Check], model: str, commands: advice.Commands) -> str:
    """`model` is the run's name."""
    last = series[-1]
    charts = (chart(series, metric) for metric in last.leading if len(series) > 1)
    predicted = last.predicted_shares or {}
    commonest = sorted(predicted, key=predicted.__getitem__, reverse=True)[:_CLASSES]
    return page.template("check.html").render(
        model=model,
        series=series,
        found=last,
        say=check,
        wording=check.wording_for(last),
        tiles=list(_tiles(last)),
        headline=check.headline(series),
        step=check.next_step(last, commands),
        charts=[each for each in charts if each],
        shares={name: {"target": predicted[name]} for name in predicted if name in commonest},
    )


def chart(series: Sequence[Check], metric: str) -> Chart | None:
    """None if no period has an estimate or a measurement."""
    values = [end for each in series for end in each.estimates.get(metric, ())]
    values += [each.measured[metric] for each in series if metric in each.measured]
    if not values:
        return None
    of_run = series[-1].run_estimates.get(metric)
    is_share = metric not in ("mae", "cost")
    ticks = _ticks([*values, *(of_run or ())[:1]], is_share=is_share)

    def place(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    points = []
    for at, each in enumerate(series):
        estimate, measured = each.estimates.get(metric), each.measured.get(metric)
        point = Point(
            x=round(100 * (at + 0.5) / len(series), 2),
            estimate=estimate and tuple(map(place, estimate)),
            measured=None if measured is None else place(measured),
            has_alarm=bool(each.alarms),
            name=_SUFFIX.sub("", each.name),
            text="estimated {}, measured {}".format(*check.cells(each, metric)),
        )
        points.append(point)
    wording = check.wording_for(series[-1]).for_metric(metric)
    labels = {place(x): wording.score(x, "rough") if is_share else number(x) for x in ticks}
    title = check.capitalised(check.title(series[-1], metric))
    return Chart(title, points, labels, of_run and place(of_run.value))


def _ticks(values: Sequence[float], *, is_share: bool) -> list[float]:
    """Round numbers from below the values to above them. An error's begin at 0."""
    low, high = min(values) if is_share else 0, max(values)
    least_step = max((high - low) / (_MOST_TICKS - 1), 0.02 if is_share else 1e-12)
    power = 10 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    last = max(math.ceil(high / step - 1e-9), 1)
    first = min(math.floor(low / step + 1e-9), last - 1)
    return [step * count for count in range(first, last + 1)]


def _tiles(found: Check) -> Iterator[Tile]:
    """One for each leading metric, from the best evidence that there is of it."""
    for metric in found.leading:
        name, wording = check.title(found, metric), check.wording_for(found).for_metric(metric)
        estimate, of_run = found.estimates.get(metric), found.run_estimates.get(metric)
        was = f"; the run’s was {wording.score(of_run.value, 'rough')}" if of_run else ""
        if metric in found.measured:
            score = wording.score(found.measured[metric])
            note = f"on {found.labelled_rows:,} rows"
            if len(found.leading) > 1 and estimate:
                note += f"; {check.span(estimate, wording)} was likely"
            yield Tile(f"Measured {name}", score, note, measured=True)
        if estimate and (len(found.leading) == 1 or metric not in found.measured):
            score = wording.score(estimate.value, "rough")
            yield Tile(f"Estimated {name}", score, f"likely {check.span(estimate, wording)}{was}")
