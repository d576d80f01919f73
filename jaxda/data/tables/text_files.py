"""Opening text files, which may be compressed."""

import bz2
import contextlib
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from jaxda.data.tables.options import file_key, split_suffixes
from jaxda.errors import InputError

CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK_BYTES = 1 << 22


def _unpacked(path: Path, file: IO[bytes]) -> IO[bytes]:
    _, packing = split_suffixes(path)
    if packing in CODECS:
        return CODECS[packing](file)
    if not packing:
        return file
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not (n.endswith("/") or Path(n).name.startswith("."))]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files; unpack it, and name the table")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise InputError(f"cannot read {path}: {error}; unpack it first") from None


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as it is stored, and its content."""
    try:
        with path.open("rb") as file, _unpacked(path, file) as content:
            yield file, content
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"unknown data.encoding {encoding!r}; try cp1252 or utf-16") from None
    try:
        with (
            _open_bytes(path) as (_, content),
            io.TextIOWrapper(content, encoding, newline="") as f,
        ):
            yield f
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}); save it as UTF-8, or "
            f"name its encoding, such as cp1252 or utf-16, in data.files.{file_key(path)}.encoding "
            "(data.encoding is for all files)"
        ) from None


def count_lines(path: Path, limit: float) -> int:
    """A lower estimate of the number of lines, which is exact where they are about `limit`."""
    size, lines = path.stat().st_size, 0
    with _open_bytes(path) as (file, content):
        while lines <= limit and (block := content.read(_BLOCK_BYTES)):
            lines += block.count(b"\n") or block.count(b"\r")
            estimate = lines * size // file.tell()
            if estimate > 2 * limit:
                return estimate // 2
            if estimate < limit / 2 and file.tell() > _BLOCK_BYTES / 4:  # a codec reads ahead
                break
    return lines
