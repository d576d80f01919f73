"""Where results that can be computed again are kept between runs."""

import os
from pathlib import Path

import platformdirs

from jaxda.errors import InputError


def cache_folder() -> Path:
    return folder_in("JAXDA_CACHE")


def folder_in(variable: str) -> Path:
    folder = os.environ.get(variable) or platformdirs.user_cache_dir("jaxda")
    if "://" in folder:
        raise InputError(f"{variable} must be a folder on a disk, not {folder}")
    return Path(folder).expanduser()
