"""A sweep's table: each setting's mean over seeds, and its paired difference from a baseline."""

import json
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jaxda.config.schema import Config
from jaxda.data.tables.write import csv_fields
from jaxda.report.sweep import METRICS, note, show
from jaxda.sweep.grid import Point, setting_of

_FIGURES = ("seeds", "diverged", "mean", "baseline", "pairs", "difference", "low", "high")


class _Setting(NamedTuple):
    """Members that differ only in seed. `scores` are by seed, and lack those that diverged."""

    number: int
    values: dict[str, Any]
    config: Config
    members: list[str]
    scores: dict[int, float]
    diverged: list[str]


def tabulate(points: list[Point], results: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings stay in the grid's order: none is ranked or chosen."""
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
    return {
        "metric": metric,
        "note": note(metric),
        "keys": list(dict.fromkeys(key for setting in settings for key in setting.values)),
        "rows": [_row(setting, _baseline(setting, settings)) for setting in settings],
    }


def as_json(table: dict[str, Any]) -> str:
    return json.dumps(table, indent=2, ensure_ascii=False, default=str) + "\n"


def as_csv(table: dict[str, Any]) -> str:
    lines = [["setting", *table["keys"], "metric", *_FIGURES]]
    for row in table["rows"]:
        values = (show(row["values"].get(key, "")) for key in table["keys"])
        lines.append([row["setting"], *values, table["metric"], *(row[f] for f in _FIGURES)])
    return "".join(",".join(csv_fields(line).to_pylist()) + "\n" for line in lines)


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
