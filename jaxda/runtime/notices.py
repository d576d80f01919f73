"""Passes logged warnings on, so that none is seen in the terminal alone."""

import contextlib
import logging
import threading
import warnings
from collections.abc import Iterator


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self.thread = threading.get_ident()  # a search may fit several estimators at once

    def emit(self, record: logging.LogRecord) -> None:
        if threading.get_ident() == self.thread and record.getMessage() not in self.messages:
            self.messages.append(record.getMessage())


@contextlib.contextmanager
def collected() -> Iterator[list[str]]:
    """A list that gains each warning that jaxda logs within the block."""
    logger, collector = logging.getLogger("jaxda"), _Collector()
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)


@contextlib.contextmanager
def as_python_warnings() -> Iterator[None]:
    """Gives them to `warnings` once the block ends, as from the caller of its function.

    Within another collector it leaves them to that one.
    """
    handlers = logging.getLogger("jaxda").handlers
    nested = any(getattr(each, "thread", None) == threading.get_ident() for each in handlers)
    with collected() as messages:
        yield
    for message in () if nested else messages:
        warnings.warn(message, stacklevel=4)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """For reading a file again, whose notes and warnings have been given."""
    logger = logging.getLogger("jaxda")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
