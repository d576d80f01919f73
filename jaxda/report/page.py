"""Puts the parts together as one HTML page."""

import math
import re
from pathlib import Path
from typing import Any

import jinja2

from jaxda.data.read import is_named
from jaxda.report import charts
from jaxda.report.analysis import Analysis
from jaxda.report.curves import curves
from jaxda.report.examples import Example
from jaxda.report.record import Record
from jaxda.report.verdict import verdict

_CLASSES = 32
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|\\)?(?:[/\\][^\s/\\][^/\\\n]*)+[/\\]""")


def render(
    record: Record, analysis: Analysis | None, examples: list[Example], missing: list[str]
) -> str:
    """`missing` has a sentence for each part that is left out."""
    results, data = record.results, record.config.data
    return _template().render(
        results=results,
        source=" + ".join(map(_entry_name, data.source)) or "a trained model",
        target=_entry_name(data.target),
        verdict=verdict(results, analysis.effect if analysis else None),
        curves=curves(record.metrics(), restart="candidates" in results),
        analysis=analysis,
        shares=_shares(results),
        examples=examples,
        missing=missing,
    )


def _shares(results: dict[str, Any]) -> dict[str, dict[str, float | None]]:
    """Each class's share by each reckoning. Of many classes, those that differ most."""
    predicted, source = results["predicted_shares"], results.get("source_shares") or {}
    estimated = (results.get("label_shift") or {}).get("target_shares") or {}
    labels = list(predicted)
    if len(labels) > _CLASSES:
        labels = sorted(labels, key=lambda c: -abs(predicted[c] - source.get(c, 0)))[:_CLASSES]
    kinds = {"source": source, "target": predicted, "third": estimated}
    return {c: {kind: shares.get(c) for kind, shares in kinds.items()} for c in labels}


def _entry_name(entry: str) -> str:
    return entry if is_named(entry) else Path(entry).name


def _without_folders(text: str) -> str:
    return _FOLDERS.sub("…/", text)


def _formatter(spec: str) -> Any:
    return lambda x: "–" if x is None or not math.isfinite(x) else format(x, spec)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxda.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["charts"] = charts
    environment.filters |= {
        "percent": _formatter(".1%"),
        "number": _formatter(".3g"),
        "pathless": _without_folders,
    }
    return environment.get_template("page.html")
