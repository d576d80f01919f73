"""The errors that jaxda raises on purpose."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path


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


@contextlib.contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Blame the file for whatever a parser raises on it.

    Parsers report damage with any exception at all, from `IndexError` to `zlib.error`, so keep
    the block down to the parser's own calls.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}") from error
    except Exception as error:
        raise InputError(f"{path} is cut short, damaged or not {kind}: {error}") from error


def check_format(path: Path, stored: int, newest: int) -> None:
    """Refuses a file that a later release wrote."""
    if stored > newest:
        raise InputError(
            f"{path} has format {stored}, and this jaxda reads up to {newest}; upgrade jaxda"
        )
