"""A finished run's folder, and the way back from it to the data."""

import dataclasses
import json
import logging
from pathlib import Path
from typing import Any, Self

from jaxda.config.schema import Config
from jaxda.config.settings import anchor, read_toml
from jaxda.errors import InputError, reading
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Task, prepare, read_datasets
from jaxda.store.files import read_json
from jaxda.workflows.identity import stored_fingerprint

_log = logging.getLogger(__name__)


class Unavailable(Exception):
    """Why part of the page can't be made, in words that are safe to pass around."""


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
            config = Config.model_validate(anchor(read_toml(run / "config.toml"), run))
        return cls(run, config, read_json(run / "results.json"))

    def metrics(self) -> list[dict[str, Any]]:
        path = self.path / "metrics.jsonl"
        with reading(path, "a run's log"):
            lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
            return [json.loads(line) for line in lines]

    def reread(self, predictor: Predictor) -> Task:
        """The run's data, if it is still where and what it was."""
        # Only a correction has a "before" that is still to be scored.
        test = self.config.data.test if predictor.members[0].corrections else None
        data = self.config.data.model_copy(update={"test": test, "validation": None})
        try:
            task = prepare(self.config, read_datasets(data), start=predictor)
        except InputError as error:
            _log.warning("%s", error)  # it names a path, so it stays off the page
            raise Unavailable("the data can no longer be read from where it was") from error
        stored = stored_fingerprint(self.path)
        if changed := [role for role, sha in task.fingerprint.items() if stored.get(role) != sha]:
            raise Unavailable(f"the {' and '.join(changed)} data has changed since the run")
        return task
