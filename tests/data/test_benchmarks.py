import dataclasses
import hashlib
import http.server
import io
import re
import tarfile
import threading

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from jaxda.cli.data import app
from jaxda.data.benchmarks.catalogue import BENCHMARKS, Benchmark, Download, Entry
from jaxda.data.benchmarks.read import fetch
from jaxda.data.read import read, read_chunks
from jaxda.errors import InputError

ROWS = b"1 0:1\n-1 1:2\n1 2:3\n"
CHECKSUM = f"sha256:{hashlib.sha256(ROWS).hexdigest()}"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXDA_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@dataclasses.dataclass
class Site:
    url: str = ""
    body: bytes = ROWS
    status: int = 200
    withheld: int = 0
    requests: int = 0


@pytest.fixture
def site(monkeypatch):
    site = Site()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            self.send_response(site.status)
            self.send_header("Content-Length", str(len(site.body) + site.withheld))
            self.end_headers()
            self.wfile.write(site.body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}/file"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield site
        server.shutdown()


@pytest.fixture
def register(monkeypatch, root):
    def register(entries, **fields):
        monkeypatch.setitem(
            BENCHMARKS, "tiny", Benchmark("tiny", "Tiny", "Nobody", entries, **fields)
        )

    return register


def one_file(site, checksum=CHECKSUM):
    return {"a": Entry("tiny/a.svm", 3, (Download(site.url, "tiny/a.svm", checksum),))}


def files(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


def test_fetch_downloads_once(root, site, register):
    register(one_file(site))
    with pytest.raises(InputError, match="jaxda data fetch tiny"):
        read("tiny:a")
    assert CliRunner().invoke(app, ["fetch", "tiny"]).exit_code == 0
    fetch("tiny:a")
    assert (site.requests, files(root)) == (1, ["tiny/a.svm"])
    assert (read("tiny:a").name, read("tiny:a").labels.tolist()) == ("tiny:a", [1, -1, 1])


@pytest.mark.parametrize("checksum", [CHECKSUM, None], ids=["checksum", "none"])
@pytest.mark.parametrize(
    "fault",
    [{"status": 404}, {"withheld": 100}, {"body": ROWS[:13]}, {"body": b"<html>Sign in</html>"}],
    ids=["missing", "dropped", "short", "login page"],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(
    root, site, register, fault, checksum
):
    register(one_file(site, checksum))
    vars(site).update(fault)
    with pytest.raises(InputError) as error:
        fetch("tiny")
    assert site.url in str(error.value)
    assert f"save it as {root / 'tiny/a.svm'}" in str(error.value)
    assert files(root) == []


def test_a_checksum_catches_a_change_that_counts_would_miss(root, site, register):
    register(one_file(site))
    site.body = ROWS.replace(b"3", b"4")
    with pytest.raises(InputError, match="SHA256 hash"):
        fetch("tiny")


def archive(*names):
    image, packed = io.BytesIO(), io.BytesIO()
    Image.new("L", (2, 2)).save(image, "png")
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = image.tell()
            tar.addfile(member, io.BytesIO(image.getvalue()))
    return packed.getvalue()


def two_domains(site):
    download = Download(site.url, "tiny", folder="repo/data")
    return {name: Entry(f"tiny/{name}", 1, (download,)) for name in "ab"}


def test_an_archive_gives_up_only_its_folder(root, site, register):
    register(two_domains(site))
    site.body = archive(
        "repo/data/a/1.png", "repo/data/b/1.png", "repo/x.png", "repo/data/../../y.png"
    )
    fetch("tiny")
    assert (site.requests, files(root.parent)) == (1, ["data/tiny/a/1.png", "data/tiny/b/1.png"])


def test_an_archive_fills_in_what_is_missing(root, site, register):
    register(two_domains(site))
    (root / "tiny/a").mkdir(parents=True)
    (root / "tiny/a/mine.png").write_text("mine")
    site.body = archive("repo/data/a/1.png", "repo/data/b/1.png")
    fetch("tiny")
    assert files(root) == ["tiny/a/mine.png", "tiny/b/1.png"]


@pytest.mark.parametrize(
    "body",
    [archive(*(f"repo/data/a/{i}.png" for i in range(99)))[:-200], archive("other/1.png"), b"text"],
    ids=["short", "another layout", "no archive"],
)
def test_a_bad_archive_leaves_nothing(root, site, register, body):
    register(two_domains(site))
    site.body = body
    with pytest.raises(InputError, match=f"{site.url}.*unpack its folder repo/data as"):
        fetch("tiny")
    assert list(root.iterdir()) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ROWS * 2, "6 examples instead of 3"),
        (ROWS.replace(b"2:", b"9:"), "10 columns instead of 5"),
        (ROWS.replace(b"-", b""), "1 classes instead of 2"),
    ],
)
def test_a_file_placed_by_hand_is_checked_and_kept(root, site, register, content, cause):
    register(one_file(site), classes=2, columns=5)
    (root / "tiny").mkdir(parents=True)
    (root / "tiny/a.svm").write_bytes(content)
    for action in read, fetch:
        with pytest.raises(InputError, match=rf"a\.svm is not tiny:a: it has {cause}"):
            action("tiny:a")
    assert (site.requests, files(root)) == (0, ["tiny/a.svm"])


