"""Runs, data, models and outputs in an object store."""

import collections
import gzip
import itertools
import random
import signal
import time
from pathlib import Path

import fsspec
import pandas as pd
import pytest

import jaxda
from benchmarks import soak
from jaxda.errors import DiskError
from jaxda.runtime import buckets
from tests.cluster.bucket import serving
from tests.cluster.support import TWO_PROCESSES, ended, running

pytestmark = pytest.mark.slow

QUICK = "method.name=source_only", "model.dropout=0.2"


@pytest.fixture
def bucket():
    with serving() as served:
        yield served


def train(project, workdir, *settings):
    return project.cli("train", *project.arguments("", *QUICK, *settings), "--workdir", workdir)


def command(project, workdir, *settings):
    return [*project.command("", *QUICK, *settings), "--workdir", workdir]


def assert_same(address, calm):
    assert soak.outputs(buckets.local(address)) == soak.outputs(calm)


def test_the_loop_in_a_bucket_gives_what_it_does_on_a_disk(project, bucket, monkeypatch):
    monkeypatch.chdir(project.folder)
    calm, run, target = project.train("calm", *QUICK), bucket / "run", bucket / "target.npz"
    for name in "source.npz", "target.npz":
        bucket.files.put_file(name, bucket / name)
    status, output, _ = train(
        project, run, f"data.source={bucket / 'source.npz'}", f"data.target={target}"
    )
    assert status == 0 and f"Predictions: {run}/predictions.csv" in output
    assert_same(run, calm)
    assert not [*project.folder.glob("s3*")] and not bucket.files.glob(f"{run}/.*")

    assert project.cli("predict", run, target, "--output", bucket / "p.csv")[0] == 0
    assert bucket.files.cat(bucket / "p.csv") == (calm / "predictions.csv").read_bytes()
    sheet = pd.read_csv(calm / "to_label.csv")
    sheet.assign(label=project.labels[sheet["id"]]).to_csv("labels.csv", index=False)
    bucket.files.put_file("labels.csv", bucket / "labels.csv")
    config, seeds = ("--config", project.config), "--set=sweep.seed=[0,1]"
    for arguments, made in [
        (("refine", run, bucket / "labels.csv"), "run-refined/report.html"),
        (("check", run, target, "--workdir", bucket / "check"), "check/report.html"),
        (("report", run), "run/report.html"),
        (("export", run, "--output", bucket / "model.jax"), "model.jax.json"),
        (("sweep", *config, seeds, "--workdir", bucket / "sweep"), "sweep/sweep.csv"),
        (
            ("train", *config, f"--set=model.from={run}", "--workdir", bucket / "next"),
            "next/results.json",
        ),
    ]:
        status, _, errors = project.cli(*arguments)
        assert status == 0 and bucket.files.exists(bucket / made), errors
    assert (jaxda.load(bucket / "run-refined").predict(target) == project.labels).mean() > 0.9


def test_an_estimator_saves_there_and_a_changed_model_is_fetched_again(project, bucket):
    for labels in project.labels, project.labels + 10:
        fitted = jaxda.DomainAdaptiveClassifier(method="linear")
        fitted.fit(project.source, labels, X_target=project.target).save(bucket / "model")
        assert set(jaxda.load(bucket / "model").predict(project.target)) == set(labels)


def test_mistakes_name_the_address(project, bucket):
    status, _, errors = train(project, "ftp://host/run")
    assert status == 2 and "ftp://host/run is not a local path" in errors
    status, _, errors = train(project, bucket / "run", f"data.source={bucket / 'none.csv'}")
    assert status == 2 and f"{bucket / 'none.csv'} does not exist" in errors
    bucket.files.pipe(bucket / "mine/results.json", b"mine")
    status, _, errors = train(project, bucket / "mine")
    assert status == 2 and f"{bucket / 'mine'} is not a run folder" in errors
    assert bucket.files.cat(bucket / "mine/results.json") == b"mine"


@pytest.mark.parametrize(
    ("refusal", "error"),
    [
        ((400, "ExpiredToken"), DiskError),
        ((403, "RequestTimeTooSkewed"), DiskError),
        ((403, "AccessDenied"), jaxda.InputError),
    ],
)
def test_a_refusal_is_final_only_if_a_new_job_would_meet_it_too(bucket, refusal, error):
    bucket.files.pipe(bucket / "a.csv", b"x")
    bucket.refusal = lambda request: refusal
    with pytest.raises(error, match=bucket / "a.csv"):
        buckets.local(bucket / "a.csv")


