"""Where benchmarks keep what they have measured: under a hash of the code that measured it."""

import functools
import hashlib
import importlib.metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNS = ROOT / "runs" / "benchmarks"
_LIBRARIES = ("jax", "flax", "optax", "numpy", "scikit-learn", "lightgbm")


def digest(package: Path, leave_out: tuple[str, ...] = ()) -> str:
    """A hash of the libraries' versions and the package's code, less paths that start so."""
    sha = hashlib.sha256(repr([*map(importlib.metadata.version, _LIBRARIES)]).encode())
    for file in sorted(package.rglob("*.py")):
        if not (name := file.relative_to(package).as_posix()).startswith(leave_out):
            sha.update(name.encode() + file.read_bytes())
    return sha.hexdigest()[:12]


@functools.cache
def measured(leave_out: tuple[str, ...] = ()) -> Path:
    """The folder for today's code. Those of other code are never read, and may be deleted."""
    return RUNS / digest(ROOT / "jaxda", leave_out)
