"""Target rows that have the same values, and so need only one label."""

from collections.abc import Callable

import numpy as np

from jaxda.data import keys
from jaxda.data.dataset import Rows
from jaxda.refine.labels import Learned, TargetLabels
from jaxda.result import Estimate


def each_once(
    draw: Callable[[np.ndarray, int], np.ndarray], target: Rows, *, labelled: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` rows that differ from each other, and from those that are `labelled`.

    The copies stay in the draw until one is drawn, so a common row is the likelier to be asked for.

    Args:
        draw: takes the numbers of the rows to leave out, and how many to give.
    """
    chosen = np.zeros(0, int)
    if not count:
        return chosen
    row_keys = keys.row_keys(target)
    labelled = labelled[labelled >= 0]  # the others are from elsewhere
    while len(chosen) < count:
        taken = np.isin(row_keys, row_keys[np.r_[labelled, chosen]])
        if taken.all():
            break
        drawn = draw(np.flatnonzero(taken), count - len(chosen))
        _, firsts = np.unique(row_keys[drawn], return_index=True)
        chosen = np.r_[chosen, drawn[np.sort(firsts)]]
    return chosen


def allowed_for(learned: Learned, labels: TargetLabels) -> Learned:
    """With a main estimate that allows for the unlabelled copies of the labelled rows.

    A copy may be another case with the same values, as the estimate has assumed, or the same case
    again, whose label is then known. One label of each can't tell, so the range covers both.
    """
    inside = np.flatnonzero(labels.numbers >= 0)
    others = labels.others
    originals = dict(zip(labels.row_keys[labels.numbers[inside]].tolist(), inside, strict=True))
    copies = others[np.isin(labels.row_keys[others], [*originals])]
    if learned.flaw or not copies.size:
        return learned
    output = learned.output
    truth = labels.truth[[originals[key] for key in labels.row_keys[copies].tolist()]]
    known = output.metric(output.main, learned.on_target[copies], truth)
    assert known is not None
    share = len(copies) / len(others)
    as_others = learned.estimates[output.main]
    as_same = Estimate(*(share * known + (1 - share) * x for x in as_others))
    both = Estimate(
        value=(as_others.value + as_same.value) / 2,
        low=min(as_others.low, as_same.low),
        high=max(as_others.high, as_same.high),
    )
    return learned._replace(estimates=learned.estimates | {output.main: both})
