"""Settings for the whole process, which only a program of its own may change."""

import atexit
import gc
import io
import logging
import os
import sys

from jaxda.cli import compiled
from jaxda.runtime import allocator
from jaxda.runtime.buckets import as_addresses


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looks standard error up each time, since a progress bar redirects it.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + as_addresses(record.getMessage()), file=sys.stderr)


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    # After a checkpoint fails, its other writes each find that nothing waits for them.
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def set_up() -> None:
    sys.unraisablehook = _report_unraisable
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may be outside its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("jaxda")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    compiled.set_up()
    _let_idle_threads_sleep()
    # Importing JAX makes a million objects, and searching them for cycles takes a tenth longer.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    allocator.set_up()


def _let_idle_threads_sleep() -> None:
    """NumPy, SciPy and OpenMP each have a pool, whose threads spin for milliseconds after a job.

    On a small table they would take the cores from each other, and from XLA's compiler. The
    libraries read these variables when they are loaded.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # 2¹² cycles
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def set_up_jax() -> None:
    """Apart from `set_up`, since it costs the import."""
    import jax

    # Steps then take their memory in the main thread, whose heap has no limit on a block's size.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
