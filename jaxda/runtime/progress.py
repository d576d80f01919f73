"""Progress bars, on standard error. At most one is drawn at a time, and none in a log file."""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

console = Console(stderr=True)

_log = logging.getLogger(__name__)
_of_stages = contextvars.ContextVar[progress.Progress | None]("of_stages", default=None)


def progress_bar(shown: bool = True) -> progress.Progress:
    """For work that can be counted. Within `stages` it draws nothing."""
    columns = progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    return _bar(*columns, shown=shown and _of_stages.get() is None)


@contextlib.contextmanager
def stages(count: int) -> Iterator[Callable[[], None]]:
    """One bar for a job of several stages. It yields the function that ends a stage."""
    with _bar(progress.TimeElapsedColumn(), shown=True) as bar:
        row = bar.add_task("", total=count)
        token = _of_stages.set(bar)
        try:
            yield lambda: bar.advance(row)
        finally:
            _of_stages.reset(token)


def doing(activity: str) -> None:
    """Names the present work beside the bar of `stages`."""
    _log.debug("%s", activity)
    if bar := _of_stages.get():
        bar.update(bar.task_ids[0], description=f"{activity:<36.36}")


def _bar(*columns: progress.ProgressColumn, shown: bool) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )
