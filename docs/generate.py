"""Rewrites the parts of the manual that follow from the code.

    python -m docs.generate

Each lies between `<!-- NAME -->` and `<!-- end -->`, where NAME is one of the functions here.
"""

import dataclasses
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pydantic

from jaxda.config import defaults, schema
from jaxda.config.methods import LEARNERS
from jaxda.config.settings import Settings, flatten
from jaxda.data.images.augment import Augmentation
from jaxda.data.read import read
from jaxda.data.tables.encoder import TableEncoder
from jaxda.methods import METHODS, Method
from jaxda.methods.layerwise import Layerwise
from jaxda.predictor.export_inputs import NamedColumns
from jaxda.problem.profile import Profile
from jaxda.result import SCORES

_PART = re.compile(r"^(<!-- (\w+) -->\n).*?^(<!-- end -->)", re.MULTILINE | re.DOTALL)


def key_defaults() -> str:
    sections: dict[str, type[pydantic.BaseModel]] = {
        "top level": schema.Config,
        "`[data]`": schema.DataConfig,
        "`[model]`": schema.ModelConfig,
        "`[train]`, `[pretrain]`": schema.TrainConfig,
        "`[train.augment]`": Augmentation,
    }
    rows = [[name, _listed(_set_by_default(section))] for name, section in sections.items()]
    return _table(["Table", "Defaults"], rows)


def method_defaults() -> str:
    kinds = sorted((METHODS | LEARNERS).items())
    rows = [[_code(name), _listed(_fields(kind))] for name, kind in kinds]
    return _table(["`method.name`", "Defaults"], [row for row in rows if row[1]])


def training_defaults() -> str:
    cases = {
        "`mlp`, or your own": ("mlp", "wdgrl"),
        "`signalnet`": ("signalnet", "wdgrl"),
        "`convnet`": ("convnet", "wdgrl"),
        "`lenet`, `svhnnet`": ("lenet", "wdgrl"),
        "Those two, under `source_only` or `ldc`": ("lenet", "source_only"),
        "`shot_dtn`": ("shot_dtn", "source_only"),
        "A backbone": ("resnet18", "wdgrl"),
        "`ldc`, except on `lenet` and `svhnnet`": ("mlp", "ldc"),
        "`shot`, except on `shot_dtn`": ("mlp", "shot"),
        "`adabn`": ("mlp", "adabn"),
    }
    rows = []
    for title, (model, method) in cases.items():
        found = defaults.for_run(model, method, {})
        if title.startswith(("`ldc", "`shot`", "`adabn")):
            found = {"train": found["train"]}
        rows.append([title, _settings(found, but=("model.name", "method.name"))])
    frozen, tuned = (
        defaults.for_run("resnet18", "wdgrl", {"model": {"finetune": x}}) for x in (False, True)
    )
    rows.append(["A fine-tuned backbone, besides", _settings(tuned, but=dict(flatten(frozen)))])
    return _table(["Network or method", "Defaults"], rows)


def data_defaults() -> str:
    table = Profile("table", rows=3000, classes=3, commonest=0.4)
    cases = {
        "A table": table,
        "A table with a quantity": table._replace(classes=0),
        "A dense matrix": table._replace(kind="vectors"),
        "32 or more features on one scale": table._replace(kind="vectors", one_scale=True),
        "Word counts": table._replace(kind="counts"),
        "Signals": table._replace(kind="signals"),
        "Images up to 48 pixels": table._replace(kind="images", image_size=48),
        "Larger images": table._replace(kind="images", image_size=49),
    }
    given = {"method": {"name": "auto"}}
    chosen = {title: defaults.for_data(x, given) for title, x in cases.items()}
    rows = [[title, _settings(found, but=["data.holdout"])] for title, found in chosen.items()]
    return _table(["The source", "Defaults"], rows)


def score_names() -> str:
    names = {task: [x.name for x in dataclasses.fields(kind)] for task, kind in SCORES.items()}
    return "".join(f"- For {task}: {', '.join(map(_code, x))}.\n" for task, x in names.items())


def export_columns() -> str:
    rows = {
        "weight": ["72 kg", "80 kg", "65 kg"],
        "admitted": ["2024-01-31", "2024-03-02", "2024-02-11"],
        "ward": ["north", "south", "north"],
        "patient": ["P1", "P2", "P1"],
    }
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(rows).to_csv(file := f"{folder}/rows.csv", index=False)
        source = read(file)
    encoder = TableEncoder.fit(source, source, robust=True, revision=2)
    columns = NamedColumns.of(encoder, "probabilities").describe()["columns"]
    return "```json\n[\n" + ",\n".join(f"  {json.dumps(x)}" for x in columns) + "\n]\n```\n"


def _set_by_default(section: type[pydantic.BaseModel]) -> Iterator[tuple[str, Any]]:
    """The keys that are neither off nor empty."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, str | int | float) and (field.default or name == "seed"):
            yield field.alias or name, field.default


def _fields(kind: type) -> Iterator[tuple[str, Any]]:
    """Less those that are off, or that only count with another distance."""
    for field in dataclasses.fields(kind):
        is_usual = field.name in ("layers", "adabn") and field.default == getattr(
            Method, field.name
        )
        is_idle = issubclass(kind, Layerwise) and field.name.startswith(("critic", "gamma"))
        is_unused = field.name == "weight" and kind.__name__ in ("SourceOnly", "AdaBN")
        if not (is_usual or is_idle or is_unused or field.default in (None, dataclasses.MISSING)):
            yield field.name, field.default


def _settings(settings: Settings, but: Iterable[str]) -> str:
    kept = [(key, value) for key, value in flatten(settings) if key not in but and value != []]
    return _listed((key.partition(".")[2], value) for key, value in kept)


def _listed(values: Iterable[tuple[str, Any]]) -> str:
    return ", ".join(f"{_code(key)} {_shown(value)}" for key, value in values)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) > 5:
        return f"{len(value)} values from {value[0]:g} to {value[-1]:g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, float):
        return format(value, "g")
    return value if isinstance(value, str) else json.dumps(value)


def _code(name: str) -> str:
    return f"`{name}`"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def pages() -> dict[Path, str]:
    """Each page, as it should be."""
    found = {}
    for page in Path(__file__).parent.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        found[page] = _PART.sub(lambda part: part[1] + globals()[part[2]]() + part[3], text)
    return found


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
