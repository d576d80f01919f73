"""What a check has found: figures and coded notices. `report` puts them into words."""

import dataclasses

from jaxda.result import MAIN_SCORE, Estimate, Notices, Scores, Shares, Shift, TaskName

#: With fewer rows, a period that raises no alarm has shown nothing.
ENOUGH_ROWS = 30


@dataclasses.dataclass(frozen=True)
class Check:
    """How one period's rows compare with a run's target. A series has a check for each.

    Attributes:
        entry: the file that they are from, if any.
        leading: the metrics that matter most to this model's user.
        positive: the class whose recall and precision are meant, if the model has one.
        alarms: the reasons to adapt again.
        lasting_faults: those of the run's target against the source, which are still there.
        estimates: by metric. They never rest on this period's own labels.
        earlier_labels: how many labels of earlier periods they do rest on.
        run_estimates, run_unfamiliar_share: on the run's target.
        scores: on the period's `labelled_rows`, if it has any.
        measured: the same, as one number for each metric that is estimated.
    """

    name: str
    entry: str | None
    task: TaskName
    rows: int
    leading: tuple[str, ...]
    positive: str | None
    alarms: Notices
    shifts: tuple[Shift, ...]
    lasting_faults: tuple[Shift, ...]
    unfamiliar_share: float | None
    predicted_shares: Shares | None
    estimates: dict[str, Estimate]
    earlier_labels: int
    run_estimates: dict[str, Estimate]
    run_unfamiliar_share: float | None
    labelled_rows: int
    scores: Scores | None
    measured: dict[str, float]
    warnings: Notices

    @property
    def main(self) -> str:
        return MAIN_SCORE[self.task]

    @property
    def is_too_small(self) -> bool:
        return self.rows < ENOUGH_ROWS and not self.alarms
