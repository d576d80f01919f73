"""Puts notices and scores into words, as suits one result."""

import copy
import math
import string
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

from jaxda.data.tables.cells import quoted
from jaxda.report.sentences import SENTENCES
from jaxda.result import OWN_MODEL, Estimate, Notice, Result, TaskName

_NAMED_FAULTS = 5
_METRICS = {"auroc": "AUROC", "f1": "F1", "mae": "mean absolute error", "cost": "cost per row"}
#: The rough and the exact format of the metrics that are not in the main score's.
_FORMATS = {"auroc": (".2f", ".3f"), "cost": ("number", "number"), "coverage": (".0%", ".1%")}


class Terms(NamedTuple):
    """How one task's scores are spoken of.

    Attributes:
        main, subject, short: its main score's name: in a sentence, at its start, and in a title.
        rough, exact, tabular: the formats of an estimate, of a measurement, and of a table's cell.
        constant: how a constant prediction does, from the fields of the task's `Scores`.
        titles: of those fields, for a table.
    """

    main: str
    subject: str
    short: str
    rough: str
    exact: str
    tabular: str
    constant: str
    titles: dict[str, str]


TERMS: dict[TaskName, Terms] = {
    "classification": Terms(
        main="accuracy",
        subject="Accuracy",
        short="accuracy",
        rough=".0%",
        exact=".1%",
        tabular=".1%",
        constant="always the commonest class: {majority_baseline:exact}",
        titles={
            "accuracy": "Accuracy",
            "balanced_accuracy": "Balanced accuracy",
            "f1": "F1",
            "auroc": "AUROC",
            "average_precision": "Average precision",
            "majority_baseline": "Always the commonest class",
        },
    ),
    "regression": Terms(
        main="mean absolute error",
        subject="The mean absolute error",
        short="mean error",
        rough="number",
        exact="number",
        tabular=".4g",
        constant="always the mean: {mean_baseline:exact}; the intervals hold on {coverage:.1%}",
        titles={
            "mae": "Mean absolute error",
            "rmse": "Root mean squared error",
            "r2": "R²",
            "coverage": "Share within the 90% interval",
            "mean_baseline": "Error of guessing the mean",
        },
    ),
}


class Wording(string.Formatter):
    """Fills in the templates of `sentences`.

    Besides a notice's arguments, a template may name the `baseline`, the `earlier` and the `later`
    of two files, and any of the task's `Terms`. Besides Python's formats, it may use those of
    `_forms`, and `rough` and `exact` for a score.
    """

    def __init__(
        self,
        task: TaskName = "classification",
        *,
        has_own_model: bool = False,
        earlier: str = "the source",
        later: str = "the target",
    ) -> None:
        self.terms = TERMS[task]
        self.has_own_model = has_own_model
        baseline = "your own model" if has_own_model else "the unadapted baseline"
        self._context = {"baseline": baseline, "earlier": earlier, "later": later}
        self._forms: dict[str, Callable[[Any], str]] = {
            "number": number,
            "plural": lambda count: "" if count == 1 else "s",
            "metric": metric_name,
            "code": SENTENCES.__getitem__,
            "codes": lambda codes: ", and ".join(SENTENCES[code] for code in codes),
            "three": lambda names: quoted(names, 3),
            "five": lambda names: quoted(names, 5),
            "either": lambda names: " or ".join(map(repr, names[:4])),
            "both": " and ".join,
        }

    @classmethod
    def for_result(cls, found: Result) -> Self:
        baseline = found.selection.baseline if found.selection else ()
        return cls(found.task, has_own_model=OWN_MODEL in baseline)

    def for_metric(self, metric: str) -> Self:
        """With that metric's formats for scores."""
        wording = copy.copy(self)
        if metric in _FORMATS:
            rough, exact = _FORMATS[metric]
            wording.terms = self.terms._replace(rough=rough, exact=exact, tabular=exact)
        return wording

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in ("rough", "exact"):
            format_spec = getattr(self.terms, format_spec)
        if format_spec in self._forms:
            return self._forms[format_spec](value)
        return format(value, format_spec)

    def fill(self, template: str, /, **arguments: Any) -> str:
        return self.vformat(template, (), self.terms._asdict() | self._context | arguments)

    def say(self, notice: Notice) -> str:
        wording = self.for_metric(notice.arguments.get("metric", ""))
        return wording.fill(SENTENCES[notice.code], **notice.arguments)

    def paragraph(self, notices: Iterable[Notice]) -> str:
        return " ".join(map(self.say, notices))

    def score(self, value: float | None, form: str = "exact") -> str:
        if value is None or not math.isfinite(value):
            return "–"
        return self.format_field(value, form)

    def about(self, estimate: Estimate) -> str:
        template = "probably about {value:rough} ({low:rough} to {high:rough})"
        return self.fill(template, **estimate._asdict())


def warnings_of(found: Result, *, of_data: bool = True) -> list[str]:
    """Those about the data first, and each once."""
    wording = Wording.for_result(found)
    # A change of unit has been named as the file was read.
    faults = [
        f"column {shift.column!r}: {wording.say(shift.advice)}"
        for shift in found.shifts or ()
        if shift.is_fault and shift.kind != "unit"
    ]
    said = [*map(wording.say, found.data_warnings), *faults[:_NAMED_FAULTS]] if of_data else []
    said += map(wording.say, found.model_warnings)
    return list(dict.fromkeys(said))


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric.replace("_", " "))


def number(value: float | None) -> str:
    """Three significant digits, or all those before the point."""
    if value is None or not math.isfinite(value):
        return "–"
    return format(value, ",.0f" if 999.5 <= abs(value) < 1e9 else ".3g")
