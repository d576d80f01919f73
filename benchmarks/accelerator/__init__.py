"""Checks and timings for a GPU or a TPU, in parts. A check has `passed`; a timing has its aim.

Each part imports JAX itself, so that the process which starts them leaves the device free.
"""

from typing import Any

Found = dict[str, Any]
