"""Keeps JAX's cache of compiled programs, by which a repeated command compiles nothing."""

import contextlib
import os
import re
import stat
import sys
import warnings
from pathlib import Path
from typing import Any

import platformdirs

from jaxda.runtime.cache import cache_folder

MOST_BYTES = 1 << 30
_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([\w.-]+)'")


def set_up() -> None:
    """JAX reads the variables when it is imported."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Only process 0 writes it, and the others might wait for ever to autotune with that one.
    is_alone = (os.environ.get("JAXDA_PROCESSES") or "1") == "1"
    if not is_alone or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError):  # a job goes on without it
        folder = private_folder()
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        trim(folder)
        _repair_on_warning(folder)


def private_folder() -> Path:
    """JAX runs what it reads there, so nobody else may write to it, or put another in its place."""
    parent = cache_folder()
    parent.mkdir(parents=True, exist_ok=True)
    if not _is_private(parent):
        parent = platformdirs.user_cache_path("jaxda", ensure_exists=True)
    folder = parent / "compiled"
    folder.mkdir(0o700, exist_ok=True)
    folder.chmod(0o700)
    if not _is_private(folder):
        raise PermissionError(f"others may write to {folder}")
    return folder


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":  # which has no such modes, so only the default is trusted
        return folder.is_relative_to(platformdirs.user_cache_path("jaxda"))
    about = folder.stat()
    return about.st_uid == os.getuid() and not about.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def trim(folder: Path) -> None:
    """Keeps the newest. JAX's own limit would lock and list the folder for every program."""
    with contextlib.suppress(OSError):  # another job may be trimming it
        sizes, kept = {file: file.stat() for file in folder.glob("*-cache")}, 0
        for file in sorted(sizes, key=lambda file: -sizes[file].st_mtime):
            kept += sizes[file].st_size
            if kept > MOST_BYTES:
                file.unlink()


def _repair_on_warning(folder: Path) -> None:
    """JAX warns of an entry that a killed job cut short, but never writes over it."""
    usual = warnings.showwarning

    def show(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        if not (found := _UNREADABLE.match(str(message))):
            return usual(message, *arguments, **keywords)
        with contextlib.suppress(OSError):
            for file in folder.glob(f"{found[1]}-*"):
                file.unlink()
        return None

    warnings.showwarning = show
