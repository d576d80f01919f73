"""Reads the named benchmarks, and downloads each file whole or not at all."""

import dataclasses
import logging
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from jaxda.data.benchmarks.catalogue import BENCHMARKS, Benchmark, Download, data_root
from jaxda.data.dataset import Dataset
from jaxda.data.formats import read_path
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError, unknown

_log = logging.getLogger(__name__)


def read_benchmark(name: str, options: TableOptions) -> Dataset:
    """The entry called `name`, such as `amazon:books/train`."""
    benchmark, key = _look_up(name)
    if benchmark.make:
        return benchmark.make(key)
    entry = benchmark.entries[key]
    if entry.missing and not entry.downloads:
        raise _no_address(benchmark, [key])
    if entry.missing:
        raise InputError(
            f"{name} is not at {entry.missing[0]}; run `jaxda data fetch {benchmark.name}`, "
            "or set JAXDA_DATA to the folder that has it"
        )
    if options.label is None:
        options = options.model_copy(update={"label": benchmark.label})
    path = data_root() / entry.path
    dataset = read_path(str(path), options)
    if fault := _fault(dataset, benchmark, entry.rows):
        raise InputError(f"{path} is not {name}: it has {fault}; replace it with the published one")
    return dataclasses.replace(dataset, name=name)


def fetch(name: str) -> None:
    """Download what is missing of a benchmark, or of one entry, and check all of it."""
    if ":" in name:
        benchmark, key = _look_up(name)
        keys = [key]
    else:
        benchmark = _benchmark(name)
        keys = list(benchmark.entries)
    present = benchmark.present
    if by_hand := [k for k in keys if k not in present and not benchmark.entries[k].downloads]:
        raise _no_address(benchmark, by_hand)
    for key in keys:
        _fetch_entry(benchmark, key)


def _fetch_entry(benchmark: Benchmark, key: str) -> None:
    entry = benchmark.entries[key]
    root = data_root()
    needed = [
        item
        for item in entry.downloads
        if (entry.missing if item.folder else not (root / item.path).exists())
    ]
    for item in needed:
        _download(item, root)
    try:
        read_benchmark(f"{benchmark.name}:{key}", TableOptions())
    except InputError as error:
        # With no checksum, reading is the only way to tell that a file arrived broken.
        for item in needed:
            if not item.checksum and not item.folder:
                (root / item.path).unlink()
                raise _failure(item, root, error) from error
        raise


def _benchmark(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise unknown("benchmark", name, BENCHMARKS)
    return BENCHMARKS[name]


def _look_up(name: str) -> tuple[Benchmark, str]:
    prefix, _, key = name.partition(":")
    benchmark = _benchmark(prefix)
    if key not in benchmark.entries:
        raise unknown("entry", name, (f"{prefix}:{known}" for known in benchmark.entries))
    return benchmark, key


def _no_address(benchmark: Benchmark, keys: list[str]) -> InputError:
    places = ", ".join(str(path) for key in keys for path in benchmark.entries[key].missing)
    return InputError(
        f"no download address is known for {benchmark.name}; "
        f"get it from its authors ({benchmark.credit}) and save it as {places}"
    )


def _fault(dataset: Dataset, benchmark: Benchmark, rows: int) -> str | None:
    """How a file differs from the published one, by its shape and counts."""
    if len(dataset) != rows:
        return f"{len(dataset):,} examples instead of {rows:,}"
    if benchmark.columns:
        columns = getattr(dataset.inputs, "shape", (0, 0))[1]
        if columns > benchmark.columns or (columns < benchmark.columns and not dataset.open_width):
            return f"{columns:,} columns instead of {benchmark.columns:,}"
    labels = np.array([]) if dataset.labels is None else dataset.labels
    if benchmark.classes and (classes := len(set(labels.tolist()))) != benchmark.classes:
        return f"{classes} classes instead of {benchmark.classes}"
    return None


def _download(item: Download, root: Path) -> None:
    """Put `item` in its place under `root`. Whatever is there already is kept."""
    import pooch

    target = root / item.path
    _log.info("downloading %s", item.url)
    # pooch announces its temporary paths, and advises programmers about unknown hashes.
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=root) as staging:
            fetched = Path(pooch.retrieve(item.url, item.checksum, target.name, staging))
            if item.folder is not None:
                fetched = _unpack(fetched, item.folder, Path(staging, ".unpacked"))
            _move(fetched, target)
    except (OSError, ValueError, EOFError, tarfile.TarError, zlib.error) as error:
        raise _failure(item, root, error) from error


def _failure(item: Download, root: Path, cause: Exception) -> InputError:
    """Says what went wrong, and how to do it by hand."""
    step = f"unpack its folder {item.folder}" if item.folder else "save it"
    return InputError(
        f"could not download {item.url}: {str(cause).rstrip('.')}. "
        f"Try again, or download it yourself and {step} as {root / item.path}"
    )


def _unpack(archive: Path, folder: str, into: Path) -> Path:
    """Copy out the regular files under `folder`; links and paths that lead outside are left."""
    if not tarfile.is_tarfile(archive):
        raise ValueError("it is not a tar archive")
    with tarfile.open(archive) as members:
        for member in members:
            path = PurePosixPath(member.name)
            wanted = member.isfile() and path.is_relative_to(folder) and ".." not in path.parts
            if wanted and (content := members.extractfile(member)):
                file = into / path.relative_to(folder)
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("wb") as output:
                    shutil.copyfileobj(content, output)
    if not into.is_dir():
        raise ValueError(f"the archive has no folder {folder}")
    return into


def _move(source: Path, target: Path) -> None:
    """Into a folder that exists, add only the children that it lacks."""
    target.parent.mkdir(parents=True, exist_ok=True)
    moves = {source: target}
    if target.is_dir():
        moves = {child: target / child.name for child in source.glob("*")}
    for old, new in moves.items():
        if not new.exists():
            shutil.move(old, new)
