import contextlib
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from jaxda.errors import InputError, Stopped
from jaxda.runtime.buckets import Place
from jaxda.store import files, lease
from jaxda.store.mirror import writable_folder
from tests.cluster.bucket import serving


@pytest.fixture(params=["disk", "bucket"])
def place(request, tmp_path, monkeypatch):
    """The folder's file system and path, and a way to hold it that gives a local folder."""
    monkeypatch.setattr(lease, "SECONDS", 1.5)

    @contextlib.contextmanager
    def on_disk():
        with files.locked(tmp_path):
            yield tmp_path

    if request.param == "disk":
        yield fsspec.filesystem("file"), str(tmp_path), on_disk
        return
    with serving() as bucket:
        hold = functools.partial(writable_folder, bucket / "run")
        yield bucket.files, Place(bucket / "run").path, hold


@pytest.fixture
def elsewhere(monkeypatch):
    monkeypatch.setattr(lease, "_is_alive_here", lambda owner: None)


def test_a_live_job_here_is_a_mistake(place):
    with place[2](), pytest.raises(InputError, match="another job is running"), place[2]():
        pass
    with place[2]():
        pass


def test_a_live_job_elsewhere_is_worth_a_retry(place, elsewhere):
    with place[2](), pytest.raises(Stopped, match="on another machine"), place[2]():
        pass


def test_of_jobs_that_wait_for_a_dead_ones_lease_just_one_gets_it(place, elsewhere):
    system, path, hold = place
    system.pipe_file(f"{path}/.lease.7", b"0123 a-lost-node\n41")
    all_tried = threading.Barrier(4, timeout=60)

    def contend(_):
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(hold())
            except Stopped:
                return all_tried.wait() < 0
            return all_tried.wait() >= 0

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(contend, range(4))) == 1
    assert not system.glob(f"{path}/.lease.*")


@pytest.mark.parametrize("number", [1, 2])
def test_a_job_that_has_lost_its_lease_writes_nothing_more(place, number):
    system, path, hold = place
    with pytest.raises(Stopped, match=r"has taken .* over"), hold() as folder:
        system.pipe_file(f"{path}/.lease.{number}", b"0123 its-successor\n")
        with files.replacing(folder / "results.json") as file:
            file.write(b"{}")
    assert not system.exists(f"{path}/results.json") and system.exists(f"{path}/.lease.{number}")
