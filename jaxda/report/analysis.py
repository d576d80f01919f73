"""The parts of the page that need the model and the data."""

import dataclasses
import functools
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Problem
from jaxda.report.maps import THIRDS, Map, Mapper
from jaxda.report.responses import is_costly, sample
from jaxda.report.view import Bound, Spread, View
from jaxda.result import SOURCE_ONLY, Result
from jaxda.store import tensors
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
_FEWEST_ROWS = 10
#: The most maps of each kind.
_LAYERS = 4
_METHODS = 6


@dataclasses.dataclass
class Analysis:
    """What the networks do to a sample of the data. Parts that can't be made stay empty.

    Attributes:
        before: what stands for "before": `control`, `uncorrected` or `input`.
        members: how many the model averages. The first is the one shown.
        unchanged: the one shown is the control.
        missing: a sentence for each part that is left out.
    """

    before: str
    members: int
    source_rows: int
    target_rows: int
    held_out: int
    spreads: list[Spread]
    unchanged: bool = False
    maps: dict[str, list[Map]] = dataclasses.field(default_factory=dict)
    legend: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    distances: dict[str, float] = dataclasses.field(default_factory=dict)
    bounds: dict[str, Bound] = dataclasses.field(default_factory=dict)
    missing: list[str] = dataclasses.field(default_factory=list)


# The matrices are small, and idle threads that spin cost more than busy ones save.
@threadpool_limits.wrap(limits=1)
def analyse(
    folder: RunFolder, result: Result, predictor: Predictor, problem: Problem, *, module: Any
) -> Analysis:
    """`module` opens the run's candidates."""
    rows = sample(problem)
    after = View(predictor.members[0], rows)
    most = 1 if is_costly(problem.target) else _METHODS
    members, missing = _candidates(folder, result, module, most)
    candidates = {name: View(member, rows) for name, member in members.items()}
    analysis = Analysis(
        before="input",
        members=len(predictor.members),
        source_rows=after.sources,
        target_rows=rows.rows["target"].shape[0],
        held_out=rows.held_out,
        spreads=after.spreads(),
        missing=missing,
    )
    before = candidates.get(SOURCE_ONLY)
    if after.member.corrections and not result.verdict:
        before = View(after.member.unadapted(), rows)
        analysis.before = "uncorrected"
    elif before:
        analysis.before = "control"
        analysis.unchanged = _same_weights(before.member, after.member)

    views = {"Before": before, "After": after} if before else {"After": after}
    if analysis.source_rows + analysis.target_rows < _FEWEST_ROWS:
        missing.append("There are no maps, because there are too few examples.")
    else:
        # OpenMP's limit is each thread's own.
        alone = functools.partial(threadpool_limits, 1, "openmp")
        with ThreadPoolExecutor(os.cpu_count(), initializer=alone) as threads:
            mapper = Mapper(after, predictor.labels or THIRDS, threads)
            analysis.maps, analysis.legend = _maps(mapper, before, after, candidates), mapper.legend
    if min(analysis.source_rows, analysis.target_rows) < _FEWEST_ROWS:
        why = (
            f"each domain needs {_FEWEST_ROWS} examples" if after.sources else "there is no source"
        )
        missing.append(f"The distance between the domains and the bound are left out: {why}.")
    else:
        analysis.distances = {"Input": (before or after).proxy_a_distance("input")}
        analysis.distances |= {name: v.proxy_a_distance("features") for name, v in views.items()}
        # The bound is on a classifier's error.
        analysis.bounds = {name: view.bound() for name, view in views.items() if predictor.labels}
    return analysis


def _candidates(
    folder: RunFolder, result: Result, module: Any, most: int
) -> tuple[dict[str, Member], list[str]]:
    """The control, then the chosen, then the rest, with the vetoed last."""
    ranked = sorted(
        result.selection.candidates if result.selection else (),
        key=lambda each: (each.name != SOURCE_ONLY, -each.weight, bool(each.veto)),
    )
    members, missing = {}, []
    for name in (candidate.name for candidate in ranked[:most]):
        try:
            members[name] = storage.load_member(folder.candidate(name), module)
        except InputError as error:
            _log.info("%s", error)
            missing.append(f"The candidate {name} has no map, because its model can’t be opened.")
    return members, missing


def _same_weights(one: Member, other: Member) -> bool:
    return (
        tensors.digest(one.variables) == tensors.digest(other.variables) and not other.corrections
    )


def _maps(
    mapper: Mapper, before: View | None, after: View, candidates: dict[str, View]
) -> dict[str, list[Map]]:
    first = ("Before", before, "features") if before else ("Before: the input", after, "input")
    pair = (first, ("After", after, "features"))
    names = after.distinct_layers
    # The input, the features, the output, and evenly spaced layers between.
    spaced = np.linspace(0, len(names) - 2, _LAYERS - 1).round().astype(int)
    layers = [*(names[i] for i in np.unique(spaced)), "logits"]
    by_layer = mapper.by_domain if after.sources else mapper.by_class
    plans = {
        "domain": [mapper.by_domain(*each) for each in pair if after.sources],
        "class": [mapper.by_class(*each) for each in pair],
        "layer": [by_layer(name, after, name) for name in layers],
        "method": [
            mapper.by_class(name, view, "features")
            for name, view in candidates.items()
            if len(candidates) > 1
        ],
    }
    return {kind: [*map(mapper.draw, own)] for kind, own in plans.items()}
