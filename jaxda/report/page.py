"""Gathers the parts, and writes the page."""

import logging
import math
import re
from pathlib import Path
from typing import Any

import jinja2

from jaxda.data.read import is_named, read
from jaxda.predictor import storage
from jaxda.problem.problem import Task
from jaxda.report import charts
from jaxda.report.analysis import analyse
from jaxda.report.curves import curves
from jaxda.report.examples import least_confident, with_content
from jaxda.report.record import Record, Unavailable
from jaxda.report.verdict import verdict
from jaxda.runtime import plugins
from jaxda.store.files import replacing

_log = logging.getLogger(__name__)
_CLASSES = 32
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|\\)?(?:[/\\][^\s/\\][^/\\\n]*)+[/\\]""")


def write_report(
    run: Path, *, task: Task | None = None, module: Any = None, show_examples: bool = False
) -> Path:
    """Writes `report.html` in a finished run's folder, and returns its path.

    Args:
        task: the run's data as `prepare` gave it. Without it, the data is read again.
        module: for a model of your own, as in `jaxda.load`.
        show_examples: include the content of the least confident examples.
    """
    record = Record.open(run)
    results, data = record.results, record.config.data
    examples, analysis = least_confident(run / "predictions.csv"), None
    try:
        if module is None and plugins.is_import_path(record.config.model.name):
            raise Unavailable("the model is code of your own, and --module did not name it")
        predictor = storage.load(run, module=module)
        task = task or record.reread(predictor)
    except Unavailable as reason:
        content = ", the examples’ content" if show_examples else ""
        missing = [
            f"The maps, the distance between the domains, the layers’ responses{content} and the "
            f"bound are left out, because {reason}."
        ]
        _log.warning("%s", missing[0])
    else:
        analysis = analyse(record, predictor, task, module)
        missing = analysis.missing
        if show_examples:
            target = read(data.target, data.table_options)
            examples = [with_content(example, target) for example in examples]

    page = _template().render(
        results=results,
        source=" + ".join(map(_entry_name, data.source)) or "a trained model",
        target=_entry_name(data.target),
        verdict=verdict(results, analysis and analysis.effect),
        curves=curves(record.metrics(), restart="candidates" in results),
        analysis=analysis,
        shares=_shares(results),
        examples=examples,
        missing=missing,
    )
    with replacing(path := run / "report.html") as file:
        file.write(page.encode(errors="replace"))
    return path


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
