"""What the accuracy benchmarks share: resumable trials, and Markdown tables."""

import hashlib
import json
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.cache import ROOT, measured
from jaxda.cli import process
from jaxda.config.request import Request
from jaxda.config.settings import anchor, merge, parse_overrides, read_toml
from jaxda.run.run import Run
from jaxda.runtime import plugins
from jaxda.store.folder import RunFolder


class Trial(NamedTuple):
    folder: Path
    results: dict[str, Any]
    curve: list[dict[str, Any]]

    @property
    def last(self) -> float:
        """The last step's accuracy, in percent."""
        return 100 * self.results["target_accuracy"]

    @property
    def best(self) -> float:
        """The best accuracy among the evaluated steps, which is a choice by target labels."""
        return max([self.last, *(100 * record["target_accuracy"] for record in self.curve)])


def trial(config: str, settings: Mapping[str, Any], keep_model: bool = False) -> Trial:
    """Runs `configs/CONFIG.toml` with these keys changed, unless that has been done by this code.

    Naming another method drops the keys that the file has for its own.
    """
    path = ROOT / "configs" / f"{config}.toml"
    written = read_toml(path)
    overrides = [f"{key}={json.dumps(value)}" for key, value in sorted(settings.items())]
    if settings.get("method.name", written["method"]["name"]) != written["method"]["name"]:
        del written["method"]
    given = merge(anchor(written, path.parent), parse_overrides(overrides))
    own = plugins.file_of(str(settings.get("method.name", "")))
    folder = folder_for("trials", given, own and own.read_text(encoding="utf-8"))
    if not (folder / "results.json").exists():
        process.set_up()
        process.set_up_jax()
        scores = Run.fit(Request(given), RunFolder(folder)).result.scores
        print(config, *overrides, f"-> {scores.accuracy:.4f}", file=sys.stderr)
        discard(folder, "checkpoints", *(() if keep_model else ("model",)))
    return read_trial(folder)


def method_settings(name: str, **keys: Any) -> dict[str, Any]:
    """The dotted settings of a method with these keys."""
    return {f"method.{key}": value for key, value in {"name": name, **keys}.items()}


def folder_for(name: str, *identity: Any) -> Path:
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return measured() / name / digest[:12]


def discard(folder: Path, *names: str) -> None:
    """Hundreds of trials' weights would fill the disk."""
    for name in names:
        shutil.rmtree(folder / name, ignore_errors=True)


def read_trial(folder: Path) -> Trial:
    log = folder / "metrics.jsonl"
    records = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    curve = [record for record in records if "target_accuracy" in record]
    return Trial(folder, json.loads((folder / "results.json").read_text()), curve)


def between(benchmark: str, source: str, target: str) -> dict[str, Any]:
    return {"data.source": f"{benchmark}:{source}", "data.target": f"{benchmark}:{target}"}


def task_name(source: str, target: str) -> str:
    return f"{source[0].upper()}→{target[0].upper()}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
