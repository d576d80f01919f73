"""Each task's candidates, trained once, and their predictions, kept for any rule to be tried on."""

import dataclasses
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flax import traverse_util

from benchmarks.cache import measured
from benchmarks.harness import discard
from benchmarks.tasks import Task
from jaxda.assess.evidence import Evidence, Rehearsal
from jaxda.assess.geometry import Geometry
from jaxda.auto.gather import gather
from jaxda.store.files import replacing
from jaxda.store.folder import RunFolder
from jaxda.workflows import identity
from jaxda.workflows.run import plan

# What comes after the evidence. Editing it retrains nothing.
_JUDGING = ("rule", "fitted", "choice", "priors", "estimate", "judgement", "decisions", "verdict")
_JUDGING += ("selection", "shifts", "unfamiliar", "sampling", "refining", "measurement", "drift")
_JUDGING += ("stacking", "rehearsal", "amounts", "residuals")
_DELIVERING = ("results", "scoring", "survey", "deliver", "teach", "refine", "labels", "check")
_DELIVERING += ("lesson", "teach_quantity")
_RULE = (
    *(f"assess/{name}" for name in _JUDGING),
    *(f"workflows/{name}" for name in _DELIVERING),
    *("auto/learner", "problem/refinement", "problem/atlas", "cli/", "report/"),
)


class Trial(NamedTuple):
    """`scored` has each candidate's probabilities for the rows whose labels are `truth`."""

    task: Task
    evidence: Evidence
    scored: dict[str, np.ndarray]
    truth: np.ndarray


def folder_of(task: Task) -> Path:
    return measured(_RULE) / "auto" / task.family / task.name


def trial(task: Task) -> Trial:
    path = folder_of(task) / "predictions.npz"
    if not path.exists():
        started = time.perf_counter()
        _run(task, path)
        print(f"{task.family} {task.name}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
    with np.load(path) as file:
        stored = traverse_util.unflatten_dict({key: x[()] for key, x in file.items()}, sep="/")
    evidence = stored["evidence"] | {"geometry": Geometry(**stored["evidence"]["geometry"])}
    evidence |= {"kind": str(evidence["kind"]), "per_domain": tuple(evidence["per_domain"])}
    rehearsals = evidence.get("rehearsals", {}).items()
    evidence["rehearsals"] = {name: Rehearsal(**each) for name, each in rehearsals}
    return Trial(task, Evidence(**evidence), stored["scored"], stored["truth"])


def _run(task: Task, path: Path) -> None:
    folder = RunFolder(path.parent)
    job = plan(task.request, folder, task.read())
    session, scored = dataclasses.replace(job.session, monitor=None), job.task.scored
    with identity.claim(folder, job.request, job.config, job.task.fingerprint):
        trained, evidence = gather(job.config, job.task.problem, session, None, None)
    rehearsals = {Path(name).name: each._asdict() for name, each in evidence.rehearsals.items()}
    stored = {
        "evidence": evidence._asdict()
        | {"geometry": evidence.geometry._asdict(), "rehearsals": rehearsals},
        "scored": {n: x.probabilities(scored.rows, "target") for n, x in trained.members.items()},
        "truth": scored.labels,
    }
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **traverse_util.flatten_dict(stored, sep="/"))
    discard(path.parent, "checkpoints")
