"""How the process takes and returns memory. Only a program of its own may change that."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def set_up() -> None:
    """Before JAX first uses a device."""
    # JAX would take 75% of a GPU's memory at once, and a second command would then fail.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if platform.libc_ver()[0] == "glibc":
        # Otherwise XLA's working memory goes back to the kernel after each step, and faulting it
        # in again takes a third of a convolutional step's time.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
