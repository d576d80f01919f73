"""A sweep's table: each setting's rank, its mean over seeds, and its difference from a baseline."""

import json
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jaxda.config.schema import Config
from jaxda.data.tables.write import csv_fields
from jaxda.report.sweep import METRICS, note, select_note, show
from jaxda.sweep.grid import Point, setting_of, task_of
from jaxda.sweep.select import Select, is_lower_better

_FIGURES = ("seeds", "diverged", "mean", "baseline", "pairs", "difference", "low", "high")
_RANKING = ("score", "rank", "best_member")


class _Setting(NamedTuple):
    """Members that differ only in seed. `scores` are by seed, and lack those that diverged."""

    number: int
    values: dict[str, Any]
    config: Config
    members: list[str]
    scores: dict[int, float]
    diverged: list[str]


def tabulate(
    points: list[Point], results: list[dict[str, Any]], select: Select, scores: dict[str, float]
) -> dict[str, Any]:
    """The settings stay in the grid's order.

    Args:
        scores: by `select`, of each member that did not diverge. They alone decide the ranks.
    """
    sound = [result for result in results if not result.get("diverged")]
    available = (m for m in METRICS if sound and all(r.get(m) is not None for r in sound))
    metric = next(available, None)
    by_config: dict[str, _Setting] = {}
    for point, result in zip(points, results, strict=True):
        values = {key: value for key, value in point.values.items() if key != "seed"}
        new = _Setting(len(by_config) + 1, values, point.config, [], {}, [])
        setting = by_config.setdefault(setting_of(point.config), new)
        setting.members.append(point.name)
        if result.get("diverged"):
            setting.diverged.append(point.name)
        elif metric:
            setting.scores[point.config.seed] = result[metric]
    settings = list(by_config.values())
    ranking = _ranking(settings, select, scores)
    rows = [_row(x, _baseline(x, settings)) | ranking[x.number] for x in settings]
    return {
        "metric": metric,
        "note": note(metric),
        "select": select,
        "select_note": select_note(select, points[0].config.data.task),
        "selected": [row["best_member"] for row in rows if row["rank"] == 1],
        "keys": list(dict.fromkeys(key for setting in settings for key in setting.values)),
        "rows": rows,
    }


def as_json(table: dict[str, Any]) -> str:
    return json.dumps(table, indent=2, ensure_ascii=False, default=str) + "\n"


def as_csv(table: dict[str, Any]) -> str:
    lines = [["setting", *table["keys"], "metric", *_FIGURES, "select", *_RANKING]]
    for row in table["rows"]:
        values = (show(row["values"].get(key, "")) for key in table["keys"])
        figures = [table["metric"], *(row[key] for key in _FIGURES)]
        ranking = [table["select"], *(row[key] for key in _RANKING)]
        lines.append([row["setting"], *values, *figures, *ranking])
    return "".join(",".join(csv_fields(line).to_pylist()) + "\n" for line in lines)


def _ranking(
    settings: list[_Setting], select: Select, scores: dict[str, float]
) -> dict[int, dict[str, Any]]:
    """By its seeds' mean score, among the settings on the same data. A tie goes to the earlier."""
    ranking = {setting.number: dict.fromkeys(_RANKING) for setting in settings}
    peers: dict[str, list[tuple[float, int]]] = {}
    for setting in settings:
        if own := {name: scores[name] for name in setting.members if name in scores}:
            sign = 1 if is_lower_better(select, setting.config) else -1
            score = float(np.mean([*own.values()]))
            _, best = min((sign * value, name) for name, value in own.items())
            ranking[setting.number] |= {"score": score, "best_member": best}
            peers.setdefault(task_of(setting.config), []).append((sign * score, setting.number))
    for places in peers.values():
        for rank, (_, number) in enumerate(sorted(places), start=1):
            ranking[number]["rank"] = rank
    return ranking


def _baseline(setting: _Setting, settings: list[_Setting]) -> _Setting:
    """Of the settings on the same data: the likest source-only one, or else the first."""

    def data(other: _Setting) -> tuple[Any, ...]:
        entries = other.config.data
        return entries.source, entries.target, entries.test, entries.validation

    def agreements(other: _Setting) -> int:
        return sum(setting.values.get(key) == value for key, value in other.values.items())

    peers = [other for other in settings if data(other) == data(setting)]
    controls = [
        other
        for other in peers
        if other.config.method["name"] == "source_only" and "plus" not in other.config.method
    ]
    # Among controls alone, each would be its own baseline.
    return max(controls, key=agreements) if 0 < len(controls) < len(peers) else peers[0]


def _row(setting: _Setting, baseline: _Setting) -> dict[str, Any]:
    scores, others = setting.scores, {} if baseline is setting else baseline.scores
    differences = [score - others[seed] for seed, score in scores.items() if seed in others]
    low, high = _interval(differences)
    return {
        "setting": setting.number,
        "values": setting.values,
        "seeds": len(setting.members),
        "diverged": len(setting.diverged),
        "mean": _mean([*scores.values()]),
        "baseline": baseline.number,
        "pairs": len(differences),
        "difference": _mean(differences),
        "low": low,
        "high": high,
        "members": setting.members,
    }


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _interval(values: list[float]) -> tuple[float | None, float | None]:
    """Student's 95% interval for the mean."""
    if (n := len(values)) < 2:
        return None, None
    margin = special.stdtrit(n - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(n)
    return float(np.mean(values) - margin), float(np.mean(values) + margin)