def test_without_an_address_it_says_where_to_put_the_file(root):
    for action in read, fetch:
        with pytest.raises(InputError, match=re.escape(f"{root}/wine_quality/winequality-red.csv")):
            action("wine:red")


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("ofice31:dslr", "office31"), ("amazon:book/train", "amazon:books/train")],
)
def test_a_mistyped_name_suggests_the_nearest(name, nearest):
    with pytest.raises(InputError, match=f"did you mean '{nearest}'"):
        read(name)


def test_list_shows_what_is_present(root):
    (root / "svhn").mkdir(parents=True)
    (root / "svhn/train_32x32.mat").touch()
    output = CliRunner().invoke(app, ["list"]).output
    assert re.search(r"svhn +train +yes .*\n +test +no ", output)
    assert "Netzer" in output
    assert str(root) in output


def test_the_toy_problem(root):
    for name, centres in ("source", [[0, 0], [0, 10]]), ("target", [[50, -20], [50, -10]]):
        (dataset,) = read_chunks(f"toy:{name}")
        offsets = dataset.inputs - np.array(centres)[dataset.labels]
        assert np.bincount(dataset.labels).tolist() == [500, 500]
        np.testing.assert_allclose(offsets.mean(0), 0, atol=0.1)
        np.testing.assert_allclose(offsets.std(0), 1, atol=0.1)
        np.testing.assert_array_equal(read(f"toy:{name}").inputs, dataset.inputs)


def test_the_rotated_digits_are_a_real_shift(root):
    upright, rotated = read("digits:upright"), read("digits:rotated")
    assert (upright.inputs.shape, rotated.inputs.shape) == ((899, 64), (898, 64))
    assert (upright.inputs.min(), upright.inputs.max()) == (0, 1)
    means = np.stack([upright.inputs[upright.labels == digit].mean(0) for digit in range(10)])

    def accuracy(dataset):
        distances = np.linalg.norm(dataset.inputs[:, None] - means, axis=-1)
        return np.mean(distances.argmin(1) == dataset.labels)

    assert 0.15 < accuracy(rotated) < 0.6 < 0.85 < accuracy(upright)


@pytest.mark.parametrize(
    ("name", "rows", "labels"),
    [
        ("amazon:books/train", 2000, [-1, 1]),
        ("office31:dslr", 498, None),
        ("office_caltech:webcam", 295, None),
        ("office_caltech_surf:amazon", 958, range(1, 11)),
        ("office_caltech_decaf6:dslr", 157, range(1, 11)),
        ("office_caltech_caffenet:dslr", 157, range(1, 11)),
        ("mnist:test", 10_000, range(10)),
        ("mnist_m:test", 9001, range(10)),
        ("svhn:train", 73_257, range(10)),
        ("usps:test", 2007, range(10)),
        ("wine:red", 1599, range(3, 9)),
    ],
)
def test_the_published_data(name, rows, labels):
    benchmark, _, key = name.partition(":")
    if key not in BENCHMARKS[benchmark].present:
        pytest.skip(f"JAXDA_DATA lacks {name}")
    dataset = read(name)
    assert len(dataset) == rows
    if labels is None:
        assert "bike" in dataset.labels
    else:
        assert np.unique(dataset.labels).tolist() == list(labels)


@pytest.mark.parametrize(
    ("entry", "folder"),
    [
        ("office_home:real_world", "OfficeHomeDataset_10072016/Real World"),
        ("visda:validation", "visda2017/validation"),
    ],
)
def test_office_home_and_visda_open_from_their_usual_folders(tmp_path, monkeypatch, entry, folder):
    from PIL import Image

    name, _, key = entry.partition(":")
    classes, entries = BENCHMARKS[name].classes, BENCHMARKS[name].entries
    for number in range(classes):
        (tmp_path / folder / f"class {number}").mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / folder / f"class {number}" / "00001.jpg")
    (tmp_path / folder / "image_list.txt").write_text("class 0/00001.jpg 0\n")  # as VisDA has
    monkeypatch.setenv("JAXDA_DATA", str(tmp_path))
    with pytest.raises(InputError, match=f"{classes} examples instead of"):
        read(entry)
    monkeypatch.setitem(entries, key, dataclasses.replace(entries[key], rows=classes))
    assert len(set(read(entry).labels)) == classes
