"""A report in memory."""

import html
import os
from collections.abc import Iterator, Mapping
from typing import Any

from jaxda.report import advice, page, verdict
from jaxda.report.results import as_json
from jaxda.result import Result
from jaxda.store.files import replacing
from jaxda.store.mirror import writable_file


class Report(Mapping[str, Any]):
    """The keys of `results.json`, as a mapping that a notebook displays as the page."""

    def __init__(self, found: Result) -> None:
        self._found = found
        self._results = as_json(found)

    def __getitem__(self, key: str) -> Any:
        return self._results[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        answer = verdict.headline(self._found)
        step = advice.next_step(self._found, advice.PYTHON)
        return "\n".join([answer.outcome, *answer.details, *advice.changes(self._found), step.text])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page as one HTML file."""
        with writable_file(str(path)) as local, replacing(local) as file:
            file.write(self._page().encode(errors="replace"))

    def _page(self) -> str:
        return page.render(self._found, ("X", "X_target"), advice.PYTHON)

    def _repr_html_(self) -> str:
        # In a frame, the page's styles stay off the notebook.
        style = "width: 100%; height: 44rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'
