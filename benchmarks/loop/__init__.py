"""What comes after `adapt`, on the tasks of `benchmarks.shifts`, which prints these tables."""

from benchmarks.tasks import Task
from benchmarks.trials import folder_of, trial
from jaxda.assess.rule import Rule
from jaxda.auto.learner import Auto
from jaxda.learners.base import Session
from jaxda.store.folder import RunFolder
from jaxda.workflows.run import Finished, finish, plan


def adapted(task: Task, rule: Rule) -> Finished:
    """The run that this rule would deliver, from the trial's candidates."""
    trial(task)
    job = plan(task.request, None, task.read())
    session = Session(RunFolder(folder_of(task)))
    return finish(job, Auto(job.config, rule=rule).fit(job.task.problem, session))
