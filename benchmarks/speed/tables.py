"""The outcomes as Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.speed.contest import Outcome, Result

Sections = dict[str, list[Outcome]]

_COLUMNS = "Work", "Who", "Time", "× jaxda's", "Floor", "Compilation", "Peak memory", "Check"


def markdown(setting: dict[str, str], sections: Sections) -> str:
    parts = ["\n".join(f"- {name}: {value}" for name, value in setting.items())]
    aimed = [x for outcomes in sections.values() for x in outcomes if x.case.target]
    if aimed:
        parts += ["### Targets", _table(("Work", "Target", "Measured", "Met"), map(_target, aimed))]
    for name, outcomes in sections.items():
        rows = (row for outcome in outcomes for row in _rows(outcome))
        parts += [f"### {name.capitalize()}", _table(_COLUMNS, rows)]
    return "\n\n".join(parts) + "\n"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_figures(scale * seconds)} {unit}"


def _rows(outcome: Outcome) -> Iterable[Sequence[str]]:
    ours, floor = outcome.results[0], outcome.floor
    for result in outcome.results:
        title = outcome.case.title if result is ours else ""
        if result.seconds is None or ours.seconds is None:
            yield title, result.name, "", "", "", "", "", result.absent
            continue
        yield (
            title,
            result.name,
            duration(result.seconds),
            "" if result is ours else _figures(result.seconds / ours.seconds),
            f"{duration(floor.seconds)}, {floor.bound_by}" if floor and result is ours else "",
            f"{result.compile_seconds:.1f} s",
            _megabytes(result.peak_bytes),
            _check(result),
        )


def _check(result: Result) -> str:
    if result.gap is None:
        return result.other_work and f"other work: {result.other_work}"
    return f"{'agrees to' if result.agrees else 'DISAGREES by'} {result.gap:.0e}"


def _target(outcome: Outcome) -> Sequence[str]:
    target, ours = outcome.case.target, outcome.results[0]
    assert target and ours.seconds
    if target.ratio:
        rivals = [x.seconds for x in outcome.results if x.peer in target.over and x.seconds]
        ratio = min(rivals, default=0) / ours.seconds
        goal = f"{target.ratio:g} × over {' and '.join(target.over)}"
        met = ratio >= target.ratio
        measured = f"{_figures(ratio)} ×" if rivals else ""
    elif target.seconds:
        goal, measured = duration(target.seconds), duration(ours.seconds)
        met = ours.seconds <= target.seconds
    else:
        goal, measured = _megabytes(target.memory), _megabytes(ours.peak_bytes)
        met = (ours.peak_bytes or 0) <= (target.memory or 0)
    return outcome.case.title, goal, measured, ("yes" if met else "no") if measured else "not run"


def _figures(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def _megabytes(count: float | None) -> str:
    return "" if count is None else f"{_figures(round(count / 1e6, 1))} MB"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "\n".join("| " + " | ".join(x.replace("|", "\\|") for x in row) + " |" for row in lines)
