"""Downloads a file, or a folder inside an archive, whole or not at all."""

import dataclasses
import logging
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath

from jaxda.errors import InputError

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Download:
    """Something published at `url` that belongs at `path` under the data folder.

    Attributes:
        checksum: "sha256:..." or "md5:...", if one is known.
        folder: if `url` is a tar archive, the folder in it that becomes `path`.
    """

    url: str
    path: str
    checksum: str | None = None
    folder: str | None = None


def download(item: Download, root: Path) -> None:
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
        raise failure(item, root, error) from error


def failure(item: Download, root: Path, cause: Exception) -> InputError:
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
    children = list(source.iterdir()) if source.is_dir() else []
    moves = (
        {child: target / child.name for child in children} if target.is_dir() else {source: target}
    )
    for old, new in moves.items():
        if not new.exists():
            shutil.move(old, new)
