"""What a user has asked for, by any way in."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from jaxda.config.method_table import Recipe
from jaxda.config.resolve import data_section, method_name, resolve
from jaxda.config.schema import Config, DataConfig
from jaxda.config.settings import Settings, anchor, load_settings, merge, parse_overrides
from jaxda.errors import InputError
from jaxda.problem.profile import Profile


@dataclasses.dataclass(frozen=True)
class Request:
    """Settings, before any default is filled in.

    Attributes:
        chooses: the keys that are unset are chosen from the data. `auto` always has that.
        method, module: objects that stand in for the `[method]` table and for `model.name`.
        file: the config that the settings came from, for messages.
        kept: values that an earlier attempt at this run took as defaults. They outrank today's.
    """

    given: Settings
    chooses: bool = False
    method: Recipe | None = None
    module: Any = None
    file: Path | None = None
    kept: Settings = dataclasses.field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path, overrides: Iterable[str] = ()) -> Self:
        """A config file, with `KEY=VALUE` overrides."""
        return cls(load_settings(path, overrides), file=path)

    @classmethod
    def to_adapt(
        cls, sources: Sequence[str], target: str, label: str | None, overrides: Iterable[str]
    ) -> Self:
        """What `jaxda adapt`'s arguments stand for."""
        data: Settings = {"source": list(sources), "target": target}
        if label:
            data["label"] = label
        given = merge({"data": data, "method": {"name": "auto"}}, parse_overrides(overrides))
        return cls(anchor(given, Path()), chooses=True)

    @property
    def needs_profile(self) -> bool:
        return self.chooses or method_name(self.given) == "auto"

    def data(self) -> DataConfig:
        with self._naming_file():
            return data_section(merge(self.kept, self.given), self.method)

    def resolve(self, source: Profile | None = None) -> Config:
        with self._naming_file():
            return resolve(merge(self.kept, self.given), self.method, source)

    @contextlib.contextmanager
    def _naming_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.file is None:
                raise
            raise InputError(f"{self.file}: {error}") from error
