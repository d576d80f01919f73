"""Gives every contestant the same allocator, the same precision and an empty cache."""

import contextlib
import os

import jax

from benchmarks.speed import hardware
from jaxda.runtime import allocator


def set_up(scratch: str) -> None:
    allocator.set_up()
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # as the command line does
    jax.config.update("jax_enable_compilation_cache", False)
    os.environ |= {
        "TORCHINDUCTOR_CACHE_DIR": scratch,
        "TORCHINDUCTOR_FREEZING": "1",  # lets inference fold and repack its weights
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    with contextlib.suppress(ModuleNotFoundError):
        import torch

        # Adam's moments decay into denormals, which XLA flushes. New threads inherit this.
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    if not hardware.on_cpu():
        jax.config.update("jax_default_matmul_precision", "highest")
