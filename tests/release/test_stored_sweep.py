"""A release's sweeps go on in this version, with the members that they had trained."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(path.name for path in HERE.glob("*-sweep")))
def release(request, tmp_path):
    return shutil.copytree(HERE / request.param, tmp_path / request.param)


def go_on(folder, cli, *flags):
    config = folder.parent / "sweep.toml"
    status, _, errors = cli("sweep", "--config", config, "--workdir", folder, *flags)
    assert status == 0, errors
    return errors


def test_the_stopped_one_ends_as_the_finished_one_did(release, cli):
    errors = go_on(release / "stopped", cli)
    assert "Resuming from step 60" in errors and "source_only" not in errors
    assert errors.count("Columns:") == 1
    members = sorted(path.name for path in (release / "finished/members").iterdir())
    assert len(members) == 4
    for name in members:
        resumed, whole = (
            pd.read_csv(release / run / "members" / name / "predictions.csv").filter(regex="^p_")
            for run in ("stopped", "finished")
        )
        pd.testing.assert_frame_equal(resumed, whole, atol=1e-3)


def test_the_finished_one_can_grow(release, cli):
    errors = go_on(release / "finished", cli, "--set", "sweep.seed=[0, 1, 2]")
    assert "2 of 6 members to train" in errors
    table = json.loads((release / "finished/sweep.json").read_bytes())
    assert [row["seeds"] for row in table["rows"]] == [3, 3]
