"""The errors that jaxda raises on purpose."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in a file, a config or an argument. The command line exits with status 2."""


class TrainingError(RuntimeError):
    """A run that began and could not finish. The command line exits with status 1."""


class DiskError(OSError):
    """A disk that is full or failing. The command line exits with status 1."""


class Stopped(Exception):
    """A run that was asked to stop, and saved a checkpoint. The command line exits with 75."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right one."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    shown = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return InputError(f"unknown {kind} {name!r}; the choices are {shown}")
