"""`launch/tpu.sh`, against a stand-in for gcloud that plays back a list of outcomes."""

import os
import sys

import pytest

from tests.cluster.support import LAUNCH, ended, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses flock and setsid")

GCLOUD = """#!/usr/bin/env bash
cd "$(dirname "$0")"
case "$4 $*" in
  create*) echo create >>calls; echo ACTIVE >state ;;
  delete*) echo delete >>calls ;;
  describe*) cat state ;;
  ssh*attempt*)
    [[ $(<state) == ACTIVE ]] || exit 255
    command=${*: -1}
    # The connection drops as the job starts, and gcloud runs the command again.
    [[ $command == *setsid* ]] && HOME=$PWD bash -c "${command#--command=}"
    HOME=$PWD bash -c "${command#--command=}" ;;
esac
"""
JAXDA = """#!/usr/bin/env bash
[[ $JAX_PLATFORMS == tpu,* && $2 == "a b" ]] && echo run >>calls
read -r status state <outcomes
sed -i 1d outcomes
echo "$state" >state.new && mv state.new state
exit "$status"
"""


@pytest.mark.parametrize(
    ("outcomes", "status", "calls"),
    [
        (["75 ACTIVE", "0 ACTIVE"], 0, "create run run delete"),
        (["255 SUSPENDED"] * 3 + ["0 ACTIVE"], 0, "create run delete " * 4),
        (["2 ACTIVE"], 2, "create run delete"),
        (["1 ACTIVE"] * 3, 1, "create run delete " * 3),
    ],
    ids=["stopped", "pre-empted", "a mistake", "failing"],
)
def test_it_retries_what_can_be_retried_and_leaves_no_slice(tmp_path, outcomes, status, calls):
    (tmp_path / "venv" / "bin").mkdir(parents=True)
    for name, script in {"gcloud": GCLOUD, "jaxda": JAXDA, "venv/bin/activate": ""}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "outcomes").write_text("\n".join(outcomes) + "\n")
    settings = dict.fromkeys(("TPU_NAME", "ZONE", "ACCELERATOR", "RUNTIME", "SHARE"), "x")
    settings |= {"MOUNT": str(tmp_path), "POLL_SECONDS": "0.05"}
    path = f"{tmp_path}:{os.environ['PATH']}"
    with running([LAUNCH / "tpu.sh", "jaxda", "train", "a b"], PATH=path, **settings) as job:
        assert ended(job)[0] == status
    assert (tmp_path / "calls").read_text().split() == calls.split()
