"""What the devices are, and how much data and compiled code they can hold."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

_MAPPINGS = Path("/proc/self/maps")
CROWDED = 30_000


def describe(devices: Sequence[Any]) -> str:
    """Such as `8 × NVIDIA H100 on 2 hosts`."""
    kinds = collections.Counter(device.device_kind for device in devices)
    named = ", ".join(f"{count} × {kind}" for kind, count in kinds.items())
    count = len({device.process_index for device in devices})
    return f"{named} in {count} processes" if count > 1 else named


def memory_share(share: float, on_cpu: int) -> int:
    """This share of an accelerator's memory, in bytes. The CPU's is not JAX's to share out."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    if not limit:
        return on_cpu
    # In whole GiB, since all hosts must reach the same decisions.
    return int(share * max(limit >> 30, 1) * 2**30)


def make_room() -> None:
    """Drops JAX's compiled programs once the process has many memory mappings.

    Each kernel for the CPU takes a few. Linux allows 65,530 by default, which some hundreds of fits
    of different shapes use up, and the compiler then crashes the process.
    """
    if _MAPPINGS.exists() and _MAPPINGS.read_bytes().count(b"\n") > CROWDED:
        jax.clear_caches()
