"""Keeps a long-lived process from holding more compiled programs than the system allows."""

from pathlib import Path

import jax

_MAPPINGS = Path("/proc/self/maps")
CROWDED = 30_000


def make_room() -> None:
    """Drops JAX's compiled programs once the process has many memory mappings.

    Each kernel for the CPU takes a few. Linux allows 65,530 by default, which some hundreds of fits
    of different shapes use up, and the compiler then crashes the process.
    """
    if _MAPPINGS.exists() and _MAPPINGS.read_bytes().count(b"\n") > CROWDED:
        jax.clear_caches()
