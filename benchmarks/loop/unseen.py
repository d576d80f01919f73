"""How well the rows of a class that the source lacks are found."""

import collections
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table
from benchmarks.tasks import Task
from jaxda.run.run import Run

#: The score's form was chosen on other draws.
_DRAW = 1


def without_a_class(task: Task) -> Task | None:
    """One at random, of those with 2% of the target. None if the source has only two."""
    source, target = (data.labels for data in task.read().values())
    if len(classes := np.unique(source)) < 3:
        return None
    common = [label for label in classes if np.mean(target == label) > 0.02]
    removed = common[np.random.default_rng([_DRAW, *task.name.encode()]).integers(len(common))]
    return task._replace(name=f"{task.name} without {removed}", removed=removed)


def figures(run: Run) -> list[float]:
    """The table's columns for one run. The AUROC is NaN if no class is new."""
    result = run.result
    is_new = run.task.scored.labels >= len(run.predictor.labels)
    auroc = roc_auc_score(is_new, run.novelty_scores()) if is_new.any() else np.nan
    value, low, high = result.estimate
    error = abs(value - result.scores.accuracy)
    holds = low <= result.scores.accuracy <= high
    warned = any(each.code == "unfamiliar_rows" for each in result.model_warnings)
    return [auroc, is_new.mean(), result.unfamiliar_share, warned, error, holds]


def show(removed: Sequence[tuple[str, list[float]]], whole: Sequence[list[float]]) -> None:
    groups = collections.defaultdict(list)
    for family, found in removed:
        groups[family].append(found)
    groups["All of these"] = [found for _, found in removed]
    groups["The tasks as they are"] = list(whole)
    rows = []
    for name, own in groups.items():
        auroc, true, estimated, warned, error, holds = np.transpose(own)
        ranked = "" if np.isnan(auroc).any() else f"{auroc.mean():.3f}"
        shares = (f"{x.mean():.0%}" for x in (true, estimated, warned))
        rows.append([name, len(own), ranked, *shares, 100 * error.mean(), f"{holds.mean():.0%}"])
    header = ["Set", "Tasks", "AUROC", "True share", "Estimated", "Warned"]
    print_table(
        "One class removed from the source", [*header, "Estimate's error", "Range holds"], rows
    )
