"""A command that may be pre-empted, and may be one of several processes."""

import contextlib
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

from jaxda.cli import process
from jaxda.cli.signals import Interrupted, leaving_on_signal
from jaxda.errors import DiskError, InputError, Stopped, TrainingError
from jaxda.runtime.buckets import as_addresses

_EXIT_STATUS = {InputError: 2, Stopped: 75, TrainingError: 1, DiskError: 1}
EXPECTED = tuple(_EXIT_STATUS)


def exit_status(error: BaseException) -> int:
    return next(status for kind, status in _EXIT_STATUS.items() if isinstance(error, kind))


@contextlib.contextmanager
def job(has_summary: bool = True) -> Iterator[None]:
    """Stops on a signal, and joins the other processes if the environment names any.

    Args:
        has_summary: standard output is for the user to read, and can't be an output file.
    """
    settings = _cluster_settings()
    with _joined(settings) if settings else contextlib.nullcontext(), leaving_on_signal():
        process.set_up_jax()
        _name_devices(sys.stdout if has_summary else sys.stderr)
        yield


def _name_devices(stream: TextIO) -> None:
    """At the start, since a job that has missed its accelerator may go on for days."""
    from jaxda.runtime import devices, hosts

    try:
        found = hosts.devices()
    except (RuntimeError, AssertionError) as error:  # the second, if JAX skips a missing GPU
        asked = os.environ.get("JAX_PLATFORMS", "")
        cause = str(error).partition("\n")[0] or "there is none"
        raise TrainingError(f"no device for JAX_PLATFORMS={asked}: {cause}") from error
    if hosts.is_first():
        print(f"Devices: {devices.describe(found)}", file=stream, flush=True)


def _cluster_settings() -> dict[str, Any] | None:
    """The arguments of `jax.distributed.initialize`. JAX looks for a cluster only if told to."""
    count = os.environ.get("JAXDA_PROCESSES") or "1"
    if count == "auto":
        return {"cluster_detection_method": None}
    if not count.isdecimal() or not int(count):
        raise InputError(f"JAXDA_PROCESSES must be a positive number or auto, not {count!r}")
    if int(count) == 1:
        return None
    own, address = (os.environ.get(n, "") for n in ("JAXDA_PROCESS_ID", "JAX_COORDINATOR_ADDRESS"))
    if not own.isdecimal() or int(own) >= int(count):
        raise InputError(f"JAXDA_PROCESS_ID must be from 0 to {int(count) - 1}, not {own!r}")
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal():
        raise InputError(f"JAX_COORDINATOR_ADDRESS must be process 0's HOST:PORT, not {address!r}")
    return {
        "coordinator_address": address,
        # JAX would listen on every interface, even for processes that are all on this machine.
        "coordinator_bind_address": address if host in ("127.0.0.1", "localhost") else None,
        "num_processes": int(count),
        "process_id": int(own),
        "cluster_detection_method": "deactivate",
    }


@contextlib.contextmanager
def _joined(settings: dict[str, Any]) -> Iterator[None]:
    """All the processes end with one status, or else at once."""
    from jaxda.runtime import hosts

    _connect(settings)
    token = hosts.together.set(True)
    try:
        _compile_alike()
        with _sharing_errors():
            hosts.roll_call()  # the CPU's connections time out if some process comes late
            if not hosts.is_first():
                _keep_quiet()
            yield
            hosts.roll_call()
    except hosts.PeerFailed as failure:
        if hosts.is_first():
            print(f"jaxda: {failure}", file=sys.stderr)
        sys.exit(failure.status)
    except Interrupted as error:
        _exit_now(str(error), exit_status(error))
    except BaseException as error:
        if "gloo" in str(error).lower():
            _exit_now(f"lost contact with another process ({error!s:.200})", 1)
        traceback.print_exc()
        _exit_now("this process failed, so the others will", 1)
    finally:
        hosts.together.reset(token)


def _connect(settings: dict[str, Any]) -> None:
    import jax

    if jax.distributed.is_initialized():
        return
    # It would take SIGTERM for itself, and it knows nothing of Ctrl-C.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**settings)
    except ValueError as error:
        raise InputError(f"JAXDA_PROCESSES is set, but JAX found no cluster: {error}") from error


def _compile_alike() -> None:
    """On the CPU, only process 0 reads the cache. In JAX 0.12.1 its collectives may then hang."""
    import jax

    if jax.default_backend() == "cpu":
        jax.config.update("jax_enable_compilation_cache", False)


@contextlib.contextmanager
def _sharing_errors() -> Iterator[None]:
    from jaxda.runtime import hosts

    try:
        yield
    except Interrupted:
        raise  # perhaps halfway through an exchange
    except EXPECTED as error:
        hosts.give_up(as_addresses(error), exit_status(error))


def _keep_quiet() -> None:
    from jaxda.runtime.progress import console

    logging.getLogger("jaxda").setLevel(logging.ERROR)
    console.quiet = True


def _exit_now(message: str, status: int) -> NoReturn:
    """An ordinary exit would wait five minutes for the other processes to exit too."""
    print(f"jaxda: {message}", file=sys.stderr, flush=True)
    os._exit(status)
