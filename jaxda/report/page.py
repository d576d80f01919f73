"""Puts the parts together as one HTML page."""

import contextlib
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from jaxda.data.read import is_named
from jaxda.report import advice, colours
from jaxda.report.verdict import Verdict, of_check, of_run
from jaxda.store.files import replacing

if TYPE_CHECKING:  # they import the plotting library, which a check has no use for
    from jaxda.report.analysis import Analysis
    from jaxda.report.curves import Curve
    from jaxda.report.examples import Example

_log = logging.getLogger(__name__)
_CLASSES = 32
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|\\)?(?:[/\\][^\s/\\][^/\\\n]*)+[/\\]""")


def render(
    results: dict[str, Any],
    names: tuple[str, str],
    commands: advice.Commands,
    curves: "Sequence[Curve] | None" = None,
    analysis: "Analysis | None" = None,
    examples: "Sequence[Example]" = (),
    missing: Sequence[str] = (),
) -> str:
    """The page of a run's results, or a check's. `missing` says what is left out, and why."""
    return _template().render(
        results=results,
        source=names[0],
        target=names[1],
        verdict=verdict_of(results, analysis),
        changes=advice.changes(results),
        steps=advice.next_steps(results, commands),
        curves=curves,
        analysis=analysis,
        shares=_shares(results),
        examples=examples,
        missing=missing,
    )


def verdict_of(results: dict[str, Any], analysis: "Analysis | None" = None) -> Verdict:
    if "adapt_again" in results:
        return of_check(results)
    return of_run(results, analysis.effect if analysis else None)


def write(folder: Path, page: str) -> Path:
    """As `report.html`, unless a page of the user's own has that name."""
    path, number = folder / "report.html", 1
    while path.exists() and not _is_ours(path):
        number += 1
        path = folder / f"report-{number}.html"
    if number > 1:
        _log.warning("%s is not jaxda's, and is kept", folder / "report.html")
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
    return path


def _is_ours(page: Path) -> bool:
    with contextlib.suppress(OSError), page.open("rb") as file:
        return b": jaxda report</title>" in file.read(1 << 16)
    return False


def _shares(results: dict[str, Any]) -> dict[str, dict[str, float | None]]:
    """Each class's share by each reckoning. Of many classes, those that differ most."""
    predicted, source = results.get("predicted_shares", {}), results.get("source_shares") or {}
    estimated = (results.get("label_shift") or {}).get("target_shares") or {}
    labels = list(predicted)
    if len(labels) > _CLASSES:
        labels = sorted(labels, key=lambda c: -abs(predicted[c] - source.get(c, 0)))[:_CLASSES]
    kinds = {"source": source, "target": predicted, "third": estimated}
    return {c: {kind: shares.get(c) for kind, shares in kinds.items()} for c in labels}


def entry_name(entry: str) -> str:
    return entry if is_named(entry) else Path(entry).name


def _without_folders(text: str) -> str:
    return _FOLDERS.sub("…/", text)


def _formatter(spec: str) -> Any:
    return lambda x: "–" if x is None or not math.isfinite(x) else format(x, spec)


def _number(value: float | None) -> str:
    is_large = value is not None and 1000 <= abs(value) < 1e9
    return _formatter(",.0f" if is_large else ".3g")(value)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxda.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"colours": colours, "kinds": advice.KINDS}
    environment.filters |= {
        "percent": _formatter(".1%"),
        "number": _number,
        "pathless": _without_folders,
    }
    return environment.get_template("page.html")
