"""The command line of the papers' tables: whose methods are trained, and with which seeds."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxda.config.settings import Settings, anchor, flatten, parse_overrides
from jaxda.errors import InputError
from jaxda.runtime import plugins


class Entries(NamedTuple):
    """What to train.

    Attributes:
        own: the dotted settings of each method that the command line adds.
        built_in: the table's own methods that are trained.
        given_seeds: in place of the table's.
        tasks: those that are run, of a table whose tasks take long.
    """

    own: dict[str, Settings]
    built_in: list[str]
    given_seeds: list[int] | None
    tasks: Sequence[str] = ()

    @classmethod
    def parse(
        cls, description: str | None, methods: Iterable[str], tasks: Sequence[str] = ()
    ) -> "Entries":
        """`methods` names the table's own."""
        methods = [*dict.fromkeys(methods)]
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument(
            "--method",
            action="append",
            default=[],
            metavar="NAME",
            help="FILE.py:Class, or a built-in method. Only these are trained, and those --beside",
        )
        parser.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="a config key for each --method, such as method.weight=0.3 or train.steps=500",
        )
        parser.add_argument(
            "--beside",
            nargs="+",
            choices=["all", *methods],
            help="which of the table's own methods to train",
        )
        parser.add_argument("--seeds", nargs="+", type=int, help="in place of the table's")
        parser.set_defaults(tasks=tasks)
        if tasks:
            parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
        arguments = parser.parse_args()
        if arguments.set and not arguments.method:
            parser.error("--set is for a --method; the table's own methods keep their settings")
        try:
            settings = dict(flatten(anchor(parse_overrides(arguments.set), Path())))
        except InputError as error:
            parser.error(str(error))
        if "seed" in settings:
            parser.error("give the seeds with --seeds")
        own = {_title(name, methods): _entry(name, settings) for name in arguments.method}
        beside = arguments.beside or ([] if own else ["all"])
        return cls(own, methods if "all" in beside else beside, arguments.seeds, arguments.tasks)

    def among(self, methods: Mapping[str, Settings]) -> dict[str, Settings]:
        """Those of a table's methods that are trained, and then the added ones."""
        return {name: x for name, x in methods.items() if name in self.built_in} | self.own

    def seeds(self, count: int = 1) -> Sequence[int]:
        return self.given_seeds or range(count)


def _entry(name: str, settings: Settings) -> Settings:
    located = plugins.anchor(name, Path()) if plugins.is_import_path(name) else name
    return settings | {"method.name": located}


def _title(name: str, taken: Sequence[str]) -> str:
    return f"{name}, yours" if name in taken else name


def cell(found: Sequence[float] | None, published: float | None = None, digits: int = 1) -> str:
    """The mean and standard deviation over the seeds, and the published figure in brackets."""
    parts = []
    if found is not None:
        parts.append(f"{np.mean(found):.{digits}f}")
    if found is not None and len(found) > 1:
        parts.append(f"± {np.std(found, ddof=1):.{digits}f}")
    if published is not None:
        parts.append(f"({published:.{digits}f})")
    return " ".join(parts)
