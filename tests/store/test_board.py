import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_tensorboard_shows_each_logged_step_once_after_a_resume(project):
    project.train("run", "train.steps=20")
    run = project.train("run", "tensorboard=true")
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("loss/wdgrl")
    assert [event.step for event in events] == [10, 20, 30, 40]
    losses = [record["loss"] for record in project.log("run")]
    assert [event.value for event in events] == pytest.approx(losses)
