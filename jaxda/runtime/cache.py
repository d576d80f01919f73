"""Where results that can be computed again are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("JAXDA_CACHE") or platformdirs.user_cache_dir("jaxda"))
