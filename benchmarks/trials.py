"""Each task's candidates, trained once, and their predictions, kept for any rule to be tried on."""

import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flax import traverse_util

from benchmarks.cache import measured
from benchmarks.harness import discard
from benchmarks.tasks import Task
from jaxda.auto.candidates import Candidates
from jaxda.auto.classification import ClassJudge
from jaxda.auto.evidence import Evidence, HeldOutDomain
from jaxda.auto.fitted import RULE
from jaxda.auto.gather import gather
from jaxda.auto.geometry import Geometry
from jaxda.learners.base import Session
from jaxda.run import identity
from jaxda.run.job import Job
from jaxda.store.files import replacing
from jaxda.store.folder import RunFolder

# What comes after the evidence. Editing it retrains nothing.
_JUDGING = ("rule", "fitted", "choice", "priors", "estimate", "recalibrate", "own", "auto")
_DELIVERING = ("run", "scoring", "files", "refine", "check", "report")
_RULE = (
    *(f"auto/{name}.py" for name in _JUDGING),
    *(f"run/{name}.py" for name in _DELIVERING),
    *("problem/decisions.py", "monitor/", "refine/", "cli/", "report/"),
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
    for part in "domains", "halves":
        evidence[part] = {name: HeldOutDomain(**x) for name, x in evidence.get(part, {}).items()}
    evidence["families"] = {name: str(x) for name, x in evidence["families"].items()}
    if "rehearsal" in evidence:
        evidence["rehearsal"] = HeldOutDomain(**evidence["rehearsal"])
    return Trial(task, Evidence(**evidence), stored["scored"], stored["truth"])


def _run(task: Task, path: Path) -> None:
    folder = RunFolder(path.parent)
    job = Job.plan(task.request, folder, task.read())
    problem, scored = job.task.problem, job.task.scored
    trained = Candidates(job.config, problem, Session(folder), None)
    with identity.claim(folder, job.request, job.config, job.task.fingerprint):
        evidence = gather(trained, ClassJudge(job.config, problem, RULE))
    domains = {Path(name).name: each._asdict() for name, each in evidence.domains.items()}
    parts = {
        "geometry": evidence.geometry._asdict(),
        "domains": domains,
        "rehearsal": evidence.rehearsal._asdict() if evidence.rehearsal else {},
        "halves": {name: each._asdict() for name, each in evidence.halves.items()},
        "calendar": {} if evidence.calendar is None else evidence.calendar,
        "rows": {},
    }
    stored = {
        "evidence": evidence._asdict() | parts,
        "scored": {n: x.probabilities(scored.rows, "target") for n, x in trained.members.items()},
        "truth": scored.labels,
    }
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **traverse_util.flatten_dict(stored, sep="/"))
    discard(path.parent, "checkpoints")
