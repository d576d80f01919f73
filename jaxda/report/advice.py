"""What changed and what to do next, in plain words, for the page and the terminal alike."""

from typing import Any, NamedTuple

from jaxda.assess.shifts import Shift
from jaxda.assess.unfamiliar import NOTICED
from jaxda.data.tables.cells import quoted

KINDS = {
    "missing": "missing values",
    "filled": "fewer missing values",
    "sentinel": "a value that may mean none",
    "constant": "stuck at one value",
    "unit": "another unit",
    "respelled": "spelled differently",
    "new_categories": "new categories",
    "categories": "another mix of categories",
    "offset": "higher or lower",
    "scale": "another spread",
    "shape": "other values",
    "frequency": "more or less common",
    "words": "other words",
    "appearance": "they look different",
}
_NARROW = 0.1


class Step(NamedTuple):
    text: str
    command: str = ""


class Commands(NamedTuple):
    """How each step is taken, from the command line or from Python."""

    rows: str
    unfamiliar: str
    refine: str
    check: str
    adapt: str

    @classmethod
    def for_folder(cls, run: str = "RUN") -> "Commands":
        refine, check = f"jaxda refine {run} {run}/to_label.csv", f"jaxda check {run} NEW_FILE"
        return cls("to_label.csv", "unfamiliar.csv", refine, check, "jaxda adapt SOURCE NEW_FILE")


PYTHON = Commands(
    rows="to_label_",
    unfamiliar="unfamiliar_",
    refine="model.refine(X_labelled, y_labelled)",
    check="model.check(X_new)",
    adapt="model.fit(X, y, X_target=X_new)",
)


def changes(results: dict[str, Any]) -> list[str]:
    """A sentence on the columns, and one on anything else."""
    if (shifts := results.get("shifts")) is None:
        return ["This run did not compare the columns."]
    found = ["No single column has changed much."]
    if shifts and shifts[0]["kind"] == "appearance":
        found = ["The images look different."]
    elif shifts:
        count = "1 column has" if len(shifts) == 1 else f"{len(shifts)} columns have"
        found = [f"{'At least ' * (len(shifts) >= 100)}{count} changed."]
    if (results.get("label_shift") or {}).get("suspected"):
        found.append("The classes seem to be mixed differently.")
    share = results.get("unfamiliar_share") or 0
    if "verdict" in results and "labelled_rows" in results and share >= 0.02:
        found.append(f"About {share:.0%} of the rows are of classes that the source lacks.")
    elif share > NOTICED:
        found.append(f"About {share:.0%} of the rows are unlike any source class.")
    return found


def next_steps(results: dict[str, Any], commands: Commands) -> list[Step]:
    """Of a run's results or a check's, in the order in which to take them."""
    steps = []
    if faults := [x["column"] for x in results.get("shifts") or () if Shift(**x).is_fault]:
        text = (
            f"Look at column {quoted(faults, 3)}. If the file is at fault, mend it and run again."
        )
        steps.append(Step(text))
    if "adapt_again" in results:
        if not results["adapt_again"]:
            return [Step("Nothing: keep using the model, and check the next file too.")]
        text = f"{'If it is not, a' if faults else 'A'}dapt again, with this file as the target."
        return [*steps, Step(text, commands.adapt)]
    refined = "labelled_rows" in results
    if (results.get("unfamiliar_share") or 0) > NOTICED and not refined:
        steps.append(
            Step(f"See whether the strangest rows in {commands.unfamiliar} are new classes.")
        )
    low, high = results.get("estimated_range") or (0, 1)
    is_narrow = high - low < _NARROW * (2 * high if results.get("task") == "regression" else 1)
    if (count := results.get("rows_to_label")) and not (refined and is_narrow):
        text = f"Label the {count:,} rows in {commands.rows}. That measures and improves the model."
        if refined:
            text = f"For a narrower range, label the next {count:,} rows in {commands.rows}."
        steps.append(Step(text, commands.refine))
    return [*steps, Step("When the next file comes, see whether it has moved.", commands.check)]
