"""What the processes of one job say to each other.

Every process runs the same program, and each exchange begins with a roll call. So a process that
fails can answer the next roll call with its error, and the others never wait for it in vain.
With one process, these functions do nothing more than the work that they are given, and
import no JAX.
"""

import contextvars
import functools
import json
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_T = TypeVar("_T")
_BLOCK = 4096  # messages are padded to a multiple of this, so that they share a compilation

#: Off by default, since a program that uses jaxda as a library may have processes of its own.
together = contextvars.ContextVar("together", default=False)


class PeerFailed(BaseException):
    """Another process has given up. Nothing may catch this and go on."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def count() -> int:
    if not together.get():
        return 1
    import jax

    return jax.process_count()


def index() -> int:
    """This process's number."""
    if not together.get():
        return 0
    import jax

    return jax.process_index()


def is_first() -> bool:
    """Whether this is the process that writes."""
    return index() == 0


def devices() -> list[Any]:
    """All the devices that the job trains on."""
    import jax

    return jax.devices() if together.get() else jax.local_devices()


def roll_call(number: int = 0) -> list[int]:
    """Waits for every process, and returns each one's number.

    Raises:
        PeerFailed: one of them answered with `give_up`.
    """
    return _answer(number, b"") if count() > 1 else [number]


def give_up(message: str, status: int) -> None:
    """Answers the others' next roll call. It raises as theirs does, with the first's error."""
    _answer(0, json.dumps([message, status]).encode())


def anyone(flag: bool) -> bool:
    return any(roll_call(flag))


def on_first(work: Callable[[], _T]) -> _T:
    """The first process does the work alone, and all get its result, which must suit JSON."""
    if count() == 1:
        return work()

    def encoded() -> bytes:
        result = work()
        return b"" if result is None else json.dumps(result).encode()

    return json.loads(bytes_from_first(encoded) or "null")


def first_only(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Makes every call of the function go through `on_first`."""

    @functools.wraps(function)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return on_first(lambda: function(*args, **kwargs))

    return wrapped


def bytes_from_first(work: Callable[[], bytes]) -> bytes:
    if count() == 1:
        return work()
    message = _alone(work) if is_first() else b""
    size = roll_call(len(message))[0]
    return _broadcast(message, size, sender=0) if size else b""


def as_on_first(tree: _T) -> _T:
    """The first process's arrays, given arrays of the same shapes and types."""
    if count() == 1:
        return tree
    import jax

    leaves, structure = jax.tree.flatten(jax.tree.map(np.asarray, tree))
    joined = np.frombuffer(bytes_from_first(lambda: b"".join(x.tobytes() for x in leaves)), "u1")
    parts = np.split(joined, np.cumsum([leaf.nbytes for leaf in leaves])[:-1])
    pairs = zip(parts, leaves, strict=True)
    firsts = [part.copy().view(own.dtype).reshape(own.shape) for part, own in pairs]
    return jax.tree.unflatten(structure, firsts)


def by_numbers(function: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
    """`function(np.arange(size))`, with each process taking a share of the numbers."""
    if count() == 1:
        return function(np.arange(size))
    each = -(-size // count())
    numbers = np.minimum(each * index() + np.arange(each), size - 1)
    share = _alone(lambda: function(numbers))
    roll_call()
    return np.concatenate(_gather(share))[:size]


def _alone(work: Callable[[], _T]) -> _T:
    token = together.set(False)
    try:
        return work()
    finally:
        together.reset(token)


def _answer(number: int, failure: bytes) -> list[int]:
    numbers, sizes = _gather(np.array([number, len(failure)], np.int64)).T
    if sizes.any():
        failed = int(np.flatnonzero(sizes)[0])
        message, status = json.loads(_broadcast(failure, int(sizes[failed]), failed))
        raise PeerFailed(f"process {failed}: {message}" if failed else message, status)
    return numbers.tolist()


def _gather(array: np.ndarray) -> np.ndarray:
    """Each process's array. They travel as bytes, since JAX would narrow 64-bit values."""
    from jax.experimental import multihost_utils

    gathered = multihost_utils.process_allgather(np.frombuffer(array.tobytes(), np.uint8))
    return gathered.view(array.dtype).reshape(-1, *array.shape)


def _broadcast(message: bytes, size: int, sender: int) -> bytes:
    from jax.experimental import multihost_utils

    sends = index() == sender
    padded = (message if sends else b"").ljust(size + -size % _BLOCK, b"\0")
    words = multihost_utils.broadcast_one_to_all(np.frombuffer(padded, np.uint32), sends)
    return words.tobytes()[:size]
