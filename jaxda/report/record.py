"""A finished run's folder."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from jaxda import migrate
from jaxda.config.schema import Config
from jaxda.config.settings import anchor, read_toml
from jaxda.errors import InputError, reading
from jaxda.store.files import read_json


@dataclasses.dataclass(frozen=True)
class Record:
    """What a run wrote down."""

    path: Path
    config: Config
    results: dict[str, Any]

    @classmethod
    def open(cls, run: Path) -> Self:
        if not (run / "results.json").is_file():
            problem = "holds no results; has it finished?" if run.exists() else "does not exist"
            raise InputError(f"{run} {problem}")
        # Resolving the config would import any code that it names.
        with reading(run / "config.toml", "a run's config"):
            stored = migrate.config(read_toml(run / "config.toml"))
            config = Config.model_validate(anchor(stored, run))
        return cls(run, config, read_json(run / "results.json"))

    def metrics(self) -> list[dict[str, Any]]:
        path = self.path / "metrics.jsonl"
        with reading(path, "a run's log"):
            lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
            return [json.loads(line) for line in lines]
