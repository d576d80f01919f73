"""What changed and what to do next, in plain words, for the page and the terminal alike."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxda.data.tables.cells import quoted
from jaxda.report import decisions, shifts
from jaxda.result import NOTICED_NOVELTY, Result, Shift

_NARROW = 0.1
_ADAPT = "jaxda adapt SOURCE NEW_FILE [--label COLUMN]"


class Step(NamedTuple):
    text: str
    command: str = ""


class Commands(NamedTuple):
    """How each step is taken, from the command line or from Python."""

    rows: str
    refine: str
    refine_by_target: str
    check: str
    adapt: str
    adapt_with_labels: str

    @classmethod
    def for_folder(cls, run: str = "RUN") -> "Commands":
        return cls(
            rows="to_label.csv",
            refine=f"jaxda refine {run} {run}/to_label.csv",
            refine_by_target=f"jaxda refine {run} TARGET",
            check=f"jaxda check {run} NEW_FILE",
            adapt=_ADAPT,
            adapt_with_labels=f"{_ADAPT} --set data.validation=NEW_FILE",
        )


PYTHON = Commands(
    rows="to_label_",
    refine="model.refine(X_labelled, y_labelled)",
    refine_by_target="model.refine(X_target, y_target)",
    check="model.check(X_new)",
    adapt="model.fit(X, y, X_target=X_new)",
    adapt_with_labels="model.fit(X, y, X_target=X_new).refine(X_labelled, y_labelled)",
)


def changes(found: Result) -> list[str]:
    """A sentence on the columns, and one on anything else."""
    if found.shifts is None:
        return ["This run did not compare the columns."]
    said = [shifts.how_many(found.shifts)]
    if found.label_shift and found.label_shift.suspected:
        said.append("The classes seem to be mixed differently.")
    share = found.unfamiliar_share or 0
    if found.labelled_rows and share >= 0.02:
        said.append(f"About {share:.0%} of the rows are of classes that the source lacks.")
    elif share > NOTICED_NOVELTY:
        said.append(f"About {share:.0%} of the rows are unlike any source class.")
    return said


def next_step(found: Result, commands: Commands) -> Step:
    return after_mending(found.shifts or (), _after_a_run(found, commands))


def after_mending(changes: Sequence[Shift], step: Step) -> Step:
    """A broken column comes first, since no model makes up for it."""
    if not (faults := [shift.column for shift in changes if shift.is_fault]):
        return step
    text = (
        f"Look at column {quoted(faults, 3)}. If the file is at fault, mend it and run this again. "
        f"If it is not, {step.text[0].lower()}{step.text[1:]}"
    )
    return step._replace(text=text)


def _after_a_run(result: Result, commands: Commands) -> Step:
    count = result.rows_to_label
    if result.target and result.target.scored_on == "target" and not result.labelled_rows:
        text = "Let the model learn from the target's labels, which have only scored it so far."
        return Step(text, commands.refine_by_target)
    if count and not result.labelled_rows:
        text = f"Label the {count:,} rows in {commands.rows}, to improve the model and measure it."
        return Step(text, commands.refine)
    if count and not _is_narrow(result):
        text = f"For a narrower range, label the next {count:,} rows in {commands.rows}."
        return Step(text, commands.refine)
    return Step("Use the model, and check the next file when it comes.", commands.check)


def _is_narrow(result: Result) -> bool:
    """A rare class's accuracy is soon known, and its recall is not."""
    metric = "recall" if "recall" in decisions.leading(result) else result.main
    if metric not in result.estimates:
        return False
    _, low, high = result.estimates[metric]
    # An error has no scale of its own, so its range is set beside its size.
    scale = 2 * high if result.task == "regression" else 1
    return high - low < _NARROW * scale
