"""Puts the parts together as one HTML page."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2

from jaxda.data.read import is_named
from jaxda.report import advice, colours, decisions, shifts, verdict
from jaxda.report.wording import Wording, metric_name, number, warnings_of
from jaxda.result import Estimate, Notice, Result
from jaxda.store.files import replacing

if TYPE_CHECKING:  # they import the plotting library, which a check has no use for
    from jaxda.report.analysis import Analysis
    from jaxda.report.curves import Curve
    from jaxda.report.examples import Example

_log = logging.getLogger(__name__)
_CLASSES = 32
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|\\)?(?:[/\\][^\s/\\][^/\\\n]*)+[/\\]""")
NOT_DIAGNOSED = "The curves and the maps are left out; jaxda report RUN adds them."


class Tile(NamedTuple):
    """One large figure. It is `measured` if it rests on the target's labels."""

    title: str
    value: str
    note: str = ""
    measured: bool = False


def render(
    found: Result,
    names: tuple[str, str],
    commands: advice.Commands,
    *,
    curves: "Sequence[Curve] | None" = None,
    analysis: "Analysis | None" = None,
    examples: "Sequence[Example]" = (),
    missing: Sequence[str] = (),
    effect: verdict.Effect | None = None,
) -> str:
    """`names` are the two files', and `missing` says what is left out, and why."""
    wording = Wording.for_result(found)
    return template("page.html").render(
        found=found,
        run=found,
        wording=wording,
        source=names[0],
        target=names[1],
        tiles=list(_tiles(found, wording)),
        headline=verdict.headline(found, effect),
        changes=advice.changes(found),
        step=advice.next_step(found, commands),
        warnings=warnings_of(found),
        shares=_shares(found),
        curves=curves,
        analysis=analysis,
        examples=examples,
        missing=missing,
    )


def not_analysed(reason: Notice, *, with_examples: bool) -> str:
    """What the page says when the run's model or data is not at hand."""
    content = ", the examples’ content" if with_examples else ""
    return (
        f"The maps, the distance between the domains, the layers’ responses{content} and the "
        f"bound are left out, because {Wording().say(reason)}."
    )


def write(folder: Path, page: str) -> Path:
    """As `report.html`, unless a page of the user's own has that name."""
    path = folder / "report.html"
    count = 1
    while path.exists() and not _is_ours(path):
        count += 1
        path = folder / f"report-{count}.html"
    if count > 1:
        _log.warning("%s is not jaxda's, and is kept", folder / "report.html")
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
    return path


def _is_ours(page: Path) -> bool:
    with contextlib.suppress(OSError), page.open("rb") as file:
        return b": jaxda report</title>" in file.read(1 << 16)
    return False


def _tiles(found: Result, wording: Wording) -> Iterator[Tile]:
    if decisions.leading(found) != (found.main,):
        yield from _leading_tiles(found, wording)
        return
    short = wording.terms.short
    if found.scores:
        note = wording.fill(wording.terms.constant, **dataclasses.asdict(found.scores))
        score = wording.score(getattr(found.scores, found.main))
        yield Tile(f"Measured {short}", score, note, measured=True)
    yield from _tiles_of_a_run(found, wording)


def _tiles_of_a_run(result: Result, wording: Wording) -> Iterator[Tile]:
    main, short = result.main, wording.terms.short
    if target := result.target:
        unadapted = getattr(target.baseline, main, target.source_only.get(main))
        if unadapted is not None:
            title = "Your own model" if wording.has_own_model else "Without adapting"
            yield Tile(title, wording.score(unadapted), "on the same rows", measured=True)
    if result.estimate:
        yield _estimated(f"Estimated {short}", result.estimate, wording)
    if result.own_estimate and not result.target:
        yield _estimated("Your own model, estimated", result.own_estimate, wording)
    if source := result.source:
        note: str = source.scored_on
        if source.accuracy_range:
            note += ", " + " to ".join(map(wording.score, source.accuracy_range))
        score = wording.score(getattr(source.scores, main))
        yield Tile(f"{short.capitalize()} on the source", score, note)


def _leading_tiles(result: Result, wording: Wording) -> Iterator[Tile]:
    """One for each leading metric, from the best evidence that there is of it."""
    other = "your own model" if wording.has_own_model else "without adapting"
    for metric in decisions.leading(result):
        name, own = metric_name(metric), wording.for_metric(metric)
        estimate = result.estimates.get(metric)
        if target := result.target:
            notes = []
            if target.baseline:
                score = decisions.measured(result, target.baseline, metric)
                notes.append(f"{other}: {own.score(score)}")
            if estimate:
                notes.append(f"estimated: {own.score(estimate.value, 'rough')}")
            score = decisions.measured(result, target.scores, metric)
            yield Tile(f"Measured {name}", own.score(score), "; ".join(notes), measured=True)
        elif estimate:
            yield _estimated(f"Estimated {name}", estimate, own)
        elif source := result.source:
            score = decisions.measured(result, source.scores, metric)
            title = f"{decisions.title(metric)} on the source"
            yield Tile(title, own.score(score), source.scored_on)


def _estimated(title: str, estimate: Estimate, wording: Wording) -> Tile:
    value, low, high = (wording.score(x, "rough") for x in estimate)
    return Tile(title, value, f"likely {low} to {high}")


def _shares(found: Result) -> dict[str, dict[str, float | None]]:
    """Each class's share by each reckoning. Of many classes, those that differ most."""
    predicted = found.predicted_shares or {}
    source = found.source_shares or {}
    estimated = found.label_shift.target_shares if found.label_shift else {}
    labels = list(predicted)
    if len(labels) > _CLASSES:
        labels = sorted(labels, key=lambda c: -abs(predicted[c] - source.get(c, 0)))[:_CLASSES]
    kinds = {"source": source, "target": predicted, "third": estimated}
    return {c: {kind: shares.get(c) for kind, shares in kinds.items()} for c in labels}


def entry_name(entry: str) -> str:
    return entry if is_named(entry) else Path(entry).name


def _without_folders(text: str) -> str:
    return _FOLDERS.sub("…/", text)


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxda.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "colours": colours,
        "kinds": shifts.KINDS,
        "gist": shifts.gist,
        "in_brief": shifts.in_brief,
    }
    environment.filters |= {
        "percent": Wording().score,
        "number": number,
        "metric": metric_name,
        "pathless": _without_folders,
    }
    return environment.get_template(name)
