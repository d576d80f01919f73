"""The one `Run` that the command line, the estimators and sweeps all take round the loop."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxda.config.methods import aim_of
from jaxda.config.request import Request
from jaxda.config.schema import Config
from jaxda.data.dataset import Dataset
from jaxda.ensemble.member import Member
from jaxda.errors import InputError, TrainingError
from jaxda.monitor import shifts
from jaxda.monitor.novelty import Novelty
from jaxda.monitor.reference import Embedded, Reference
from jaxda.monitor.standing import Standing
from jaxda.predictor import storage
from jaxda.predictor.predictions import write_predictions, write_unfamiliar
from jaxda.predictor.predictor import Predictor
from jaxda.problem.classes import Classes
from jaxda.problem.decisions import Aim
from jaxda.problem.problem import Labelled
from jaxda.refine import answers, copies, sampling
from jaxda.refine.answers import Answer
from jaxda.refine.refine import refine
from jaxda.result import SOURCE_ONLY, Notices, Result, notice, verbatim
from jaxda.run import files, identity, intervals, scoring
from jaxda.run.job import Job
from jaxda.run.task import Task
from jaxda.runtime import buckets, notices
from jaxda.store.folder import RunFolder

if TYPE_CHECKING:
    from jaxda.learners.base import Fitted


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """A trained model, with all that it takes to report on it and to refine it.

    The first six fields are what a run folder stores, and what a pickled estimator does.

    Attributes:
        candidates: the models that `auto` trained.
        answers: every target label so far.
        asked: the target rows that earlier rounds asked labels for.
        task: the data. A stored run has none until it is given its target again.
        outputs: the model's, for the target's rows.
        novelty: how unlike any source class those are.
        to_label: those that it asks for now.
    """

    config: Config
    predictor: Predictor
    result: Result
    candidates: Mapping[str, Member] = dataclasses.field(default_factory=dict)
    answers: tuple[Answer, ...] = ()
    asked: frozenset[int] = frozenset()

    task: Task | None = None
    outputs: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, 0)))
    novelty: Novelty | None = None
    to_label: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))

    @classmethod
    def fit(
        cls,
        request: Request,
        folder: RunFolder | None = None,
        datasets: dict[str, Dataset] | None = None,
    ) -> "Run":
        """Trains or resumes, and saves to any folder. The arguments are `Job.plan`'s."""
        with notices.collected() as logged:
            job = Job.plan(request, folder, datasets)
            if folder is None:
                return cls.conclude(job, job.fit(), logged=logged)
            with identity.claim(folder, job.request, job.config, job.task.fingerprint):
                return cls.conclude(job, job.fit(), logged=logged)

    @classmethod
    def conclude(
        cls,
        job: Job,
        fitted: "Fitted",
        *,
        logged: Sequence[str] = (),
        group_size: int | None = None,
    ) -> "Run":
        """The rest of `fit`, once the job's model is trained.

        Args:
            logged: the warnings so far.
            group_size: given for the members of a sweep, which are only scored.
        """
        config, task, problem = job.config, job.task, job.task.problem
        predictor = intervals.predictor_of(job, fitted)
        outputs = predictor.model.probabilities(problem.target, "target")
        if not np.isfinite(outputs).all():
            raise TrainingError("training diverged: some predictions are not finite")
        if isinstance(predictor.output, Classes) and not fitted.output:
            decided = aim_of(config, predictor.output).with_decisions(predictor.output, outputs)
            predictor = dataclasses.replace(predictor, output=decided)
        result = scoring.of_training(config, task, fitted, predictor, group_size=group_size)
        result = dataclasses.replace(result, data_warnings=verbatim(*logged) + result.data_warnings)
        run = cls(config, predictor, result, fitted.candidates, task=task, outputs=outputs)

        if group_size is None:
            run = run.with_reference()
        run = run._scored(run._new_scored_rows())
        if result.selection and problem.validation:
            run = run._refined_by_validation(problem.validation)
        elif group_size is None:
            run = run._asking()
        if job.folder is None:
            return run
        shared = job.folder.candidate(SOURCE_ONLY)
        if config.model.start:
            shared = storage.model_folder(buckets.local_run(config.model.start))
        return run.save(job.folder, shared_with=shared)

    @classmethod
    def open(cls, folder: Path, *, module: Any = None) -> Self:
        """A finished run. Its labels are rows of its target, so `run.refine` reads both."""
        result = files.read_result(folder)
        return cls(
            config=files.read_config(folder),
            predictor=storage.load(folder, module=module),
            result=result,
            candidates=files.read_candidates(folder, result, module),
            asked=files.read_asked(folder),
        )

    def save(self, folder: RunFolder, *, shared_with: Path) -> "Run":
        """Writes its files, the results last, and returns itself with any warning of that.

        Args:
            shared_with: a model's folder, whose weights are linked where they are the same.
        """
        task, output = self._task, self.predictor.output
        storage.save(self.predictor, folder.path / "model", shared_with)
        chunks = [(task.target_ids, output.present(self.outputs))]
        write_predictions(folder.path / "predictions.csv", output, chunks)
        if self.novelty:
            write_unfamiliar(folder.path, self.novelty, task.target_ids)
        result = self.result
        if result.rows_to_label is not None:
            rows = self.to_label.tolist()
            if not files.write_sheet(folder, self.config, task, rows, asked=self.asked):
                kept = notice("sheet_kept", path=str(folder.path / files.TO_LABEL))
                result = result.with_warnings(model=(kept,))
        files.write_result(folder, result)
        return dataclasses.replace(self, result=result)

    def refine(self, latest: Sequence[Answer], *, warnings: Notices = ()) -> "Run":
        """Learns from these labels and the earlier ones. `warnings` arose as they were read."""
        task = self._task
        every, changes = answers.merged(self.answers, latest)
        frozen = self.predictor.unrefined()
        refined = refine(
            frozen.model,
            frozen.output,
            every,
            problem=task.problem,
            candidates=self.candidates,
            asked=self.all_asked,
            aim=self.aim.after_labels(),
            result=self.result,
            warnings=warnings + changes,
        )
        scored, unscored = scoring.not_learned_from(self._new_scored_rows(), refined.rows)
        if scored and refined.output.labels != frozen.labels:
            scored = scored.among(frozen.labels, refined.output.labels)
        run = dataclasses.replace(
            self,
            predictor=dataclasses.replace(frozen, output=refined.output, model=refined.model),
            result=refined.result.with_warnings(model=unscored),
            answers=every,
            asked=self.all_asked,
            outputs=refined.on_target,
        )
        run = run._with_novelty()._scored(scored)._asking()
        return dataclasses.replace(run, result=scoring.with_label_free(run.result, frozen, scored))

    @property
    def aim(self) -> Aim:
        aim = aim_of(self.config, self.predictor.output)
        return aim.after_labels() if self.predictor.model.refinement else aim

    @property
    def all_asked(self) -> frozenset[int]:
        return self.asked | frozenset(self.to_label.tolist())

    def worth_labelling(self, count: int, seed: int) -> np.ndarray:
        """The numbers of some different target rows that have no label yet."""
        predictor, target = self.predictor, self._task.problem.target

        def draw(left_out: np.ndarray, wanted: int) -> np.ndarray:
            return sampling.worth_labelling(
                predictor.model,
                predictor.output,
                target,
                on_target=self.outputs,
                layer=predictor.model.layer_for(target, predictor.inputs),
                labelled=left_out,
                count=wanted,
                seed=seed,
            )

        known = [*(answer.number for answer in self.answers), *self.result.overlap.target]
        return copies.each_once(draw, target, labelled=np.array(known, int), count=count)

    def novelty_scores(self) -> np.ndarray:
        """For each target row, or NaN if it was not ranked."""
        scores = np.full(len(self.outputs), np.nan, np.float32)
        if self.novelty:
            scores[self.novelty.rows] = self.novelty.scores
        return scores

    def with_reference(self) -> "Run":
        """Compares the target with the source, and has the model remember both."""
        task, result = self._task, self.result
        reference, embedded = Reference.fit(self.predictor.model, task.problem, task.summaries)
        novelty = reference.novelty(embedded, self.outputs)
        examples = shifts.least_typical(embedded.numbers, novelty, task.target_ids)
        changed = shifts.since_source(reference, task.problem.target, task.problem.inputs, examples)
        result = dataclasses.replace(result, shifts=changed)
        if novelty:
            result = scoring.with_novelty(result, novelty)
        predictor = dataclasses.replace(self.predictor, reference=reference.blurred())
        run = dataclasses.replace(self, predictor=predictor, result=result, novelty=novelty)
        return run._with_standing()

    @property
    def _task(self) -> Task:
        if self.task is None:
            raise InputError("this run has been stored without its target's rows")
        return self.task

    def _new_scored_rows(self) -> Labelled | None:
        """Those that are not the source's. A run that is refined has no source to tell them by."""
        scored, overlap = self._task.scored, self.result.overlap
        if scored is None or len(scored.labels) != overlap.scored_rows:
            return scored
        return scored.where(~np.isin(np.arange(overlap.scored_rows), overlap.scored))

    def _with_novelty(self) -> "Run":
        """For a model whose outputs have changed since its reference was made."""
        reference = self.predictor.reference
        if reference is None:
            return self
        embedded = Embedded.sample(self.predictor.model, self._task.problem.target, reference.layer)
        novelty = reference.novelty(embedded, self.outputs)
        return dataclasses.replace(self, novelty=novelty)._with_standing()

    def _with_standing(self) -> "Run":
        """Tells the reference how the model does, which `check` compares later files with."""
        assert self.predictor.reference is not None
        standing = Standing.from_run(
            self.result,
            self.predictor.model,
            self.predictor.output,
            target=self._task.problem.target,
            outputs=self.outputs,
            novelty=self.novelty,
        )
        reference = dataclasses.replace(self.predictor.reference, standing=standing)
        predictor = dataclasses.replace(self.predictor, reference=reference)
        return dataclasses.replace(self, predictor=predictor)

    def _scored(self, scored: Labelled | None) -> "Run":
        result = scoring.on_target(
            self.result,
            self.predictor,
            self.candidates,
            aim=self.aim,
            target=self._task.problem.target,
            outputs=self.outputs,
            scored=scored,
            scored_on="test" if self.config.data.test else "target",
        )
        return dataclasses.replace(self, result=result)

    def _asking(self) -> "Run":
        rows = self.worth_labelling(self.config.data.label_budget, self.config.seed)
        result = dataclasses.replace(self.result, rows_to_label=len(rows))
        return dataclasses.replace(self, to_label=rows, result=result)

    def _refined_by_validation(self, data: Labelled) -> "Run":
        """Under `auto`, `data.validation` refines the blend, and tunes no candidate."""
        problem = self._task.problem
        typed = problem.output.decode(data.labels, data.unseen).tolist()
        run = self.refine(
            answers.from_rows(data.rows, typed, problem.target, place="data.validation")
        )
        selected_by = notice("validation_rows", metric=run.result.metric)
        return dataclasses.replace(
            run, result=dataclasses.replace(run.result, selected_by=selected_by)
        )
