import json
import subprocess
import sys

import filelock
import pytest

from benchmarks.accelerator.__main__ import run_group
from benchmarks.cache import ROOT

_HOLD = (
    "import filelock, time; lock = filelock.FileLock({!r}); lock.acquire(); print(); time.sleep(99)"
)
_START = """
import subprocess, sys
child = subprocess.Popen([sys.executable, "-u", "-c", {!r}], stdout=subprocess.PIPE)
child.stdout.readline()
sys.exit(3)
"""
_BARE = """
import sys
sys.modules.update(dict.fromkeys({!r}))
from benchmarks.accelerator.__main__ import main
main()
"""
_MISSING = "pydantic", "pandas", "platformdirs", "typer", "matplotlib", "sklearn", "PIL", "pyarrow"


def test_what_a_part_has_started_ends_with_it(tmp_path):
    lock = str(tmp_path / "lock")
    command = [sys.executable, "-c", _START.format(_HOLD.format(lock))]
    with pytest.raises(subprocess.CalledProcessError):
        run_group(command, tmp_path / "log", seconds=60)
    with filelock.FileLock(lock, timeout=30) as held:
        assert held.is_locked


def test_a_part_that_takes_too_long_is_ended(tmp_path):
    with pytest.raises(subprocess.TimeoutExpired):
        run_group([sys.executable, "-c", "import time; time.sleep(99)"], tmp_path / "log", 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["kernels", "steps"])
def test_the_core_parts_need_none_of_the_command_lines_libraries(part, tmp_path):
    command = [sys.executable, "-c", _BARE.format(_MISSING), part, "--small", "--inside", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    found = json.loads((tmp_path / "found.json").read_bytes())
    timed = [case["seconds"] for case in found.values() if isinstance(case, dict)]
    assert found["passed"] and timed and min(timed) > 0
