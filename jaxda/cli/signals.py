"""What SIGTERM and Ctrl-C do to a command that can be run again."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from jaxda.errors import Stopped


class Interrupted(Stopped):
    """A stop at any point of the program, which other processes know nothing of."""


@contextlib.contextmanager
def leaving_on_signal() -> Iterator[None]:
    """Stops at once. That is for whenever there is no progress to save."""
    received = threading.Event()

    def leave(*_: object) -> None:
        received.set()
        raise KeyboardInterrupt

    with _handled(signal.SIGINT, leave), _handled(signal.SIGTERM, leave):
        try:
            yield
        except BaseException:  # an import or a parser may have turned it into its own error
            if received.is_set():
                raise Interrupted("stopped; run the same command to go on") from None
            raise


@contextlib.contextmanager
def saving_on_signal(stop: threading.Event) -> Iterator[None]:
    """Sets `stop`. A second Ctrl-C cuts the save short, but not a SIGTERM: schedulers repeat it."""
    usual = signal.getsignal(signal.SIGINT)

    def ask_to_stop(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, usual)

    with _handled(signal.SIGTERM, ask_to_stop), _handled(signal.SIGINT, ask_to_stop):
        yield


@contextlib.contextmanager
def _handled(number: int, handler: Callable[..., None]) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)