def test_one_object_is_read_without_the_permission_to_list(bucket):
    bucket.files.pipe(bucket / "data/a.csv", b"x")
    bucket.refusal = lambda request: (
        "list-type" in request["QUERY_STRING"] and (403, "AccessDenied")
    )
    assert buckets.local(bucket / "data/a.csv").read_bytes() == b"x"
    with pytest.raises(jaxda.InputError, match="cannot be opened"):
        buckets.local(bucket / "data")


class GoogleStandIn:
    """As gcsfs answers for objects that are stored with `Content-Encoding: gzip`."""

    def find(self, path, detail):
        if path.startswith("locked"):
            raise OSError(f"Forbidden: {path}\nThe caller does not have access")
        return {path: {"type": "file", "etag": "1", "contentEncoding": "gzip"}}

    def info(self, path):
        return self.find(path, True)[path]

    def get_file(self, key, file):
        Path(file).write_bytes(b"a,b\n")


def test_googles_refusal_is_final_and_its_unpacked_files_fit_their_names(monkeypatch):
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: GoogleStandIn())
    assert gzip.decompress(buckets.local("gs://data/a.csv.gz").read_bytes()) == b"a,b\n"
    assert buckets.local("gs://data/a.csv").read_bytes() == b"a,b\n"
    with pytest.raises(jaxda.InputError, match="gs://locked/a cannot be opened"):
        buckets.local("gs://locked/a")


@pytest.mark.parametrize("moment", ["before_write", "after_write"])
def test_an_error_at_any_write_loses_nothing(project, bucket, moment):
    """Each attempt fails one write later than the last, among those that it has left to do."""
    calm, saved = project.train("calm", *QUICK), 0
    for failing in itertools.count(2):
        writes = itertools.count()
        setattr(bucket, moment, lambda _, n=failing, writes=writes: next(writes) == n and 400)
        status, _, errors = train(project, bucket / "run")
        assert "damaged" not in errors and "Traceback" not in errors
        if status == 0:
            break
        assert status == 1 and bucket / "run" in errors
        names = {x.rpartition("/")[2] for x in bucket.files.glob(bucket / "run/checkpoints/*")}
        latest = max(
            (int(x) for x in names if x.isdigit() and f"{x}.unfinished" not in names), default=0
        )
        assert latest >= saved
        saved = latest
    assert failing > 10 and saved == 40
    assert_same(bucket / "run", calm)


def test_a_write_that_times_out_is_tried_again(project, bucket):
    delayed = []

    def hang_once(path):
        if "/checkpoints/20/" in path and not delayed:
            delayed.append(path)
            time.sleep(3)
            return 500
        return None

    bucket.before_write = hang_once
    assert train(project, bucket / "run")[0] == 0 and delayed
    assert_same(bucket / "run", project.train("calm", *QUICK))


def test_twelve_kills_change_nothing(project, bucket):
    steps, chance, hit = "train.steps=400", random.Random(0), collections.Counter()
    for kill in range(12):
        # The last ones fall while the model and the results are sent.
        part = "/run/" if kill < 8 else "/run/model/" if kill < 11 else "/run/predictions"
        writes, fatal = (
            itertools.count(),
            chance.randrange(30) if kill < 8 else kill % 2 * (kill < 11),
        )
        with running(command(project, bucket / "run", steps)) as job:

            def strike(path, job=job, writes=writes, fatal=fatal, part=part):
                if part in path and next(writes) == fatal:
                    job.kill()
                    hit[path.split("/")[3]] += 1
                    return 500
                return None

            bucket.before_write = strike
            status, output = ended(job)
        assert status == -signal.SIGKILL and "damaged" not in output, output
    bucket.before_write = lambda path: None
    assert train(project, bucket / "run", steps)[0] == 0
    assert hit["checkpoints"] >= 4 and hit["model"] >= 3
    assert_same(bucket / "run", project.train("calm", *QUICK, steps))


def test_two_processes_go_on_from_one_bucket(project, bucket):
    assert train(project, bucket / "run", "train.steps=20")[0] == 0
    with running([*TWO_PROCESSES, *command(project, bucket / "run")]) as job:
        status, output = ended(job)
    assert status == 0 and "Resuming from step 20" in output, output
    assert "Devices: 2 × cpu in 2 processes" in output
    assert bucket.files.exists(bucket / "run/checkpoints/40")
