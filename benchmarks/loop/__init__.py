"""What comes after `adapt`, on the tasks of `benchmarks.shifts`, which prints these tables."""

import dataclasses

import numpy as np

from benchmarks.tasks import Task
from benchmarks.trials import folder_of, trial
from jaxda.auto.auto import Auto
from jaxda.auto.rule import Rule
from jaxda.learners.base import Session
from jaxda.refine.answers import Answer
from jaxda.run.job import Job
from jaxda.run.run import Run
from jaxda.store.folder import RunFolder


def adapted(task: Task, rule: Rule) -> Run:
    """The run that this rule would deliver, from the trial's candidates."""
    trial(task)
    job = Job.plan(task.request, None, task.read())
    session = Session(RunFolder(folder_of(task)))
    return Run.conclude(job, Auto(job.config, rule=rule).fit(job.task.problem, session))


def refined(run: Run, rows: np.ndarray, *, asked: bool) -> Run:
    """With the true labels of these target rows, as if the run had `asked` for them or not."""
    problem, truth = run.task.problem, run.task.scored
    labels = problem.output.decode(truth.labels[rows], truth.unseen).tolist()
    answers = [
        Answer(row, label, problem.target[np.array([row])], "the target")
        for row, label in zip(rows.tolist(), labels, strict=True)
    ]
    return dataclasses.replace(run, to_label=rows if asked else rows[:0]).refine(answers)
