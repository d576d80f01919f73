import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

LAUNCH = Path(__file__).parents[2] / "launch"
PATIENCE = 600  # seconds; it only keeps a hang from stalling the whole suite
TWO_PROCESSES = [LAUNCH / "local.sh", "2"]
ENDLESS = ["method.name=source_only", "train.steps=100000000", "train.checkpoint_every=0"]


@contextlib.contextmanager
def running(command, **environment):
    """A job in a process group of its own, none of which outlives the test."""
    job = subprocess.Popen(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    with job:
        try:
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


def ended(job):
    """Its status and output."""
    output, _ = job.communicate(timeout=PATIENCE)
    return job.returncode, output


def wait_until_written(path, job):
    deadline = time.monotonic() + PATIENCE
    while not (path.exists() and path.stat().st_size):
        assert job.poll() is None, job.stdout.read()
        assert time.monotonic() < deadline, "the job hangs"
        time.sleep(0.05)
