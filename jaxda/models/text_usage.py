"""A text encoder's files, and what its publisher says in them about how to use it."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

from jaxda.errors import InputError, reading
from jaxda.models import weight_files
from jaxda.models.bert import Pooling
from jaxda.runtime import buckets

_KEY = "model.text_encoder"
_POOLINGS: dict[str, Pooling] = {
    "cls": "cls",
    "cls_token": "cls",
    "mean": "mean",
    "mean_tokens": "mean",
    "max": "max",
    "max_tokens": "max",
    "mean_sqrt_len_tokens": "mean_sqrt_length",
}
#: E5's models name their prefix in their card alone, and in these words.
_E5_CARD = 'should start with "query: "'
E5_PREFIX = "query: "


class Usage(NamedTuple):
    """As sentence-transformers would use the model.

    Attributes:
        prefix: it goes before each text.
        tokens: the most that it was trained to read, if that is stated.
    """

    prefix: str = ""
    pooling: Pooling = "mean"
    tokens: int | None = None
    lower_case: bool = False


class ModelFiles(NamedTuple):
    """A local folder, or else one commit of a model on the Hub."""

    name: str
    folder: Path | None
    revision: str | None

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        """Without a `revision`, it is the commit that the Hub's cache has, or else the newest."""
        if (folder := buckets.local(name).expanduser()).is_dir():
            return cls(name, folder, None)
        if name.count("/") > 1 or name.startswith((".", "/", "~")) or folder.exists():
            raise InputError(f"{_KEY}: {name} is neither a folder nor a Hugging Face name")
        config = weight_files.fetch(name, "config.json", _KEY, revision)
        return cls(name, None, config.parent.name)

    def network(self) -> list[Path]:
        """Its config, its tokenizer and its weights, downloaded if need be."""
        files = "config.json", "tokenizer.json", weight_files.FILENAME
        if self.folder is None:
            return [weight_files.fetch(self.name, file, _KEY, self.revision) for file in files]
        if absent := [file for file in files if not (self.folder / file).is_file()]:
            raise InputError(f"{_KEY}: {self.folder} lacks {absent[0]}")
        return [self.folder / file for file in files]

    def usage(self) -> Usage:
        limits = self._json("sentence_bert_config.json") or {}
        return Usage(
            prefix=self._prefix(),
            pooling=self._pooling(),
            tokens=limits.get("max_seq_length"),
            lower_case=limits.get("do_lower_case", False),
        )

    def _prefix(self) -> str:
        settings = self._json("config_sentence_transformers.json") or {}
        prompts = settings.get("prompts") or {}
        if (default := settings.get("default_prompt_name")) in prompts:
            return prompts[default]
        if "query" in prompts and all(prompts.values()):  # it has never seen a text without one
            return prompts["query"]
        card = self._optional("README.md")
        if card and _E5_CARD in card.read_text(encoding="utf-8", errors="replace"):
            return E5_PREFIX
        return ""

    def _pooling(self) -> Pooling:
        modules = self._json("modules.json") or ()
        folders = [module["path"] for module in modules if module["type"].endswith("Pooling")]
        settings = self._json(f"{folders[0] if folders else '1_Pooling'}/config.json")
        if settings is None and folders:
            raise InputError(f"{_KEY}: {self.name} lacks {folders[0]}/config.json")
        if settings is None:
            return "mean"
        flags = [key for key, is_on in settings.items() if is_on is True]
        modes = [x.removeprefix("pooling_mode_") for x in flags if x.startswith("pooling_mode_")]
        mode = str(settings.get("pooling_mode") or " and ".join(modes))
        if mode not in _POOLINGS:
            raise InputError(
                f"{_KEY}: {self.name} pools its tokens by {mode!r}, and jaxda by their mean, "
                "their maximum or the first; choose another encoder"
            )
        return _POOLINGS[mode]

    def _json(self, file: str) -> Any:
        if (path := self._optional(file)) is None:
            return None
        with reading(path, "JSON"):
            return json.loads(path.read_bytes())

    def _optional(self, file: str) -> Path | None:
        if self.folder is None:
            return weight_files.fetch_optional(self.name, file, _KEY, self.revision)
        return self.folder / file if (self.folder / file).is_file() else None
